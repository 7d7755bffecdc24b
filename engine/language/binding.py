"""Check that every variable of a clause gets its values from somewhere."""

from collections.abc import Sequence
from itertools import permutations

from gradalog.engine.language.errors import Problems
from gradalog.engine.language.syntax import (
    Aggregate,
    Atom,
    Clause,
    Comparison,
    Literal,
    Node,
    Variable,
    Wildcard,
    children,
    variable_names,
    walk,
    without_casts,
)


def check_bindings(clause: Clause, problems: Problems) -> None:
    everything = (clause.head, *clause.body)
    outer = variable_names(everything, into_aggregates=False)
    bound = _bound(clause.body, set(), outer)
    _report_unbound(everything, bound, problems)
    for node in walk(everything, into_aggregates=False):
        if isinstance(node, Aggregate):
            _check_aggregate(node, outer, problems)
    for node in (clause.head, *walk((*clause.head.arguments, *clause.body))):
        if node is clause.head or not isinstance(node, Atom):
            for child in children(node):
                if isinstance(child, Wildcard):
                    problems.add(child.location, "`_` has no value here; use a bound variable")


def looked_up(body: Sequence[Literal]) -> set[str]:
    """The variables that positive atoms bind."""
    atoms = (each for each in body if isinstance(each, Atom) and not each.negated)
    terms = (without_casts(term) for atom in atoms for term in atom.arguments)
    return {term.name for term in terms if isinstance(term, Variable)}


def equations(body: Sequence[Literal]) -> list[Comparison]:
    return [each for each in body if isinstance(each, Comparison) and each.operator == "="]


def _bound(body: Sequence[Literal], given: set[str], outer: set[str]) -> set[str]:
    """The variables bound by positive atoms, and then by equations."""
    bound = given | looked_up(body)
    sides = [pair for each in equations(body) for pair in permutations((each.left, each.right))]
    size = -1
    while size != len(bound):
        size = len(bound)
        for side, value in sides:
            target = without_casts(side)
            if isinstance(target, Variable) and variable_names([value]) & outer <= bound:
                bound.add(target.name)
    return bound


def _report_unbound(nodes: Sequence[Node], bound: set[str], problems: Problems) -> None:
    reported = set(bound)
    for node in walk(nodes, into_aggregates=False):
        if isinstance(node, Variable) and node.name not in reported:
            reported.add(node.name)
            problems.add(
                node.location,
                f"variable `{node.name}` is unbound; bind it by a positive atom "
                f"or by `{node.name} = ...`, outside any aggregate that it is passed to",
            )


def _check_aggregate(aggregate: Aggregate, outer: set[str], problems: Problems) -> None:
    inside = children(aggregate)
    _report_unbound(inside, _bound(aggregate.body, outer, variable_names(inside)), problems)
    for node in walk(inside):
        if isinstance(node, Aggregate):
            message = "nested aggregates are unsupported; give this one a relation of its own"
            problems.add(node.location, message)
    if aggregate.function in ("count", "sum") and _is_join(aggregate.body):
        _report_merged_wildcards(aggregate, problems)
    # Soufflé silently takes such a variable for a new one.
    for node in walk([aggregate.target] if aggregate.target else []):
        if isinstance(node, Variable) and node.name in outer:
            problems.add(
                node.location,
                f"`{node.name}` is aggregated over, and is also used outside the aggregate; "
                "rename one of the two",
            )


def _report_merged_wildcards(aggregate: Aggregate, problems: Problems) -> None:
    for atom in aggregate.body:
        if not isinstance(atom, Atom):
            continue
        if atom.negated:
            cause, remedy = "rejects this `_`", "negate a relation without that column"
        else:
            cause, remedy = "merges rows that differ at this `_`", "give the column a variable"
        for term in atom.arguments:
            if isinstance(term, Wildcard):
                message = f"in a `{aggregate.function}` over a join, Soufflé {cause}; {remedy}"
                problems.add(term.location, message)


def _is_join(body: Sequence[Literal]) -> bool:
    """Whether Soufflé may copy an aggregate's body to a relation over its named variables."""
    atoms = [literal for literal in body if isinstance(literal, Atom)]
    names = [node.name for node in walk(atoms) if isinstance(node, Variable)]
    equates = any(variable_names([e.left]) and variable_names([e.right]) for e in equations(body))
    return len(atoms) > 1 or len(set(names)) < len(names) or equates
