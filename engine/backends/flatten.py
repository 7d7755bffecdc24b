"""Lower a clause to goals whose atoms hold only variables and constants, in clingo's notation.

Every value is a number there. A symbol stands as `$`, its index among the program's symbols, and
`$` again, until a run numbers all symbols in their sorted order.
"""

import re
from collections.abc import Iterable, Mapping, MutableMapping
from enum import Enum, auto
from typing import NamedTuple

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
)

# Variables of the rule are V0, V1...; those local to an aggregate are L0, L1...
VARIABLE = re.compile(r"V\d+")
_LOCAL = re.compile(r"L\d+")
_PLAIN = re.compile(r"[VL]\d+|-?\d+|\$\d+\$")


class Kind(Enum):
    ATOM = auto()
    TEST = auto()
    EQUATION = auto()
    AGGREGATE = auto()


class Goal(NamedTuple):
    """A literal. An equation or aggregate binds `result` once its other variables are bound."""

    kind: Kind
    text: str
    result: str = ""

    @property
    def variables(self) -> set[str]:
        return set(VARIABLE.findall(self.text))

    @property
    def inputs(self) -> set[str]:
        """The variables that must be bound before this goal, if it is not an atom."""
        return set(VARIABLE.findall(self.text.partition("=")[2] if self.result else self.text))


class FlatClause(NamedTuple):
    head: str
    goals: list[Goal]


def atom_text(predicate: str, arguments: Iterable[str]) -> str:
    """A nullary atom gets one dummy argument, so that all atoms print alike."""
    return f"{predicate}({','.join(arguments) or '0'})"


def flatten(
    clause: Clause, predicates: Mapping[str, str], symbols: MutableMapping[str, int]
) -> FlatClause:
    outer = variable_names((clause.head, *clause.body), into_aggregates=False)
    names = {name: f"V{index}" for index, name in enumerate(sorted(outer))}
    scope = _Scope("V", names, predicates, symbols)
    for literal in clause.body:
        scope.add(literal)
    head = scope.atom(clause.head)
    return _substitute_aliases(FlatClause(head, scope.goals), scope.aliases)


def _substitute_aliases(clause: FlatClause, aliases: list[tuple[str, str]]) -> FlatClause:
    """Remove `X = Y` and `X = 1`, so that joins look such values up instead of testing them."""
    replacement: dict[str, str] = {}

    def resolve(term: str) -> str:
        while term in replacement:
            term = replacement[term]
        return term

    def rewrite(text: str) -> str:
        return VARIABLE.sub(lambda match: resolve(match[0]), text)

    if not aliases:
        return clause
    goals = list(clause.goals)
    for pair in aliases:
        left, right = sorted(map(resolve, pair), reverse=True)
        if not left.startswith("V"):
            goals.append(Goal(Kind.TEST, f"{left}={right}"))
        elif left != right:
            replacement[left] = right
    rewritten = [Goal(goal.kind, rewrite(goal.text), resolve(goal.result)) for goal in goals]
    return FlatClause(rewrite(clause.head), rewritten)


class _Scope:
    """The goals of a clause's body, or of an aggregate's."""

    def __init__(
        self,
        prefix: str,
        names: dict[str, str],
        predicates: Mapping[str, str],
        symbols: MutableMapping[str, int],
    ) -> None:
        self.goals: list[Goal] = []
        self.aliases: list[tuple[str, str]] = []
        self._prefix = prefix
        self._names = names
        self._count = len(names)
        self._predicates = predicates
        self._symbols = symbols

    def add(self, literal: Literal) -> None:
        if isinstance(literal, Comparison):
            self._compare(literal)
        elif literal.negated:
            self.goals.append(Goal(Kind.TEST, f"not {self.atom(literal)}"))
        else:
            self.goals.append(Goal(Kind.ATOM, self.atom(literal)))

    def atom(self, atom: Atom) -> str:
        arguments = [
            "_" if atom.negated and isinstance(term, Wildcard) else self._plain(term)
            for term in atom.arguments
        ]
        return atom_text(self._predicates[atom.relation], arguments)

    def _compare(self, comparison: Comparison) -> None:
        if comparison.operator == "=":
            self.aliases.append((self._plain(comparison.left), self._plain(comparison.right)))
            return
        # From `0 < X, X < 9999` clingo infers a range, and may enumerate it. Or-ing with zero
        # hides the bounds.
        left, right = self._expression(comparison.left), self._expression(comparison.right)
        self.goals.append(Goal(Kind.TEST, f"({left}?0){comparison.operator}({right}?0)"))

    def _fresh(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"

    def _plain(self, term: Term) -> str:
        """A variable or a constant with the value of `term`."""
        text = self._expression(term)
        if _PLAIN.fullmatch(text):
            return text
        result = self._fresh()
        # Or-ing with zero stops clingo from solving for an operand, which ignores wraparound.
        self.goals.append(Goal(Kind.EQUATION, f"{result}={text}?0", result))
        return result

    def _expression(self, term: Term) -> str:
        match term:
            case Variable():
                if term.name not in self._names:
                    self._names[term.name] = self._fresh()
                return self._names[term.name]
            case Wildcard():
                return self._fresh()
            case Constant(value=str(symbol)):
                return f"${self._symbols.setdefault(symbol, len(self._symbols))}$"
            case Constant():
                return str(term.value)
            case Cast():
                return self._expression(term.operand)
            case Aggregate():
                return self._aggregate(term)
            case Operation(operator="min" | "max"):
                return _extremum(term.operator, self._plain(term.left), self._plain(term.right))
            case Operation():
                operator = "\\" if term.operator == "%" else term.operator
                return f"({self._expression(term.left)}{operator}{self._expression(term.right)})"

    def _aggregate(self, aggregate: Aggregate) -> str:
        inner = _Scope("L", dict(self._names), self._predicates, self._symbols)
        for literal in aggregate.body:
            inner.add(literal)
        weight = "0" if aggregate.target is None else inner._plain(aggregate.target)
        equations = [f"{left}={right}" for left, right in inner.aliases]
        condition = ",".join([goal.text for goal in inner.goals] + equations)
        # clingo aggregates a set and Soufflé a bag: with every local in the tuple they agree.
        element = ",".join([weight, *dict.fromkeys(_LOCAL.findall(condition))])
        result = self._fresh()
        text = f"{result}=#{aggregate.function}{{{element}:{condition}}}"
        self.goals.append(Goal(Kind.AGGREGATE, text, result))
        if of_nothing := {"min": "#sup", "max": "#inf"}.get(aggregate.function):
            self.goals.append(Goal(Kind.TEST, f"{result}!={of_nothing}"))
        return result


def _extremum(function: str, left: str, right: str) -> str:
    """`min` or `max` in bit operations, since clingo has neither, and `|a - b|` can overflow."""
    a, b = f"({left})", f"({right})"
    negative_if_less = f"(({a}&(~{b}))?((~({a}^{b}))&({a}-{b})))"
    all_ones_if_less = f"((({negative_if_less}&(-2147483647-1))/1073741824)/2)"
    return f"({b if function == 'min' else a}^(({a}^{b})&{all_ones_if_less}))"
