"""Translate clauses into clingo's language, as rules that each join at most two relations.

Every value is a number there. A symbol stands as `$`, its index among the program's symbols, and
`$` again, until a run numbers all symbols in their sorted order.

Left to itself, clingo picks a join order by guesswork and can go quadratic. A chain of binary
joins leaves it no choice that matters: either side can be looked up from the other. Each link
keeps only the variables that are still needed, and clauses that begin alike share their links.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from gradalog.engine.language import syntax
from gradalog.engine.language.checks import equations
from gradalog.engine.language.syntax import Atom, Clause, Constant, Term, Value, Variable

# Variables of the rule are V0, V1...; those local to an aggregate are L0, L1...
_VARIABLE, _LOCAL = re.compile(r"V\d+"), re.compile(r"L\d+")
_PLAIN = re.compile(r"[VL]\d+|-?\d+|\$\d+\$")
_Kind = Literal["atom", "test", "alias", "aggregate"]


class Translated(NamedTuple):
    """One clause in clingo's language, and what it takes to fire."""

    relation: str
    rules: tuple[str, ...]
    """The last has the clause's head."""
    reads: tuple[str, ...]
    needs_rows: tuple[str, ...]
    needs_values: tuple[tuple[str, int, Value], ...]
    """Each is a relation, a column, and a constant that some row must have there."""


class _Goal(NamedTuple):
    """A literal whose atom, if it is one, holds only variables and constants."""

    kind: _Kind
    text: str
    result: str = ""
    """What an equation or an aggregate binds, once its other variables are bound."""

    @property
    def variables(self) -> set[str]:
        return set(_VARIABLE.findall(self.text))

    def is_ready(self, bound: set[str]) -> bool:
        """Whether it needs no further join."""
        inputs = set(_VARIABLE.findall(self.text.removeprefix(self.result)))
        return not inputs if self.kind == "atom" else inputs <= bound


def _atom_text(predicate: str, arguments: Iterable[str]) -> str:
    """A nullary atom gets one dummy argument, so that all atoms print alike."""
    return f"{predicate}({','.join(arguments) or '0'})"


class Translator:
    """Numbers the relations, the symbols and the links of one program. It can go on from a part
    that has these `symbols` and so many `links`."""

    def __init__(self, relations: Iterable[str], symbols: Sequence[str], links: int) -> None:
        self.predicates = {name: f"r{index}" for index, name in enumerate(relations)}
        numbered = {symbol: index for index, symbol in enumerate(symbols)}
        self.symbols = defaultdict(itertools.count(len(symbols)).__next__, numbered)
        self.links: dict[str, int] = defaultdict(itertools.count(links).__next__)

    def translate(self, clause: Clause) -> Translated:
        outer = syntax.variable_names((clause.head, *clause.body), into_aggregates=False)
        names = {name: f"V{index}" for index, name in enumerate(sorted(outer))}
        scope = _Scope(self, "V", names, clause.body)
        head = _Goal("atom", scope.atom(clause.head))
        rules = tuple(self._chain(*_without_aliases([head, *scope.goals])))
        atoms = [each for each in clause.body if isinstance(each, Atom) and not each.negated]
        values = tuple(_constants(atoms, clause.body))
        needs = tuple(dict.fromkeys(atom.relation for atom in atoms))
        return Translated(clause.head.relation, rules, tuple(clause.reads), needs, values)

    def _chain(self, head: _Goal, *goals: _Goal) -> Iterator[str]:
        pending, body = list(goals), list[_Goal]()
        while pending:
            goal = _choose(pending, {name for taken in body for name in taken.variables})
            if _needs_link(body, goal):
                needed = head.variables.union(*(each.variables for each in pending))
                written = _VARIABLE.findall(",".join(each.text for each in body))
                live = [variable for variable in dict.fromkeys(written) if variable in needed]
                definition = _rule(_atom_text("", live), body)
                link = f"j{self.links[definition]}"
                yield link + definition
                body = [_Goal("atom", _atom_text(link, live))]
            pending.remove(goal)
            body.append(goal)
        yield _rule(head.text, body)


def _constants(atoms: list[Atom], body: syntax.Body) -> Iterator[tuple[str, int, Value]]:
    tests = equations(body)
    equated = {each.left.name: each.right for each in tests if isinstance(each.left, Variable)}
    for atom in atoms:
        for column, term in enumerate(atom.arguments):
            meant = equated.get(term.name) if isinstance(term, Variable) else term
            if isinstance(meant, Constant):
                yield atom.relation, column, meant.value


def _choose(pending: list[_Goal], bound: set[str]) -> _Goal:
    """Tests and equations apply as soon as their variables are bound. Otherwise it is the first
    goal in written order, unless a later atom avoids a cross product."""
    for goal in pending:
        if goal.kind != "aggregate" and goal.is_ready(bound):
            return goal
    for goal in pending:
        joins = goal.kind == "atom" and (not bound or goal.variables & bound)
        if joins or goal.is_ready(bound):
            return goal
    return next(goal for goal in pending if goal.kind == "atom")


def _joined(body: Iterable[_Goal]) -> list[_Goal]:
    return [goal for goal in body if goal.kind == "atom" and goal.variables]


def _needs_link(body: list[_Goal], goal: _Goal) -> bool:
    """Whether what `body` gives must be stored before `goal` is added."""
    if not _joined([goal]):
        return goal.kind == "aggregate" and bool(body)
    # A computed key has to be stored, or a new row of `goal` could not look it up.
    computed = any(each.result in goal.variables or each.kind == "aggregate" for each in body)
    return computed or len(_joined(body)) > 1


def _rule(head: str, body: list[_Goal]) -> str:
    """The rule's text, with its variables renumbered so that equal rules are spelled alike."""
    text = f"{head}:-{','.join(goal.text for goal in body)}."
    uses = Counter(_VARIABLE.findall(text))
    names = {variable: f"V{index}" for index, variable in enumerate(uses)}
    if len(atoms := _joined(body)) > 1:
        # clingo projects `_` away before it joins, so unused columns cannot multiply.
        names.update((name, "_") for atom in atoms for name in atom.variables if uses[name] == 1)
    return _renamed(text, names)


def _renamed(text: str, names: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda match: names.get(match[0], match[0]), text)


def _without_aliases(goals: list[_Goal]) -> list[_Goal]:
    """Removes `X = Y` and `X = 1`, so that joins look such values up instead of testing them."""
    while alias := next((g for g in goals if g.kind == "alias" and g.variables), None):
        value, variable = sorted(alias.text.split("="))
        goals = [
            _Goal(goal.kind, *(_renamed(text, {variable: value}) for text in goal[1:]))
            for goal in goals
            if goal is not alias
        ]
    return goals


class _Scope:
    """The goals of a clause's body, or of an aggregate's."""

    def __init__(
        self, program: Translator, prefix: str, outer: Mapping[str, str], body: syntax.Body
    ) -> None:
        self.goals: list[_Goal] = []
        self._program = program
        self._fresh = (f"{prefix}{number}" for number in itertools.count(len(outer))).__next__
        self._names = defaultdict(self._fresh, outer)
        for literal in body:
            self.goals.append(self._goal(literal))

    def _goal(self, literal: syntax.Literal) -> _Goal:
        if isinstance(literal, Atom):
            text = self.atom(literal)
            return _Goal("test", f"not {text}") if literal.negated else _Goal("atom", text)
        if literal.operator == "=":
            return _Goal("alias", f"{self._plain(literal.left)}={self._plain(literal.right)}")
        # From `0 < X, X < 9999` clingo infers a range, and may enumerate it. Or-ing with zero
        # hides the bounds.
        left, right = self._expression(literal.left), self._expression(literal.right)
        return _Goal("test", f"({left}?0){literal.operator}({right}?0)")

    def atom(self, atom: Atom) -> str:
        arguments = [
            "_" if atom.negated and isinstance(term, syntax.Wildcard) else self._plain(term)
            for term in atom.arguments
        ]
        return _atom_text(self._program.predicates[atom.relation], arguments)

    def _define(self, kind: _Kind, text: str) -> str:
        result = self._fresh()
        self.goals.append(_Goal(kind, f"{result}={text}", result))
        return result

    def _plain(self, term: Term) -> str:
        """A variable or a constant with the value of `term`."""
        text = self._expression(term)
        # Or-ing with zero stops clingo from solving for an operand, which ignores wraparound.
        return text if _PLAIN.fullmatch(text) else self._define("test", f"{text}?0")

    def _expression(self, term: Term) -> str:
        match term:
            case Variable(name):
                return self._names[name]
            case syntax.Wildcard():
                return self._fresh()
            case Constant(value):
                return f"${self._program.symbols[value]}$" if isinstance(value, str) else str(value)
            case syntax.Cast(operand):
                return self._expression(operand)
            case syntax.Aggregate():
                return self._aggregate(term)
            case syntax.Operation("min" | "max"):
                return _extremum(term.operator, self._plain(term.left), self._plain(term.right))
            case syntax.Operation():
                operator = "\\" if term.operator == "%" else term.operator
                return f"({self._expression(term.left)}{operator}{self._expression(term.right)})"

    def _aggregate(self, aggregate: syntax.Aggregate) -> str:
        inner = _Scope(self._program, "L", self._names, aggregate.body)
        weight = "0" if aggregate.target is None else inner._plain(aggregate.target)
        condition = ",".join(goal.text for goal in inner.goals)
        # clingo aggregates a set and Soufflé a bag: with every local in the tuple they agree.
        element = ",".join([weight, *dict.fromkeys(_LOCAL.findall(condition))])
        result = self._define("aggregate", f"#{aggregate.function}{{{element}:{condition}}}")
        if of_nothing := {"min": "#sup", "max": "#inf"}.get(aggregate.function):
            self.goals.append(_Goal("test", f"{result}!={of_nothing}"))
        return result


def _extremum(function: str, left: str, right: str) -> str:
    """`min` or `max` in bit operations, since clingo has neither, and `|a - b|` can overflow."""
    a, b = f"({left})", f"({right})"
    negative_if_less = f"(({a}&(~{b}))?((~({a}^{b}))&({a}-{b})))"
    all_ones_if_less = f"((({negative_if_less}&(-2147483647-1))/1073741824)/2)"
    return f"({b if function == 'min' else a}^(({a}^{b})&{all_ones_if_less}))"
