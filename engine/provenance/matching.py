"""Find the ways in which a rule's body holds in a finished model. Nothing is derived here."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from gradalog.engine.language import syntax
from gradalog.engine.language.syntax import Atom, Comparison, Literal, Term, Value, Variable
from gradalog.engine.provenance.model import Columns, Fact, Model, Pattern

Bindings = dict[str, Value]
_Step = Callable[[Bindings], list[Bindings]]
# Gives None where the term has no value: a division by zero, or the least of no rows.
_Evaluator = Callable[[Bindings], Any]

_FEW_ROWS = 2
_fresh = itertools.count()


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_OPERATIONS: dict[str, Callable[[Any, Any], int]] = {
    "=": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "+": operator.add, "-": operator.sub, "*": operator.mul, "min": min, "max": max,
    "/": _quotient, "%": lambda left, right: left - right * _quotient(left, right),
}  # fmt: skip


def _wrapped(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


class Outcome(NamedTuple):
    """The bindings that pass all goals, or else those that came as far as the goal that fails."""

    bindings: list[Bindings]
    failed: Literal | None
    passed: int


def _plain(atom: Atom, name_wildcards: bool = False) -> tuple[Atom, list[Literal]]:
    """The atom with only constants, `_` and distinct variables, and equations for the rest."""
    arguments, equations, seen = list[Term](), list[Literal](), set[str]()
    for term in map(syntax.without_casts, atom.arguments):
        fresh = Variable(f" {next(_fresh)}", atom.location)
        if isinstance(term, Variable) and term.name not in seen:
            seen.add(term.name)
        elif isinstance(term, syntax.Wildcard):
            term = fresh if name_wildcards and not atom.negated else term
        elif not isinstance(term, syntax.Constant):
            equations.append(Comparison("=", fresh, term, atom.location))
            term = fresh
        arguments.append(term)
    return replace(atom, arguments=tuple(arguments)), equations


def _goals(body: Iterable[Literal], name_wildcards: bool = False) -> Iterator[Literal]:
    for literal in body:
        if isinstance(literal, Atom):
            literal, equations = _plain(literal, name_wildcards)
            yield from equations
        yield literal


def fact_of(atom: Atom, bindings: Bindings) -> Fact:
    """The atom of a goal, with None for `_` and for what is still unbound."""
    row = (
        bindings.get(term.name) if isinstance(term, Variable) else getattr(term, "value", None)
        for term in atom.arguments
    )
    return Fact(atom.relation, tuple(row))


def _solved(known: Term, other: Term, bound: set[str]) -> tuple[Variable, Term] | None:
    """Solves `known = other` for a variable that is added or subtracted in `other`."""
    other = syntax.without_casts(other)
    if isinstance(other, Variable):
        return other, known
    if isinstance(other, syntax.Operation) and other.operator in ("+", "-"):
        undo = "-" if other.operator == "+" else "+"
        if syntax.variable_names([other.right]) <= bound:
            return _solved(replace(other, operator=undo, left=known), other.left, bound)
    return None


class Plan:
    """An order for some goals, worked out only as far as any bindings get.

    It is the written order, except that an atom waits while it would match many rows.
    """

    def __init__(self, model: Model, goals: Iterable[Literal], bound: Iterable[str]) -> None:
        self._model, self._pending, self._bound = model, list(goals), set(bound)
        self._outer = self._bound | syntax.variable_names(self._pending, into_aggregates=False)
        self._steps: list[tuple[Literal, _Step]] = []

    def run(self, start: Bindings) -> Outcome:
        bindings = [start]
        for position in range(len(self._steps) + len(self._pending)):
            if position == len(self._steps):
                self._steps.append(self._next())
                self._pending.remove(self._steps[-1][0])
            goal, step = self._steps[position]
            if not (further := [more for each in bindings for more in step(each)]):
                return Outcome(bindings, goal, position)
            bindings = further
        return Outcome(bindings, None, len(self._steps))

    def _next(self) -> tuple[Literal, _Step]:
        costs: dict[Atom, tuple[bool, float]] = {}
        for goal in self._pending:
            if isinstance(goal, Comparison):
                if step := self._comparison(goal):
                    return goal, step
                continue
            keys, values = self._columns(goal)
            if not values:
                return goal, self._lookup(goal)
            if not goal.negated:
                index = self._model.index(goal.relation, keys, values)
                rows = sum(map(len, index.values())) / (len(index) or 1)
                joins = not self._bound or bool(syntax.variable_names([goal]) & self._bound)
                if joins and rows <= _FEW_ROWS:
                    return goal, self._lookup(goal)
                costs[goal] = (not joins, rows)
        cheapest = min(costs, key=costs.__getitem__)
        return cheapest, self._lookup(cheapest)

    def _columns(self, atom: Atom) -> tuple[Columns, Columns]:
        """Those that are known, and those that the atom binds."""
        named = [(c, t) for c, t in enumerate(atom.arguments) if not isinstance(t, syntax.Wildcard)]
        free = tuple(c for c, t in named if isinstance(t, Variable) and t.name not in self._bound)
        return tuple(column for column, _ in named if column not in free), free

    def _lookup(self, atom: Atom) -> _Step:
        keys, values = self._columns(atom)
        index = self._model.index(atom.relation, keys, values)
        getters = [self._evaluator(atom.arguments[column]) for column in keys]
        terms = (atom.arguments[column] for column in values)
        names = [term.name for term in terms if isinstance(term, Variable)]
        self._bound.update(names)

        def step(bindings: Bindings) -> list[Bindings]:
            rows = index.get(tuple([get(bindings) for get in getters]), ())
            if not names:
                return [bindings] if bool(rows) != atom.negated else []
            return [bindings | dict(zip(names, row, strict=True)) for row in rows]

        return step

    def _is_known(self, node: Term | Comparison) -> bool:
        return syntax.variable_names([node]) & self._outer <= self._bound

    def _comparison(self, comparison: Comparison) -> _Step | None:
        if self._is_known(comparison):
            holds = self._evaluator(comparison)
            return lambda bindings: [bindings] if holds(bindings) else []
        sides = comparison.left, comparison.right
        for known, other in (sides, sides[::-1]) if comparison.operator == "=" else ():
            if self._is_known(known) and (solution := _solved(known, other, self._bound)):
                return self._assignment(solution[0].name, self._evaluator(solution[1]))
        return None

    def _assignment(self, name: str, evaluate: _Evaluator) -> _Step:
        self._bound.add(name)
        return lambda known: [] if (value := evaluate(known)) is None else [known | {name: value}]

    def _evaluator(self, term: Term | Comparison) -> _Evaluator:
        match term:
            case Variable(name):
                return operator.itemgetter(name)
            case syntax.Constant(value):
                return lambda _: value
            case syntax.Cast(operand):
                return self._evaluator(operand)
            case syntax.Aggregate():
                return self._aggregate(term)
        assert not isinstance(term, syntax.Wildcard)
        left, right = self._evaluator(term.left), self._evaluator(term.right)
        apply, divides = _OPERATIONS[term.operator], term.operator in ("/", "%")

        def evaluate(bindings: Bindings) -> int | None:
            a, b = left(bindings), right(bindings)
            return None if a is None or b is None or (divides and not b) else _wrapped(apply(a, b))

        return evaluate

    def _aggregate(self, aggregate: syntax.Aggregate) -> _Evaluator:
        group = sorted(syntax.variable_names([aggregate]) & self._outer)
        inner = Plan(self._model, _goals(aggregate.body, name_wildcards=True), group)
        target = inner._evaluator(aggregate.target or syntax.Constant(1, aggregate.location))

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

    def __init__(self, model: Model, clause: syntax.Clause) -> None:
        self.clause = clause
        self._head, equations = _plain(clause.head)
        self.goals = list(_goals(clause.body))
        self._plan = cache(lambda bound: Plan(model, [*equations, *self.goals], bound))

    def attempt(self, row: Pattern) -> Outcome | None:
        """None if the head cannot give such a row."""
        bindings: Bindings = {}
        for term, value in zip(self._head.arguments, row, strict=True):
            if isinstance(term, syntax.Constant) and value not in (None, term.value):
                return None
            if isinstance(term, Variable) and value is not None:
                bindings[term.name] = value
        return self._plan(tuple(bindings)).run(bindings)


def solutions(model: Model, body: Iterable[Literal]) -> list[Bindings]:
    outcome = Plan(model, _goals(body), ()).run({})
    return [] if outcome.failed else outcome.bindings
