"""Run every check on a parsed program, and report all that fail at once."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from gradalog.engine.language.binding import check_bindings
from gradalog.engine.language.errors import Location, Problems, suggest
from gradalog.engine.language.strata import check_stratification
from gradalog.engine.language.syntax import (
    NUMBERS,
    Atom,
    Clause,
    Constant,
    Declaration,
    Operation,
    Statements,
    walk,
)
from gradalog.engine.language.type_check import ClauseTypes
from gradalog.engine.language.type_lattice import TypeLattice


def check(statements: Statements) -> dict[str, Declaration]:
    """The declarations by name, with the kinds of their columns, if the program is sound."""
    problems = Problems()
    lattice = TypeLattice(statements.types, problems)
    declarations = _declare(statements.declarations, lattice, problems)
    for directive in statements.directives:
        _require_declared(directive.relation, directive.location, declarations, problems)
    for clause in statements.clauses:
        _check_terms(clause, declarations, problems)
        ClauseTypes(declarations, lattice, problems).check(clause)
        check_bindings(clause, problems)
    # Two relations that share a name by mistake would seem to close cycles.
    if len(declarations) == len(statements.declarations):
        check_stratification(statements.clauses, problems)
    problems.raise_if_any()
    return declarations


def _declare(
    written: Iterable[Declaration], lattice: TypeLattice, problems: Problems
) -> dict[str, Declaration]:
    declarations: dict[str, Declaration] = {}
    for declaration in written:
        if first := declarations.get(declaration.name):
            message = f"`{first.name}` is already declared at {first.location}; remove one"
            problems.add(declaration.location, message)
            continue
        if lattice.primitive(declaration.name):
            message = f"`{declaration.name}` names both a type and a relation; rename one"
            problems.add(declaration.location, message)
        names: set[str] = set()
        for column in declaration.columns:
            lattice.require(column.type, column.location)
            if column.name in names:
                problems.add(column.location, f"column `{column.name}` appears twice; rename one")
            names.add(column.name)
        resolved = tuple(
            replace(column, is_number=lattice.primitive(column.type) == "number")
            for column in declaration.columns
        )
        declarations[declaration.name] = replace(declaration, columns=resolved)
    return declarations


def _require_declared(
    relation: str, at: Location, declarations: Mapping[str, Declaration], problems: Problems
) -> None:
    if relation not in declarations:
        remedy = suggest(relation, declarations, "declare it with `.decl`")
        problems.add(at, f"relation `{relation}` is not declared; {remedy}")


def _check_terms(
    clause: Clause, declarations: Mapping[str, Declaration], problems: Problems
) -> None:
    for node in walk((clause.head, *clause.body)):
        match node:
            case Atom():
                _require_declared(node.relation, node.location, declarations, problems)
                declaration = declarations.get(node.relation)
                if declaration and len(declaration.columns) != len(node.arguments):
                    names = ", ".join(column.name for column in declaration.columns)
                    problems.add(
                        node.location,
                        f"`{node.relation}` has {len(declaration.columns)} column(s), "
                        f"not {len(node.arguments)}; write `{node.relation}({names})`",
                    )
            case Constant(value=int(value)) if value not in NUMBERS:
                problems.add(node.location, f"{value} does not fit in 32 bits; use a symbol")
            case Operation(operator="/" | "%", right=Constant(value=0)):
                problems.add(node.location, "division by zero; divide by something else")
