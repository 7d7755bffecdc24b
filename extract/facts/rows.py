"""Collects the rows of the input relations."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from gradalog.engine import Database, Row, escape_symbol

LARGEST_OFFSET = 1 << 24
"""Offsets and strides stay below this, so that no sum of them in the rules can wrap around."""


class Rows(defaultdict[str, set[Row]]):
    def __init__(self) -> None:
        super().__init__(set)

    def add(self, relation: str, *row: str | int) -> None:
        self[relation].add(row)

    def add_those(self, *row: str, **relations: bool) -> None:
        """To each of the relations that holds."""
        for relation in (name for name, holds in relations.items() if holds):
            self[relation].add(row)

    def database(self, relations: Iterable[str] = ()) -> Database:
        """By default, of those that have rows."""
        escape = cache(escape_symbol)
        return {
            relation: sorted(
                tuple(escape(cell) if isinstance(cell, str) else cell for cell in row)
                for row in self[relation]
            )
            for relation in relations or self
        }
