"""The rows that a run of the rules ended with, indexed on demand."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import NamedTuple

from gradalog.engine.language.errors import Location
from gradalog.engine.language.strata import reachable
from gradalog.engine.language.syntax import Clause, Database, Row, Value, stated_row
from gradalog.engine.program import Program

Pattern = tuple[Value | None, ...]
Columns = tuple[int, ...]


class Fact(NamedTuple):
    """A row of a relation. Where a column is None, any value will do."""

    relation: str
    row: Pattern


def shares_subject(row: Pattern, other: Pattern) -> bool:
    """Whether the other row names what this one is about."""
    return bool(row) and row[0] is not None and row[0] in other


def _picker(columns: Columns) -> Callable[[Row], Row]:
    if len(columns) > 1:
        return itemgetter(*columns)
    return itemgetter(slice(columns[0], columns[0] + 1) if columns else slice(0))


@lru_cache(maxsize=4)
def _written_in(program: Program) -> tuple[dict[str, list[Clause]], dict[Fact, Location]]:
    """The rules of each relation, and the place of each row that is stated outright."""
    rules: dict[str, list[Clause]] = {name: [] for name in program.declarations}
    stated_at: dict[Fact, Location] = {}
    for clause in program.clauses:
        if (row := stated_row(clause)) is None:
            rules[clause.head.relation].append(clause)
        else:
            stated_at.setdefault(Fact(clause.head.relation, row), clause.head.location)
    return rules, stated_at


class Model:
    def __init__(
        self, program: Program, given: Mapping[str, Sequence[Row]], derived: Database
    ) -> None:
        """`derived` holds whole relations, and need not repeat those that were just given."""
        self.program = program
        self._rows: dict[str, Sequence[Row]] = {**given, **derived}
        self.index = cache(self._index)
        self._given_set = cache(lambda relation: set(given.get(relation, ())))
        self.rules, self.stated_at = _written_in(program)

    def rows(self, relation: str) -> Sequence[Row]:
        return self._rows[relation]

    def is_given(self, fact: Fact) -> bool:
        """Whether a row that holds needs no rule."""
        is_stated = not self.rules[fact.relation] or fact in self.stated_at
        return is_stated or fact.row in self._given_set(fact.relation)

    def _index(self, relation: str, keys: Columns, values: Columns) -> dict[Row, list[Row]]:
        """For each content of the columns `keys`, the distinct contents of the columns `values`."""
        rows, index = self._rows[relation], dict[Row, list[Row]]()
        pairs = zip(map(_picker(keys), rows), map(_picker(values), rows), strict=True)
        for key, value in dict.fromkeys(pairs):
            index.setdefault(key, []).append(value)
        return index

    def matching(self, relation: str, *pattern: Value | None) -> Sequence[Row]:
        """The rows that begin with the pattern."""
        keys = tuple(column for column, value in enumerate(pattern) if value is not None)
        every = tuple(range(len(self.program.declarations[relation].columns)))
        key = tuple(value for value in pattern if value is not None)
        return self.index(relation, keys, every).get(key, ())


def relations_behind(
    program: Program, given: Mapping[str, Sequence[Row]], relations: Iterable[str]
) -> list[str]:
    """What must be derived for a model in which rows of `relations` can be explained."""
    written = {*program.facts, *program.translated}
    needed = reachable(program.dependencies, relations)
    return [name for name in needed if name in written or name not in given]
