"""Empties the program's own caches for the length of a derivative, so that it computes anew."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from gradalog.emit.decisions import Decisions
from gradalog.ir.builder import Builder
from gradalog.ir.names import global_at
from gradalog.ir.types import I1, I8, VOID, Array
from gradalog.ir.values import Value, integer

_NAN_BYTE = integer(-1, I8)
"""Bytes of all ones are a NaN in every precision, and a NaN equals no value."""


def _still_empty(builder: Builder, key: Value, size: int) -> Value:
    common = builder.variable(I8, "common")
    builder.store(_NAN_BYTE, common)
    with builder.repeat(integer(size)) as index:
        byte = builder.load(I8, builder.offset(key, index))
        builder.store(builder.binary("and", builder.load(I8, common), byte), common)
    return builder.compare("eq", builder.load(I8, common), _NAN_BYTE)


@contextmanager
def emptied_caches(decisions: Decisions, builder: Builder) -> Iterator[None]:
    """A key that is not renewed inside gets its old value back."""
    emptied = []
    for name, offset, size in decisions.rows("forgets"):
        key = builder.offset(global_at(name), offset)
        old = builder.variable(Array(size, I8), "key")
        builder.copy_bytes(old, key, integer(size))
        emptied.append((key, old, size))
    for key, _, size in emptied:
        builder.call("llvm.memset.p0.i64", VOID, key, _NAN_BYTE, integer(size), integer(0, I1))
    yield
    for key, old, size in emptied:
        with builder.when(_still_empty(builder, key, size)):
            builder.copy_bytes(key, old, integer(size))
