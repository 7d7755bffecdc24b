"""Looks up rows of the facts and the derived relations."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import Any

from gradalog.engine import Database, unescape_symbol


class Decisions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._indexes: dict[tuple[str, int], dict[tuple[Any, ...], list[tuple[Any, ...]]]] = {}
        self._unescape = cache(unescape_symbol)

    def rows(self, relation: str, *key: str | int) -> list[tuple[Any, ...]]:
        """The remaining columns of the rows that start with `key`, sorted."""
        width = len(key)
        if (relation, width) not in self._indexes:
            index = self._indexes[relation, width] = defaultdict(list)
            for stored in sorted(self._database[relation]):
                row = tuple(self._unescape(c) if isinstance(c, str) else c for c in stored)
                index[row[:width]].append(row[width:])
        return self._indexes[relation, width].get(key, [])

    def holds(self, relation: str, *key: str | int) -> bool:
        return bool(self.rows(relation, *key))

    def column(self, relation: str, *key: str | int) -> list[Any]:
        """The column after `key`."""
        return [row[0] for row in self.rows(relation, *key)]

    def one(self, relation: str, *key: str | int) -> Any:
        """The column after `key` in the only such row, or None."""
        return next(iter(self.column(relation, *key)), None)
