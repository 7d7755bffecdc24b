"""What each rule costs: it is run once more on clingo, alone, over the finished model."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import clingo

from gradalog.engine.backends.child import Limits, run_in_child
from gradalog.engine.backends.flatten import atom_text, flatten
from gradalog.engine.backends.joins import split
from gradalog.engine.language.errors import Location
from gradalog.engine.language.syntax import Atom, Clause, walk
from gradalog.engine.provenance.model import Model

_BATCH = 12
"""The rules that share a grounder. With more, each of its steps would cost more than a rule."""


@dataclass(frozen=True)
class RuleCost:
    relation: str
    location: Location
    seconds: float
    stored: int
    """The rows that the rule gives, and those of the joins on the way to them."""


def profile_rules(model: Model, relations: Sequence[str]) -> list[RuleCost]:
    """The rules of `relations`, costliest first. The model must hold all that they read."""
    rules: dict[tuple[str, Location], list[Clause]] = {}
    for relation in relations:
        for clause in model.rules(relation):
            rules.setdefault((relation, clause.head.location), []).append(clause)

    def work() -> bytes:
        texts, each = _Texts(model, relations), list(rules.values())
        batches = (each[start : start + _BATCH] for start in range(0, len(each), _BATCH))
        return json.dumps([cost for batch in batches for cost in _replay(texts, batch)]).encode()

    measured = json.loads(run_in_child("clingo", work, Limits.from_environment()))
    costs = (RuleCost(*rule, *cost) for rule, cost in zip(rules, measured, strict=True))
    return sorted(costs, key=lambda cost: -cost.seconds)


class _Texts:
    """The model's rows and its rules, in clingo's language."""

    def __init__(self, model: Model, relations: Sequence[str]) -> None:
        self._predicates = {relation: f"r{number}" for number, relation in enumerate(relations)}
        values = {value for each in relations for row in model.rows(each) for value in row}
        symbols = {value for value in values if isinstance(value, str)}
        ordered = sorted(symbols.union(model.program.clingo.symbols))
        self._spelling = {value: str(value) for value in values}
        self._spelling.update((symbol, str(number)) for number, symbol in enumerate(ordered))
        self.facts = {
            relation: "".join(
                f"{atom_text(predicate, map(self._spelling.__getitem__, row))}."
                for row in model.rows(relation)
            )
            for relation, predicate in self._predicates.items()
        }

    def rule(self, clauses: Sequence[Clause], head: str) -> str:
        """With a head and joins of its own, so that it finds none of its work done."""
        symbols, links, lines = dict[str, int](), dict[str, str](), list[str]()
        self._predicates[""] = head
        for clause in clauses:
            alone = replace(clause, head=replace(clause.head, relation=""))
            lines += split(flatten(alone, self._predicates, symbols), links)
        text = "\n".join(dict.fromkeys(lines))
        for link in links.values():
            text = text.replace(f"{link}(", f"{link}_{head}(")
        pieces, written = text.split("$"), list(symbols)
        pieces[1::2] = [self._spelling[written[int(index)]] for index in pieces[1::2]]
        return "".join(pieces)


def _replay(texts: _Texts, rules: Sequence[Sequence[Clause]]) -> list[tuple[float, int]]:
    """Each rule is timed twice, lest another process have made it slow."""
    bodies = (literal for clauses in rules for clause in clauses for literal in clause.body)
    read = dict.fromkeys(node.relation for node in walk(bodies) if isinstance(node, Atom))
    control = clingo.Control(["--warn=none"])
    control.add("base", [], "".join(map(texts.facts.__getitem__, read)))
    parts = [[f"part{number}_{run}" for run in range(2)] for number in range(len(rules))]
    for clauses, names in zip(rules, parts, strict=True):
        for name in names:
            control.add(name, [], texts.rule(clauses, name))

    def ground(part: str) -> tuple[float, int]:
        atoms, start = len(control.symbolic_atoms), time.perf_counter()
        control.ground([(part, [])])
        return time.perf_counter() - start, len(control.symbolic_atoms) - atoms

    ground("base")
    idle = min(ground("nothing")[0] for _ in range(3))
    best = [min(map(ground, names)) for names in parts]
    return [(max(seconds - idle, 0), stored) for seconds, stored in best]
