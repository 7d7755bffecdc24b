"""The syntax tree of a Datalog program, and the rows that it is about."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from gradalog.engine.language.errors import Location

Value = str | int
Row = tuple[Value, ...]
Database = dict[str, list[Row]]

NUMBERS = range(-(2**31), 2**31)


@dataclass(frozen=True)
class Variable:
    name: str
    location: Location


@dataclass(frozen=True)
class Wildcard:
    location: Location


@dataclass(frozen=True)
class Constant:
    value: Value
    location: Location


@dataclass(frozen=True)
class Operation:
    """`+ - * / %`, `min` or `max` of two numbers. Unary minus is a subtraction from zero."""

    operator: str
    left: Term
    right: Term
    location: Location


@dataclass(frozen=True)
class Cast:
    operand: Term
    type: str
    location: Location


@dataclass(frozen=True)
class Aggregate:
    """`count`, which has no target, or the `sum`, `min` or `max` of `target`."""

    function: str
    target: Term | None
    body: Body
    location: Location


Term = Variable | Wildcard | Constant | Operation | Cast | Aggregate


@dataclass(frozen=True)
class Atom:
    relation: str
    arguments: tuple[Term, ...]
    location: Location
    negated: bool = False


@dataclass(frozen=True)
class Comparison:
    operator: str
    left: Term
    right: Term
    location: Location


Literal = Atom | Comparison
Body = tuple[Literal, ...]


@dataclass(frozen=True)
class Clause:
    """One head and a conjunction. A rule with several heads or with `;` is several clauses."""

    head: Atom
    body: Body

    @property
    def reads(self) -> list[str]:
        return sorted({atom.relation for atom in find(Atom, (*self.head.arguments, *self.body))})


@dataclass(frozen=True)
class TypeDeclaration:
    """A subtype of one type (`<:`), or else an alias or a union (`=`)."""

    name: str
    parts: tuple[str, ...]
    is_subtype: bool
    location: Location


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    location: Location
    is_number: bool = False


@dataclass(frozen=True)
class Declaration:
    name: str
    columns: tuple[Column, ...]
    doc: str
    location: Location


@dataclass
class Statements:
    """All that the files of a program say, in their order."""

    types: list[TypeDeclaration] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)
    inputs: list[Atom] = field(default_factory=list)
    """What `.input` names, without arguments."""
    outputs: list[Atom] = field(default_factory=list)

    def __add__(self, later: Statements) -> Statements:
        return Statements(*(own + getattr(later, kind) for kind, own in vars(self).items()))


Node = Term | Literal
N = TypeVar("N", bound=Node)


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Variable() | Wildcard() | Constant():
            return ()
        case Atom():
            return node.arguments
        case Operation() | Comparison():
            return (node.left, node.right)
        case Cast():
            return (node.operand,)
        case Aggregate():
            return node.body if node.target is None else (node.target, *node.body)


def walk(nodes: Iterable[Node], *, into_aggregates: bool = True) -> Iterator[Node]:
    """The nodes and all that they contain, in written order."""
    pending = list(nodes)[::-1]
    while pending:
        yield (node := pending.pop())
        if into_aggregates or not isinstance(node, Aggregate):
            pending += children(node)[::-1]


def find(kind: type[N], nodes: Iterable[Node], *, into_aggregates: bool = True) -> list[N]:
    return [node for node in walk(nodes, into_aggregates=into_aggregates) if isinstance(node, kind)]


def variable_names(nodes: Iterable[Node], *, into_aggregates: bool = True) -> set[str]:
    return {each.name for each in find(Variable, nodes, into_aggregates=into_aggregates)}


def without_casts(term: Term) -> Term:
    while isinstance(term, Cast):
        term = term.operand
    return term


def stated_row(clause: Clause) -> Row | None:
    """The row of a clause that is a plain fact."""
    row = tuple(term.value for term in clause.head.arguments if isinstance(term, Constant))
    return None if clause.body or len(row) < len(clause.head.arguments) else row
