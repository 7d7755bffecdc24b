"""Reads rows into the fields of a class, as the fields' annotations say.

Annotation       The field has
`bool`           whether a relation without columns holds
`Set[Row]`       the rows, sorted
`Table[K, V]`    for each key, the rest of the rows that start with it, sorted
`dict[K, V]`     for each key, the rest of the first such row
`str`, `int`     the only row, or None

Several columns make a tuple, and a single one stands for itself.
"""

from collections.abc import Callable, Sequence, Set
from functools import cache, cached_property, partial
from operator import itemgetter
from typing import Any, ClassVar, TypeVar, get_args, get_origin

from gradalog.engine import Database, unescape_symbol

K = TypeVar("K")
V = TypeVar("V")


class Table(dict[K, list[V]]):
    def __missing__(self, key: K) -> list[V]:
        return []


def columns(shape: Any) -> list[type]:
    """The type of each column that an annotation covers."""
    if shape in (bool, str, int):
        return [shape] * (shape is not bool)
    parts = get_args(shape) or getattr(shape, "__annotations__", {}).values()
    return [column for part in parts for column in columns(part)]


def _reader(shape: Any, start: int = 0) -> Callable[[Sequence[str | int]], Any]:
    """What makes a value of this shape from the columns of a row, from `start` on."""
    if shape in (str, int):
        return itemgetter(start)
    make, end = getattr(shape, "_make", tuple), start + len(columns(shape))
    return lambda row: make(row[start:end])


class Relations:
    """Each annotated field of a subclass is the relation of that name, read on first use."""

    shapes: ClassVar[dict[str, Any]] = {}

    def __init__(self, database: Database) -> None:
        self._database, self._unescape = database, cache(unescape_symbol)

    def __init_subclass__(cls) -> None:
        cls.shapes = cls.shapes | cls.__annotations__
        for name in cls.__annotations__:
            field = cached_property(partial(Relations._read, name=name))
            field.__set_name__(cls, name)
            setattr(cls, name, field)

    def _read(self, name: str) -> object:
        shape = self.shapes[name]
        rows = [
            [self._unescape(each) if isinstance(each, str) else each for each in row]
            for row in sorted(self._database[name])
        ]
        if shape is bool:
            return bool(rows)
        if get_origin(shape) is Set:
            return dict.fromkeys(map(_reader(*get_args(shape)), rows)).keys()
        if get_origin(shape) not in (Table, dict):
            return rows[0][0] if rows else None
        first, rest = get_args(shape)
        key, value, table = _reader(first), _reader(rest, len(columns(first))), Table[Any, Any]()
        for row in rows:
            table.setdefault(key(row), []).append(value(row))
        return table if get_origin(shape) is Table else {k: v[0] for k, v in table.items()}
