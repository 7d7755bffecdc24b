"""`gradalog rules profile`: names the costly rules."""

from __future__ import annotations

import json
import time
from argparse import Namespace

from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import rule_place
from gradalog.engine.language.strata import reachable
from gradalog.engine.provenance.profile import profile_rules
from gradalog.workbench.columns import aligned
from gradalog.workbench.subject import Subject


def profile(options: Namespace, line: CommandLine) -> int:
    subject = Subject.open(options, line)
    outputs = subject.rules.outputs(subject.analysis.facts)
    program, model = subject.program, subject.model(outputs)
    start = time.perf_counter()
    subject.rules.derive(subject.analysis.facts)
    whole = time.perf_counter() - start
    costs = profile_rules(model, list(reachable(program.dependencies, outputs)))
    total = sum(cost.seconds for cost in costs)
    found = [
        {
            "rule": rule_place(cost.location),
            "relation": cost.relation,
            "seconds": cost.seconds,
            "stored": cost.stored,
            "rows": len(model.rows(cost.relation)),
        }
        for cost in costs
    ]
    if options.json:
        print(json.dumps({"seconds": whole, "rules": found}, indent=2))
        return 0
    rows = [
        [
            f"{1000 * cost.seconds:7.1f}",
            f"{cost.seconds / (total or 1):5.0%}",
            f"{cost.stored:9,}",
            f"{len(model.rows(cost.relation)):9,}",
            cost.relation,
            rule_place(cost.location),
        ]
        for cost in costs[: max(options.top, 0)]
    ]
    print(aligned([["     ms", "share", "   stored", "     rows", "relation", "rule"], *rows]))
    print(
        f"{len(costs)} rules take {total:.2f} s, each run once on clingo. "
        f"A whole run on {line.engine} takes {whole:.2f} s."
    )
    return 0
