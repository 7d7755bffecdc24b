"""`gradalog rules profile`: names the costly rules."""

import json
import time
from argparse import Namespace

from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import aligned, rule_place
from gradalog.engine.language.strata import reachable
from gradalog.engine.provenance.profile import profile_rules
from gradalog.workbench.subject import Subject


def profile(options: Namespace, line: CommandLine) -> int:
    subject = Subject(options, line)
    outputs = subject.rules.outputs(subject.analysis.facts)
    program, model = subject.program, subject.model(outputs)
    start = time.perf_counter()
    subject.rules.derive(subject.analysis.facts)
    whole = time.perf_counter() - start
    costs = profile_rules(model, list(reachable(program.dependencies, outputs)))
    total = sum(cost.seconds for cost in costs)
    found = [
        (rule_place(c.location), c.relation, c.seconds, c.stored, len(model.rows(c.relation)))
        for c in costs
    ]
    if options.json:
        keys = ("rule", "relation", "seconds", "stored", "rows")
        rules = [dict(zip(keys, each, strict=True)) for each in found]
        print(json.dumps({"seconds": whole, "rules": rules}, indent=2))
        return 0
    table = [["     ms", "share", "   stored", "     rows", "relation", "rule"]]
    for rule, relation, seconds, stored, rows in found[: max(options.top, 0)]:
        times = f"{1000 * seconds:7.1f}", f"{seconds / (total or 1):5.0%}"
        table.append([*times, f"{stored:9,}", f"{rows:9,}", relation, rule])
    print(aligned(table))
    print(
        f"{len(costs)} rules take {total:.2f} s, each run once on clingo. "
        f"A whole run on {line.engine} takes {whole:.2f} s."
    )
    return 0
