"""Print checked statements in Soufflé's language."""

from collections.abc import Iterable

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
)
from gradalog.engine.program import Program

# The text is checked already and has no subsumption, and both of these passes are quadratic.
OPTIONS = (
    "--no-preprocessor",
    "--wno=all",
    "--disable-transformers=SemanticChecker,SubsumptionQualifierTransformer",
)


def program_text(
    program: Program,
    relations: Iterable[str],
    inputs: Iterable[str],
    outputs: Iterable[str],
    clauses: Iterable[Clause],
) -> str:
    lines = []
    for type_ in program.statements.types:
        operator = "<:" if type_.is_subtype else "="
        lines.append(f".type {type_.name} {operator} {' | '.join(type_.parts)}")
    for name in relations:
        columns = (f"{each.name}: {each.type}" for each in program.declarations[name].columns)
        lines.append(f".decl {name}({', '.join(columns)})")
    lines += [f".input {name}" for name in inputs]
    lines += [f".output {name}" for name in outputs]
    return "\n".join([*lines, *map(clause_text, clauses)]) + "\n"


def clause_text(clause: Clause) -> str:
    guards: list[str] = []
    head = _literal(clause.head, guards)
    body = [_literal(literal, guards) for literal in clause.body] + guards
    return f"{head} :- {', '.join(body)}." if body else f"{head}."


def _literal(literal: Literal, guards: list[str]) -> str:
    if isinstance(literal, Comparison):
        return f"{_term(literal.left, guards)} {literal.operator} {_term(literal.right, guards)}"
    assert isinstance(literal, Atom)
    arguments = ", ".join(_term(term, guards) for term in literal.arguments)
    return f"{'!' if literal.negated else ''}{literal.relation}({arguments})"


def _term(term: Term, guards: list[str]) -> str:
    """The term's text. What must hold for it to have a value is added to `guards`."""
    match term:
        case Variable():
            return term.name
        case Wildcard():
            return "_"
        case Constant():
            return f'"{term.value}"' if isinstance(term.value, str) else str(term.value)
        case Cast():
            return f"as({_term(term.operand, guards)}, {term.type})"
        case Aggregate():
            inner: list[str] = []
            target = "" if term.target is None else _term(term.target, inner)
            body = [_literal(literal, inner) for literal in term.body] + inner
            # Soufflé would read `min (` as the start of the functor.
            target = f"0 + {target}" if target.startswith("(") else target
            return f"({term.function} {target} : {{ {', '.join(body)} }})"
        case Operation():
            left, right = _term(term.left, guards), _term(term.right, guards)
            if term.operator in ("min", "max"):
                return f"{term.operator}({left}, {right})"
            if term.operator in ("/", "%") and not isinstance(term.right, Constant):
                # Dividing by zero kills Soufflé, and it may divide before it tests. So divide by
                # one instead, and then drop the row as clingo does.
                guards.append(f"{right} != 0")
                right = f"({right} + (lnot {right}))"
            return f"({left} {term.operator} {right})"
