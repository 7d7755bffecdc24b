"""The syntax tree of a Datalog program, and the rows that it is about."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gradalog.engine.language.errors import Location

Row = tuple[str | int, ...]
Database = dict[str, list[Row]]

NUMBERS = range(-(2**31), 2**31)


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    location: Location


@dataclass(frozen=True, slots=True)
class Wildcard:
    location: Location


@dataclass(frozen=True, slots=True)
class Constant:
    value: str | int
    location: Location


@dataclass(frozen=True, slots=True)
class Operation:
    """`+ - * / %`, `min` or `max` of two numbers. Unary minus is a subtraction from zero."""

    operator: str
    left: Term
    right: Term
    location: Location


@dataclass(frozen=True, slots=True)
class Cast:
    operand: Term
    type: str
    location: Location


@dataclass(frozen=True, slots=True)
class Aggregate:
    """`count`, which has no target, or the `sum`, `min` or `max` of `target`."""

    function: str
    target: Term | None
    body: tuple[Literal, ...]
    location: Location


Term = Variable | Wildcard | Constant | Operation | Cast | Aggregate


@dataclass(frozen=True, slots=True)
class Atom:
    relation: str
    arguments: tuple[Term, ...]
    location: Location
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Comparison:
    operator: str
    left: Term
    right: Term
    location: Location


Literal = Atom | Comparison


@dataclass(frozen=True, slots=True)
class Clause:
    """One head and a conjunction. A rule with several heads or with `;` is several clauses."""

    head: Atom
    body: tuple[Literal, ...]


@dataclass(frozen=True, slots=True)
class TypeDeclaration:
    """A subtype of one type (`<:`), or else an alias or a union (`=`)."""

    name: str
    parts: tuple[str, ...]
    is_subtype: bool
    location: Location


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str
    location: Location
    is_number: bool = False


@dataclass(frozen=True, slots=True)
class Declaration:
    name: str
    columns: tuple[Column, ...]
    doc: str
    location: Location


@dataclass(frozen=True, slots=True)
class Directive:
    """`.input` or `.output`, for one relation."""

    kind: str
    relation: str
    location: Location


@dataclass(slots=True)
class Statements:
    """All that the files of a program say, in their order."""

    types: list[TypeDeclaration] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)
    directives: list[Directive] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)


Node = Term | Literal


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Atom():
            return node.arguments
        case Operation() | Comparison():
            return (node.left, node.right)
        case Cast():
            return (node.operand,)
        case Aggregate():
            return node.body if node.target is None else (node.target, *node.body)
    return ()


def walk(nodes: Iterable[Node], *, into_aggregates: bool = True) -> Iterator[Node]:
    """The nodes and all that they contain, in written order."""
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Variable | Constant | Wildcard):
            continue
        if into_aggregates or not isinstance(node, Aggregate):
            pending.extend(reversed(children(node)))


def variable_names(nodes: Iterable[Node], *, into_aggregates: bool = True) -> set[str]:
    found = walk(nodes, into_aggregates=into_aggregates)
    return {node.name for node in found if isinstance(node, Variable)}


def without_casts(term: Term) -> Term:
    while isinstance(term, Cast):
        term = term.operand
    return term


def stated_row(clause: Clause) -> Row | None:
    """The row of a clause that is a plain fact."""
    row = tuple(term.value for term in clause.head.arguments if isinstance(term, Constant))
    return None if clause.body or len(row) < len(clause.head.arguments) else row
