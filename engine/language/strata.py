"""Which relations depend on which, and whether negation and aggregates can be stratified."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from gradalog.base.graphs import Graph, breadth_first, components
from gradalog.engine.language.errors import Location, Problems
from gradalog.engine.language.syntax import Aggregate, Atom, Clause, find, walk


def direct_dependencies(clauses: Iterable[Clause], earlier: Graph | None = None) -> Graph:
    """For each relation that the clauses name, those that its rules read."""
    found = defaultdict(set, {name: set(reads) for name, reads in (earlier or {}).items()})
    for clause in clauses:
        found[clause.head.relation].update(clause.reads)
    return {name: sorted(found[name]) for name in sorted(set(found).union(*found.values()))}


def reachable(dependencies: Graph, roots: Iterable[str]) -> list[str]:
    """The roots and all they depend on, nearest first."""
    return breadth_first(roots, lambda relation: dependencies.get(relation, ()))


def strata(dependencies: Graph) -> list[list[str]]:
    """Each relation stands in the first stratum after all that it reads outside its recursion."""
    level: dict[str, int] = {}
    found: dict[int, list[str]] = defaultdict(list)
    for recursion in reversed(components(dependencies)):
        below = (level.get(read, 0) for name in recursion for read in dependencies[name])
        level |= dict.fromkeys(recursion, own := max(below, default=0) + 1)
        found[own] += recursion
    return list(found.values())


def negations(clauses: Iterable[Clause]) -> set[tuple[str, str]]:
    """Each pair is a relation and one that must be complete before its rules can run."""
    return {(c.head.relation, atom.relation) for c in clauses for atom, _ in _needs_complete(c)}


def _recursions(dependencies: Graph) -> dict[str, str]:
    """For each relation, the one that stands for its recursion."""
    return {name: each[0] for each in components(dependencies) for name in each}


def is_stratified(dependencies: Graph, negations: Iterable[tuple[str, str]]) -> bool:
    recursion = _recursions(dependencies)
    return all(recursion[head] != recursion[read] for head, read in negations)


def check_stratification(clauses: Sequence[Clause], problems: Problems) -> None:
    dependencies = direct_dependencies(clauses)
    recursion = _recursions(dependencies)
    reported: dict[str, str] = {}
    blamed: set[Location] = set()
    # One new rule can put many old negations on a cycle, so only the latest file's are reported.
    for clause in reversed(clauses):
        head = clause.head.relation
        for atom, how in _needs_complete(clause):
            own, file = recursion[head], atom.location.file
            if recursion[atom.relation] != own or reported.setdefault(own, file) != file:
                continue
            cycle = [head, *_shortest_path(dependencies, atom.relation, head)]
            closing = _closing_rule(clauses, cycle).head.location
            if closing.file == file or closing not in blamed:
                blamed.add(closing)
                problems.add(
                    atom.location if closing.file == file else closing,
                    f"`{head}` depends on itself through {how} `{atom.relation}` "
                    f"({' -> '.join(cycle)}); break the cycle, so that the rules can be stratified",
                )


def _shortest_path(dependencies: Graph, start: str, end: str) -> list[str]:
    nearest_first, path = reachable(dependencies, [start]), [end]
    while path[0] != start:
        path.insert(0, next(each for each in nearest_first if path[0] in dependencies[each]))
    return path


def _closing_rule(clauses: Sequence[Clause], cycle: Sequence[str]) -> Clause:
    """The first with which, and with those before it, each relation of the cycle reads the next."""
    missing = set(pairwise(cycle))
    for clause in clauses:
        missing -= {(clause.head.relation, each) for each in clause.reads}
        if not missing:
            break
    return clause


def _needs_complete(clause: Clause) -> Iterator[tuple[Atom, str]]:
    for node in walk((clause.head, *clause.body), into_aggregates=False):
        if isinstance(node, Atom) and node.negated:
            yield node, "the negation of"
        elif isinstance(node, Aggregate):
            yield from ((atom, "an aggregate over") for atom in find(Atom, node.body))
