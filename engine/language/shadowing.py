"""Lets a file keep a relation of its own whose name a library has taken for an internal one, so
that the library can gain relations without breaking the files that were written before."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeVar

from gradalog.engine.language.syntax import (
    Aggregate,
    Atom,
    Cast,
    Clause,
    Comparison,
    Node,
    Operation,
    Statements,
)

PREFIX = "own_"

N = TypeVar("N", bound=Node)


def _renamed(node: N, names: Mapping[str, str]) -> N:
    match node:
        case Atom(relation, arguments):
            terms = tuple(_renamed(term, names) for term in arguments)
            return replace(node, relation=names.get(relation, relation), arguments=terms)
        case Operation() | Comparison():
            return replace(node, left=_renamed(node.left, names), right=_renamed(node.right, names))
        case Cast():
            return replace(node, operand=_renamed(node.operand, names))
        case Aggregate():
            return replace(node, body=tuple(_renamed(goal, names) for goal in node.body))
    return node


def set_apart(statements: Statements, internal: Collection[str]) -> Statements:
    """What other files declare again after an `internal` file gets a prefix, in those files."""
    taken = {each.name for each in statements.declarations if each.location.file in internal}
    names = {
        each.name: PREFIX + each.name
        for each in statements.declarations
        if each.location.file not in internal and each.name in taken
    }
    if not names:
        return statements

    def names_in(file: str) -> Mapping[str, str]:
        return {} if file in internal else names

    declarations = [
        replace(each, name=names_in(each.location.file).get(each.name, each.name))
        for each in statements.declarations
    ]
    directives = [
        replace(each, relation=names_in(each.location.file).get(each.relation, each.relation))
        for each in statements.directives
    ]
    clauses = []
    for clause in statements.clauses:
        own = names_in(clause.head.location.file)
        body = tuple(_renamed(goal, own) for goal in clause.body)
        clauses.append(Clause(_renamed(clause.head, own), body))
    return Statements(statements.types, declarations, directives, clauses)
