"""Which relations depend on which, and whether negation and aggregates can be stratified."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from gradalog.engine.language.errors import Location, Problems
from gradalog.engine.language.syntax import Aggregate, Atom, Clause, walk

Dependencies = Mapping[str, Collection[str]]


def relations_read(clause: Clause) -> set[str]:
    nodes = walk((*clause.head.arguments, *clause.body))
    return {node.relation for node in nodes if isinstance(node, Atom)}


def direct_dependencies(clauses: Iterable[Clause]) -> dict[str, list[str]]:
    """For each relation, those that its rules read."""
    found: dict[str, set[str]] = {}
    for clause in clauses:
        found.setdefault(clause.head.relation, set()).update(relations_read(clause))
    return {relation: sorted(read) for relation, read in found.items() if read}


def reachable(dependencies: Dependencies, roots: Iterable[str]) -> dict[str, str | None]:
    """The roots and all they depend on, each with its predecessor on a shortest path."""
    reached: dict[str, str | None] = dict.fromkeys(roots)
    queue = deque(reached)
    while queue:
        relation = queue.popleft()
        for read in dependencies.get(relation, ()):
            if read not in reached:
                reached[read] = relation
                queue.append(read)
    return reached


def check_stratification(clauses: Sequence[Clause], problems: Problems) -> None:
    dependencies = direct_dependencies(clauses)
    reached_from: dict[str, dict[str, str | None]] = {}
    reported: dict[frozenset[str], str] = {}
    blamed: set[Location] = set()
    # One new rule can put many old negations on a cycle, so only the latest file's are reported.
    for clause in reversed(clauses):
        head = clause.head.relation
        for atom, how in _needs_complete(clause):
            if atom.relation not in reached_from:
                reached_from[atom.relation] = reachable(dependencies, [atom.relation])
            reached = reached_from[atom.relation]
            file = atom.location.file
            if head in reached and reported.setdefault(frozenset(reached), file) == file:
                path = [head]
                while (previous := reached[path[-1]]) is not None:
                    path.append(previous)
                cycle = " -> ".join([head, *reversed(path)])
                closing = _closing_rule(clauses, [head, *reversed(path)]).head.location
                if closing.file != file and closing in blamed:
                    continue
                blamed.add(closing)
                problems.add(
                    atom.location if closing.file == file else closing,
                    f"`{head}` depends on itself through {how} `{atom.relation}` ({cycle}); "
                    "break the cycle, so that the rules can be stratified",
                )


def _closing_rule(clauses: Sequence[Clause], cycle: Sequence[str]) -> Clause:
    """The first with which, and with those before it, each relation of the cycle reads the next."""
    missing = set(pairwise(cycle))
    for clause in clauses:
        missing -= {(clause.head.relation, each) for each in relations_read(clause)}
        if not missing:
            return clause
    raise AssertionError("the cycle is one of these rules")


def _needs_complete(clause: Clause) -> Iterator[tuple[Atom, str]]:
    for node in walk((*clause.head.arguments, *clause.body), into_aggregates=False):
        if isinstance(node, Atom) and node.negated:
            yield node, "the negation of"
        elif isinstance(node, Aggregate):
            for literal in node.body:
                if isinstance(literal, Atom):
                    yield literal, "an aggregate over"
