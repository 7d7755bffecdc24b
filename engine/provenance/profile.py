"""What each rule costs: it is run once more on clingo, alone, over the finished model."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import clingo

from gradalog.engine.backends.child import Limits, run_in_child
from gradalog.engine.backends.grounder import Encoding
from gradalog.engine.language.errors import Location
from gradalog.engine.provenance.model import Model
from gradalog.engine.translation import Translated

_BATCH = 12
"""The rules that share a grounder. With more, each of its steps would cost more than a rule."""


class RuleCost(NamedTuple):
    relation: str
    location: Location
    seconds: float
    stored: int
    """The rows that the rule gives, and those of the joins on the way to them."""


def profile_rules(model: Model, relations: Sequence[str]) -> list[RuleCost]:
    """The rules of `relations`, costliest first. The model must hold all that they read."""
    rules: dict[tuple[str, Location], list[Translated]] = defaultdict(list)
    for name in relations:
        translated = model.program.translated.get(name, ())
        for clause, each in zip(model.rules[name], translated, strict=True):
            rules[name, clause.head.location].append(each)

    def work() -> bytes:
        encoding = Encoding(model.program, {name: model.rows(name) for name in relations})
        batches = ([*rules.values()][at : at + _BATCH] for at in range(0, len(rules), _BATCH))
        return json.dumps([cost for batch in batches for cost in _replay(encoding, batch)]).encode()

    measured = json.loads(run_in_child("clingo", work, Limits.from_environment()))
    costs = (RuleCost(*rule, *cost) for rule, cost in zip(rules, measured, strict=True))
    return sorted(costs, key=lambda cost: -cost.seconds)


def _alone(clauses: Sequence[Translated], part: str) -> list[str]:
    """With a head and joins of its own, so that the rule finds none of its work done."""
    rules = (rule for each in clauses for rule in (*each.rules[:-1], part + each.rules[-1]))
    return [re.sub(r"\bj(?=\d)", f"{part}j", rule) for rule in dict.fromkeys(rules)]


def _replay(encoding: Encoding, rules: Sequence[Sequence[Translated]]) -> list[tuple[float, int]]:
    """Each rule is timed twice, lest another process have made it slow."""
    read = dict.fromkeys(name for clauses in rules for each in clauses for name in each.reads)
    control = clingo.Control(["--warn=none"])
    control.add("base", [], "".join(map(encoding.facts, read)))
    parts = [[f"part{number}_{run}" for run in range(2)] for number in range(len(rules))]
    for clauses, names in zip(rules, parts, strict=True):
        for name in names:
            control.add(name, [], encoding.rules(_alone(clauses, name)))

    def ground(part: str) -> tuple[float, int]:
        atoms, start = len(control.symbolic_atoms), time.perf_counter()
        control.ground([(part, [])])
        return time.perf_counter() - start, len(control.symbolic_atoms) - atoms

    ground("base")
    idle = min(ground("nothing")[0] for _ in range(3))
    best = [min(map(ground, names)) for names in parts]
    return [(max(seconds - idle, 0), stored) for seconds, stored in best]
