"""Collects the rows of the input relations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from gradalog.engine import Database, Row, escape_symbol
from gradalog.extract.declared import DeclaredLayout

LARGEST_OFFSET = 1 << 24
"""Offsets and strides stay below this, so that no sum of them in the rules can wrap around."""


class Rows:
    def __init__(self) -> None:
        self._rows: dict[str, set[Row]] = defaultdict(set)

    def add(self, relation: str, *row: str | int) -> None:
        self._rows[relation].add(row)

    def add_layout(self, name: str, layout: DeclaredLayout) -> None:
        for field in layout.fields:
            self.add("layout_field", name, *field)
        for pointer in layout.pointers:
            self.add("layout_pointer", name, *pointer)

    def database(self, relations: Iterable[str]) -> Database:
        escape = cache(escape_symbol)
        return {
            relation: sorted(
                tuple(escape(cell) if isinstance(cell, str) else cell for cell in row)
                for row in self._rows[relation]
            )
            for relation in relations
        }
