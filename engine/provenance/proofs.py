"""Why a row holds, by its smallest proof, and why one does not.

All the rule instances that lead to a row are collected backwards from it. Knuth's generalisation
of Dijkstra's algorithm then settles rows in the order of their proofs' sizes, so no proof is
circular, however the rules recurse. Where the instances are too many, only a few of each row's are
followed, and more whenever those prove too little.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from gradalog.engine.language import syntax
from gradalog.engine.language.syntax import Atom, Clause, Comparison, Constant, Literal, Variable
from gradalog.engine.provenance.matching import Bindings, Outcome, Rule, fact_of
from gradalog.engine.provenance.model import Fact, Model, shares_subject

MOST_INSTANCES = 60_000
"""So many are collected for one row, before the search settles for a proof that is merely small."""
_DEEPEST_OBSTACLE = 3


def _only_names(comparison: Comparison) -> bool:
    """With its values put in, `Reason = "costly"` says nothing."""
    sides = map(syntax.without_casts, (comparison.left, comparison.right))
    return comparison.operator == "=" and all(isinstance(s, Variable | Constant) for s in sides)


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    fact: Fact
    size: int = 1
    """The number of rows in the tree, each counted as often as it is used."""
    rule: Rule | None = None
    """None for a row that is given."""
    bindings: Bindings = field(default_factory=dict)
    premises: "tuple[Proof, ...]" = ()

    def conditions(self) -> "Iterator[Proof | Fact | Comparison]":
        """The rule's body in written order: rows that hold, rows that are absent, comparisons."""
        premises = iter(self.premises)
        for literal in self.rule.goals if self.rule else ():
            if isinstance(literal, Atom):
                yield fact_of(literal, self.bindings) if literal.negated else next(premises)
            elif self.rule and literal in self.rule.clause.body and not _only_names(literal):
                yield literal


class _Way(NamedTuple):
    """A rule instance that gives a row, or else a row that fits a pattern."""

    conclusion: Fact
    premises: list[Fact]
    rule: Rule | None
    bindings: Bindings


class Prover:
    """What it works out for one row serves the next."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._rules = cache(lambda relation: [Rule(model, each) for each in model.rules[relation]])
        self.is_exact = True
        """Every proof so far is a smallest one."""
        self._proofs: dict[Fact, Proof] = {}
        self._found: dict[Fact, list[_Way]] = {}

    def prove(self, fact: Fact) -> Proof | None:
        """The smallest proof of any row that fits, or None if no row does."""
        if not self.model.matching(fact.relation, *fact.row):
            return None
        width = 1
        while fact not in self._proofs:
            ways, is_all = self._collect(fact, None if self.is_exact else width)
            self.is_exact &= is_all
            self._settle(ways)
            assert fact in self._proofs or not is_all, f"no rule gives {fact}"
            width *= 2
        return self._proofs[fact]

    def attempts(self, fact: Fact) -> Iterator[tuple[Rule, Outcome]]:
        """How far each rule gets whose head fits the fact."""
        for rule in self._rules(fact.relation):
            if outcome := rule.attempt(fact.row):
                yield rule, outcome

    def _ways(self, fact: Fact) -> Iterator[_Way]:
        if None in fact.row:
            rows = self.model.matching(fact.relation, *fact.row)
            for row in rows if self.model.rules[fact.relation] else rows[:1]:
                yield _Way(fact, [Fact(fact.relation, row)], None, {})
            return
        for rule, outcome in self.attempts(fact):
            if outcome.failed is None:
                atoms = [a for a in rule.goals if isinstance(a, Atom) and not a.negated]
                for bindings in outcome.bindings:
                    yield _Way(fact, [fact_of(atom, bindings) for atom in atoms], rule, bindings)

    def _collect(self, goal: Fact, width: int | None) -> tuple[list[_Way], bool]:
        """The ways that lead to the goal, `width` for each row, and whether none is left out."""
        ways, seen, pending, is_all = list[_Way](), {goal}, [goal], True
        while pending:
            if width is None and len(ways) > MOST_INSTANCES:
                return [], False
            fact = pending.pop()
            if None not in fact.row and self.model.is_given(fact):
                self._proofs[fact] = Proof(fact)
                continue
            if fact not in self._found:
                self._found[fact] = list(self._ways(fact))
            own = self._found[fact]
            if width is not None and len(own) > width:
                own, is_all = heapq.nsmallest(width, own, key=self._unproved), False
            ways += own
            for premise in (premise for way in own for premise in way.premises):
                if premise not in seen and premise not in self._proofs:
                    seen.add(premise)
                    pending.append(premise)
        return ways, is_all

    def _unproved(self, way: _Way) -> int:
        return sum(premise not in self._proofs for premise in way.premises)

    def _settle(self, ways: list[_Way]) -> None:
        proofs, order = self._proofs, itertools.count()
        ready: list[tuple[int, int, _Way]] = []
        waiting: dict[Fact, list[int]] = defaultdict(list)

        def offer(numbers: Iterable[int]) -> None:
            for number in numbers:
                way = ways[number]
                if lacking := next((each for each in way.premises if each not in proofs), None):
                    waiting[lacking].append(number)
                else:
                    size = sum(proofs[each].size for each in way.premises) + (way.rule is not None)
                    heapq.heappush(ready, (size, next(order), way))

        offer(range(len(ways)))
        while ready:
            size, _, (fact, rows, rule, bindings) = heapq.heappop(ready)
            if fact not in proofs:
                del self._found[fact]
                premises = tuple(proofs[each] for each in rows)
                proofs[fact] = Proof(fact, size, rule, bindings, premises) if rule else premises[0]
                offer(sorted(waiting.pop(fact, ())))


@dataclass(frozen=True, eq=False)
class Failure:
    """The first condition of a rule that fails, with one set of values that came so far."""

    clause: Clause
    condition: Literal
    bindings: Bindings
    passed: int
    """How many conditions held before it."""
    missing: Fact | None
    """The row that the rule needs."""
    forbidden: Fact | None
    """The row that holds although the rule needs it not to."""


def failures(prover: Prover, fact: Fact) -> list[Failure]:
    """One for each rule whose head fits. Alternatives that fail alike count once."""
    found: dict[object, Failure] = {}
    for rule, outcome in prover.attempts(fact):
        if condition := outcome.failed:
            bindings = outcome.bindings[0]
            row = fact_of(condition, bindings) if isinstance(condition, Atom) else None
            rows = (None, row) if isinstance(condition, Atom) and condition.negated else (row, None)
            failure = Failure(rule.clause, condition, bindings, outcome.passed, *rows)
            found.setdefault((rule.clause.head.location, row or condition), failure)
    return list(found.values())


def obstacle(prover: Prover, fact: Fact, statable: Container[str] = ()) -> list[Failure]:
    """A short path through missing rows to a row that holds and is forbidden, if there is one.

    This is what a `!` in a proof usually stands for: not recomputed, because overwritten. Failing
    that, a rule that lacks just a row of the `statable` relations, which someone could add.
    """
    paths: list[tuple[Fact, list[Failure]]] = [(fact, [])]
    seen, remedy = {fact}, list[Failure]()
    for absent, path in paths:
        for failure in failures(prover, absent):
            if failure.forbidden:
                return [*path, failure]
            missing = failure.missing
            if missing is None or missing in seen:
                continue
            if missing.relation in statable and failure.passed and not path:
                remedy = remedy or [failure]
            elif len(path) + 1 < _DEEPEST_OBSTACLE and shares_subject(missing.row, fact.row):
                seen.add(missing)
                paths.append((missing, [*path, failure]))
    return remedy
