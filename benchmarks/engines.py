"""Time one run of the rules on each engine, in CPU seconds; print a Markdown table."""

import argparse
import os
import tempfile
from pathlib import Path

from scaling import source

from gradalog.driver.program import Program
from gradalog.engine import Database, evaluate
from gradalog.engine.backends.souffle import Bindings
from gradalog.extract.frontends.inputs import link_inputs, open_program
from gradalog.extract.requests.request import named_request
from gradalog.extract.rule_set import Rules

HEAT = Path(__file__).parent.parent / "examples" / "heat.c"
ENGINES = {"clingo": "", "Soufflé's interpreter": "interpreter", "Soufflé's bindings": "bindings"}


def _facts(path: Path, function: str, rules: Rules) -> Database:
    program = Program(open_program(link_inputs([path], ["-O2"])), rules)
    request = named_request(program.module, function, "reverse", None, path.name)
    return program.analyse(request, path.name).facts


def _seconds(rules: Rules, facts: Database, mode: str) -> str:
    if mode == "bindings" and not Bindings(rules.program).are_compiled():
        return "not compiled"
    os.environ["GRADALOG_SOUFFLE_MODE"] = mode
    start = sum(os.times()[:4])
    evaluate(rules.program, facts, "souffle" if mode else "clingo", rules.outputs(facts))
    return f"{sum(os.times()[:4]) - start:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Run `gradalog rules compile` first."
    )
    parser.add_argument("--stages", type=int, default=200, help="the size of the large module")
    options, rules = parser.parse_args(), Rules()
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder, "large.c")
        large.write_text(source(options.stages, 10))
        modules = {
            "heat.c": _facts(HEAT, "misfit", rules),
            "generated": _facts(large, "model", rules),
        }
    print(f"| Module | Instructions | {' | '.join(ENGINES)} |\n|---|--:|--:|--:|--:|")
    for name, facts in modules.items():
        times = " | ".join(_seconds(rules, facts, mode) for mode in ENGINES.values())
        print(f"| {name} | {len(facts['located']):,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
