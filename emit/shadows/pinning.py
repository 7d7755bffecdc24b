"""Stops the program where an inactive function has moved a pointer that leads to derivatives."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from gradalog.emit.shadows.pointers import Pointers
from gradalog.ir.code import Instruction
from gradalog.ir.names import global_at
from gradalog.ir.types import I64
from gradalog.ir.values import NULL, Value


@contextmanager
def pinned_pointers(pointers: Pointers, name: str, call: Instruction) -> Iterator[None]:
    """To stand around the call."""
    builder, pinned = pointers.builder, list[tuple[Value, Value]]()
    for base_name, offset in pointers.plan.pinned_pointer[name]:
        operands = {pointers.names.value(each): each for each in call.operands}
        base = operands.get(base_name) or global_at(base_name)
        is_null = builder.compare("eq", base, NULL)
        place = builder.select(is_null, builder.sink(I64), builder.offset(base, offset))
        pinned.append((place, builder.emit("freeze", I64, builder.load(I64, place, 1))))
    yield
    for place, old in pinned:
        new = builder.emit("freeze", I64, builder.load(I64, place, 1))
        pointers.context.stop_if(builder, call, builder.compare("ne", new, old), "moved_pointer")
