"""Compare batches of generated functions with plain calls in lane order, bit for bit."""

from __future__ import annotations

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

if __name__ == "__main__":  # run as a file, the package does not have its parent on the path
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

from fuzz.lane_functions import lane_function

FLAGS = (("-O2", "-march=native"), ("-O0",), ("-O3", "-march=native", "-fno-math-errno"), ("-O2",))
WIDTHS = (*[2, 3, 4, 4, 4, 8] * 6, 1, 5, 7, 16, 33, 64)
PER_BUILD = 20
HARNESS = Path(__file__).with_name("batches.h")


@dataclass(frozen=True)
class Case:
    seed: int
    kind: str
    text: str
    """The function, a request for its batch, and `case_SEED`, which describes both."""


def _pointers(name: str, width: int, in_variables: bool) -> tuple[str, str, str]:
    """The code before the request, its operands, and the code after it."""
    if not in_variables:
        return "", f"enzyme_buffer, stride, enzyme_vector, now.{name}", ""
    rows = {f"{name}{lane}": f"now.{name} + {8 * lane}" for lane in range(width)}
    return (
        "".join(f"  double {own}[8];\n  memcpy({own}, {row}, 64);\n" for own, row in rows.items()),
        ", ".join(rows),
        "".join(f"  memcpy({row}, {own}, 64);\n" for own, row in rows.items()),
    )


def generate(seed: int) -> Case:
    return with_request(seed, *lane_function(seed))


def with_request(seed: int, kind: str, text: str) -> Case:
    dice = random.Random(f"request {seed}")
    width = dice.choice(WIDTHS)
    shared = "".join(name for name in "abnm" if dice.random() < 0.3)
    operands = [
        f"enzyme_scalar, now.{name}[0]"
        if name in shared
        else ", ".join(["enzyme_vector", *(f"now.{name}[{lane}]" for lane in range(width))])
        for name in "abnm"
    ]
    in_variables = kind in ("pointers", "anything") and width <= 8 and dice.random() < 0.5
    before, pointers, after = zip(*(_pointers(n, width, in_variables) for n in "xy"), strict=True)
    text += f"""\
typedef struct {{ double lane[{width}]; }} results_{seed};
results_{seed} __enzyme_batch_{seed}(void *, ...);
static void batch_{seed}(long stride) {{
  double c[8];
  memcpy(c, now.c, sizeof c);
{"".join(before)}\
  results_{seed} got = __enzyme_batch_{seed}((void *)lanes_{seed}, enzyme_width, {width},
      {", ".join([*operands, *pointers])}, enzyme_scalar, c);
{"".join(after)}\
  memcpy(now.results, &got, sizeof got);
}}
static const struct lane_case case_{seed} =
    {{{width}, "{shared}", {not in_variables:d}, lanes_{seed}, batch_{seed}, reset_{seed}}};
"""
    return Case(seed, kind, text)


def source(cases: Sequence[Case]) -> str:
    """A program that checks the case whose position is its argument, or else the first."""
    parts = [HARNESS.read_text(), *(f'#line 1 "case_{c.seed}.c"\n{c.text}' for c in cases)]
    table = ", ".join(f"&case_{case.seed}" for case in cases)
    parts.append(
        f"static const struct lane_case *volatile cases[] = {{{table}}};\n"
        "int main(int count, char **words) {\n"
        "  return !agrees(cases[count > 1 ? atoi(words[1]) : 0]);\n}"
    )
    return "\n".join(parts) + "\n"


def _execute(*command: str) -> tuple[int, str]:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=600
        )
    except subprocess.TimeoutExpired:
        return 1, "timeout"
    return done.returncode, done.stdout + done.stderr


def run(cases: Sequence[Case], flags: Sequence[str]) -> dict[Case, str]:
    """For each case "side by side" or "lane by lane" if it agrees, and else what went wrong."""
    with tempfile.TemporaryDirectory() as folder:
        path, program = Path(folder, "batches.c"), str(Path(folder, "batches"))
        path.write_text(source(cases))
        compiler = [sys.executable, "-m", "gradalog.cli", "cc", "-w", "-Rpass-missed=batch"]
        status, said = _execute(*compiler, "--no-cache", *flags, str(path), "-o", program)
        if status and len(cases) > 1:
            half = len(cases) // 2
            return run(cases[:half], flags) | run(cases[half:], flags)
        if status:
            return {cases[0]: f"does not build: {said[-1500:]}"}
        in_turn = re.findall(r"case_(\d+)\.c:\d+: in `\w*`: the batch runs lane by lane", said)
        verdicts = {}
        for position, case in enumerate(cases):
            status, said = _execute(program, str(position))
            how = "lane by lane" if str(case.seed) in in_turn else "side by side"
            verdicts[case] = f"exit {status}: {said}" if status else how
        return verdicts


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="batches", description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="how many functions")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first function")
    parser.add_argument("--output", type=Path, default=Path("fuzz-failures"))
    options = parser.parse_args(arguments)
    if options.seed < 0 or options.count < 1:
        parser.error("--seed must be at least 0, and --count at least 1")
    totals, end = Counter[str](), options.seed + options.count
    for first in range(options.seed, end, PER_BUILD):
        cases = list(map(generate, range(first, min(first + PER_BUILD, end))))
        flags = FLAGS[first // PER_BUILD % len(FLAGS)]
        for case, verdict in run(cases, flags).items():
            if verdict not in ("side by side", "lane by lane"):
                options.output.mkdir(parents=True, exist_ok=True)
                path = options.output / f"batch_{case.seed}.c"
                path.write_text(f"// {' '.join(flags)}\n{source([case])}")
                print(f"{path}: {case.kind}: {verdict.rstrip()}")
                verdict = "failed"
            totals[verdict] += 1
        print(
            f"up to {cases[-1].seed}: {totals['side by side']} agree side by side, "
            f"{totals['lane by lane']} agree lane by lane, {totals['failed']} fail",
            flush=True,
        )
    return int(totals["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
