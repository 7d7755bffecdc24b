"""Find the ways in which a rule's body holds in a finished model. Nothing is derived here."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from gradalog.engine.language.syntax import (
    Aggregate,
    Atom,
    Cast,
    Clause,
    Comparison,
    Constant,
    Literal,
    Operation,
    Term,
    Variable,
    Wildcard,
    variable_names,
    without_casts,
)
from gradalog.engine.provenance.model import Columns, Fact, Model, Pattern, Value

Bindings = dict[str, Value]
_Step = Callable[[list[Bindings]], list[Bindings]]
# Gives None where the term has no value: a division by zero, or the least of no rows.
_Evaluator = Callable[[Bindings], Any]

_FEW_ROWS = 2
_COMPARISONS = {
    "=": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_fresh = itertools.count()


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "min": min, "max": max,
    "/": _quotient, "%": lambda left, right: left - right * _quotient(left, right),
}  # fmt: skip


def _wrapped(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


class Goal(NamedTuple):
    """A literal whose atom, if it is one, holds only constants, `_` and distinct variables."""

    literal: Literal
    written: Literal
    """What the rule says. The equation for a computed argument stands for itself."""


class Outcome(NamedTuple):
    """The bindings that pass all goals, or else those that came as far as the goal that fails."""

    bindings: list[Bindings]
    failed: Goal | None
    passed: int


def _plain(atom: Atom, name_wildcards: bool = False) -> tuple[Atom, list[Goal]]:
    arguments: list[Term] = []
    equations, seen = [], set()
    for term in map(without_casts, atom.arguments):
        fresh = Variable(f" {next(_fresh)}", atom.location)
        if isinstance(term, Wildcard):
            arguments.append(fresh if name_wildcards and not atom.negated else term)
        elif isinstance(term, Constant):
            arguments.append(term)
        elif isinstance(term, Variable) and term.name not in seen:
            seen.add(term.name)
            arguments.append(term)
        else:
            arguments.append(fresh)
            equation = Comparison("=", fresh, term, atom.location)
            equations.append(Goal(equation, equation))
    return replace(atom, arguments=tuple(arguments)), equations


def _goals(body: Iterable[Literal], name_wildcards: bool = False) -> list[Goal]:
    goals = []
    for literal in body:
        if isinstance(literal, Atom):
            atom, equations = _plain(literal, name_wildcards)
            goals += [*equations, Goal(atom, literal)]
        else:
            goals.append(Goal(literal, literal))
    return goals


def fact_of(atom: Atom, bindings: Bindings) -> Fact:
    """The atom of a goal, with None for `_` and for what is still unbound."""
    row = (
        bindings.get(term.name) if isinstance(term, Variable) else getattr(term, "value", None)
        for term in atom.arguments
    )
    return Fact(atom.relation, tuple(row))


def _solved(known: Term, other: Term, bound: set[str]) -> tuple[Variable, Term] | None:
    """Solves `known = other` for a variable that is added or subtracted in `other`."""
    other = without_casts(other)
    if isinstance(other, Variable):
        return other, known
    if isinstance(other, Operation) and other.operator in ("+", "-"):
        undo = "-" if other.operator == "+" else "+"
        if variable_names([other.right]) <= bound:
            return _solved(Operation(undo, known, other.right, other.location), other.left, bound)
    return None


class Plan:
    """An order for some goals, worked out only as far as any bindings get.

    It is the written order, except that an atom waits while it would match many rows.
    """

    def __init__(self, model: Model, goals: Sequence[Goal], bound: Iterable[str]) -> None:
        self._model, self._pending, self._bound = model, list(goals), set(bound)
        literals = (goal.literal for goal in goals)
        self._outer = self._bound | variable_names(literals, into_aggregates=False)
        self._steps: list[tuple[Goal, _Step]] = []
        self._length = len(goals)

    def run(self, start: Bindings) -> Outcome:
        bindings = [start]
        for position in range(self._length):
            if position == len(self._steps):
                self._steps.append(self._next())
                self._pending.remove(self._steps[-1][0])
            goal, step = self._steps[position]
            if not (further := step(bindings)):
                return Outcome(bindings, goal, position)
            bindings = further
        return Outcome(bindings, None, self._length)

    def _next(self) -> tuple[Goal, _Step]:
        costs: list[tuple[bool, float, Goal]] = []
        for goal in self._pending:
            literal = goal.literal
            if isinstance(literal, Comparison):
                if step := self._comparison(literal):
                    return goal, step
                continue
            keys, values = self._columns(literal)
            if not values:
                return goal, self._lookup(literal)
            if not literal.negated:
                index = self._model.index(literal.relation, keys, values)
                rows = sum(map(len, index.values())) / (len(index) or 1)
                joins = not self._bound or bool(variable_names([literal]) & self._bound)
                if joins and rows <= _FEW_ROWS:
                    return goal, self._lookup(literal)
                costs.append((not joins, rows, goal))
        goal = min(costs, key=lambda cost: cost[:2])[2]
        assert isinstance(goal.literal, Atom)
        return goal, self._lookup(goal.literal)

    def _columns(self, atom: Atom) -> tuple[Columns, Columns]:
        """Those that are known, and those that the atom binds."""
        named = [(c, t) for c, t in enumerate(atom.arguments) if not isinstance(t, Wildcard)]
        free = tuple(c for c, t in named if isinstance(t, Variable) and t.name not in self._bound)
        return tuple(column for column, _ in named if column not in free), free

    def _lookup(self, atom: Atom) -> _Step:
        keys, values = self._columns(atom)
        index = self._model.index(atom.relation, keys, values)
        getters = [self._evaluator(atom.arguments[column]) for column in keys]
        terms = (atom.arguments[column] for column in values)
        names = [term.name for term in terms if isinstance(term, Variable)]
        self._bound.update(names)
        if not names:
            return lambda found: [
                each
                for each in found
                if (tuple([get(each) for get in getters]) in index) != atom.negated
            ]
        return lambda found: [
            each | dict(zip(names, row, strict=True))
            for each in found
            for row in index.get(tuple([get(each) for get in getters]), ())
        ]

    def _is_known(self, term: Term) -> bool:
        return variable_names([term]) & self._outer <= self._bound

    def _comparison(self, comparison: Comparison) -> _Step | None:
        sides = comparison.left, comparison.right
        if all(map(self._is_known, sides)):
            left, right = map(self._evaluator, sides)
            holds = _COMPARISONS[comparison.operator]
            return lambda found: [
                each
                for each in found
                if None not in (pair := (left(each), right(each))) and holds(*pair)
            ]
        for known, other in (sides, sides[::-1]) if comparison.operator == "=" else ():
            if self._is_known(known) and (solution := _solved(known, other, self._bound)):
                return self._assignment(solution[0].name, self._evaluator(solution[1]))
        return None

    def _assignment(self, name: str, evaluate: _Evaluator) -> _Step:
        self._bound.add(name)
        return lambda found: [
            each | {name: value} for each in found if (value := evaluate(each)) is not None
        ]

    def _evaluator(self, term: Term) -> _Evaluator:
        match term:
            case Variable():
                return operator.itemgetter(term.name)
            case Constant(value=value):
                return lambda _: value
            case Cast():
                return self._evaluator(term.operand)
            case Aggregate():
                return self._aggregate(term)
        assert isinstance(term, Operation)
        left, right = self._evaluator(term.left), self._evaluator(term.right)
        apply, divides = _OPERATIONS[term.operator], term.operator in ("/", "%")

        def evaluate(bindings: Bindings) -> int | None:
            a, b = left(bindings), right(bindings)
            return None if a is None or b is None or (divides and not b) else _wrapped(apply(a, b))

        return evaluate

    def _aggregate(self, aggregate: Aggregate) -> _Evaluator:
        group = sorted(variable_names([aggregate]) & self._outer)
        inner = Plan(self._model, _goals(aggregate.body, name_wildcards=True), group)
        target = inner._evaluator(aggregate.target or Constant(1, aggregate.location))

        @cache
        def evaluate(key: tuple[Value, ...]) -> Any:
            outcome = inner.run(dict(zip(group, key, strict=True)))
            terms = [] if outcome.failed else map(target, outcome.bindings)
            values = [value for value in terms if value is not None]
            if aggregate.function in ("count", "sum"):
                return _wrapped(sum(values))
            return (min if aggregate.function == "min" else max)(values, default=None)

        return lambda bindings: evaluate(tuple(bindings[name] for name in group))


class Rule:
    """A clause, to be run backwards from a row of its head."""

    def __init__(self, model: Model, clause: Clause) -> None:
        self._model, self.clause = model, clause
        self._head, self._equations = _plain(clause.head)
        self.goals = _goals(clause.body)
        self._plans: dict[tuple[str, ...], Plan] = {}

    def attempt(self, row: Pattern) -> Outcome | None:
        """None if the head cannot give such a row."""
        bindings: Bindings = {}
        for term, value in zip(self._head.arguments, row, strict=True):
            if value is None:
                continue
            if isinstance(term, Variable):
                bindings[term.name] = value
            elif isinstance(term, Constant) and term.value != value:
                return None
        if (bound := tuple(bindings)) not in self._plans:
            self._plans[bound] = Plan(self._model, [*self._equations, *self.goals], bound)
        return self._plans[bound].run(bindings)


class Matcher:
    def __init__(self, model: Model) -> None:
        self._rules = cache(lambda relation: [Rule(model, each) for each in model.rules(relation)])

    def attempts(self, fact: Fact) -> Iterator[tuple[Rule, Outcome]]:
        """How far each rule gets whose head fits the fact."""
        for rule in self._rules(fact.relation):
            if outcome := rule.attempt(fact.row):
                yield rule, outcome


def solutions(model: Model, body: Iterable[Literal]) -> list[Bindings]:
    outcome = Plan(model, _goals(body), ()).run({})
    return [] if outcome.failed else outcome.bindings
