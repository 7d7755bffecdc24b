"""Reads and writes shadow memory: the derivatives behind one address in all lanes, and the words
that are told to be pointers or doubles only at run time."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from gradalog.emit.arithmetic import Width, add
from gradalog.emit.context import Context
from gradalog.ir.builder import Attachments, Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I64, PTR, Type
from gradalog.ir.values import NULL, Local, Value, integer, zero

ADDRESS_LIMIT = 1 << 48
"""A double with bits below this is smaller than 1.4e-309."""

LOW_ADDRESSES = 1 << 32
"""An address below this has the bits of a `float` beside a zero."""


class Side(NamedTuple):
    """An address in a shadow, and whether it really is one: a constant, or a run-time test."""

    shadow: Value
    present: Value = integer(1, I1)


def is_between(builder: Builder, word: Value, least: int, limit: int) -> Value:
    bits = builder.reinterpret(word, I64)
    above, below = builder.compare("uge", bits, least), builder.compare("ult", bits, limit)
    return builder.binary("and", above, below)


def is_pointer(builder: Builder, word: Value) -> Value:
    """Null counts as a double."""
    return is_between(builder, word, 1, ADDRESS_LIMIT)


def _is_derivative(builder: Builder, word: Value) -> Value:
    """Zero counts as a pointer."""
    return builder.compare("uge", builder.reinterpret(word, I64), ADDRESS_LIMIT)


def pointer_in(builder: Builder, word: Value) -> Value:
    return builder.select(_is_derivative(builder, word), NULL, word)


def store_beside_seed(
    context: Context, builder: Builder, at: Instruction, pointer: Value, place: Side
) -> None:
    """Stores a shadow pointer, but leaves a seed alone, for which null is no rival."""
    old = builder.load(PTR, place.shadow, 1)
    is_seed = builder.binary("and", _is_derivative(builder, old), place.present)
    context.stop_if(builder, at, "retyped", is_seed, is_pointer(builder, pointer))
    builder.store(builder.select(is_seed, old, pointer), place.shadow, 1)


def unless_pointer(builder: Builder, side: Side, offset: int) -> Side:
    """The side counts as absent if it has a pointer at `offset`."""
    word = builder.load(PTR, builder.offset(side.shadow, offset), 1)
    is_double = builder.binary("xor", is_pointer(builder, word), 1)
    return Side(side.shadow, builder.binary("and", side.present, is_double))


def alignment_at(alignment: int, offset: int) -> int:
    """A shadow need not be aligned for vectors."""
    return min(alignment, offset & -offset or 8, 8)


@dataclass(frozen=True)
class ShadowMemory:
    builder: Builder
    width: Width
    sides: list[Side]
    """One for each lane, or just one where the lanes are interleaved."""
    alignment: int = 1
    scopes: Attachments = ()
    sparse: tuple[Value, Value] | None = None
    """A table, and the program's address, by which a shadow is looked up there if it has none."""

    @property
    def _is_whole(self) -> bool:
        return len(self.sides) == 1

    def _places(self, offset: Value | int) -> Iterator[tuple[Side, int]]:
        """Each with its alignment."""
        builder, scale = self.builder, self.width.count if self._is_whole else 1
        distance: Value
        if isinstance(offset, int):
            alignment, distance = alignment_at(self.alignment, offset), integer(offset * scale)
        else:
            alignment, distance = 1, builder.binary("mul", offset, scale)
        for lane, (shadow, present) in enumerate(self.sides):
            if not self.sparse:
                yield Side(builder.offset(shadow, distance), present), alignment
                continue
            table, address = self.sparse
            address = builder.offset(builder.reinterpret(address, PTR), distance)
            wanted = builder.select(present, NULL, address)
            found = builder.call("gradalog.sparse.find", PTR, table, wanted, integer(lane))
            yield Side(builder.select(present, builder.offset(shadow, distance), found)), alignment

    def _parts(self, value: Value) -> list[Value]:
        return [value] if self._is_whole else self.width.split(self.builder, value)

    def read(self, offset: Value | int, type_: Type) -> Value:
        """The derivative of a scalar of this type. It is zero where there is no shadow."""
        builder, parts = self.builder, []
        held = self.width.of(type_) if self._is_whole else type_
        for (place, present), alignment in self._places(offset):
            if isinstance(present, Local):
                loaded = builder.load(held, place, alignment)
                parts.append(builder.select(present, loaded, zero(held)))
            else:
                parts.append(builder.load(held, place, alignment, self.scopes))
        return parts[0] if self._is_whole else self.width.join(builder, parts)

    def write(self, offset: Value | int, value: Value) -> None:
        """Only where there is a shadow, and without a branch."""
        builder, parts = self.builder, self._parts(value)
        for ((place, present), alignment), part in zip(self._places(offset), parts, strict=True):
            if isinstance(present, Local):
                place = builder.select(present, place, builder.sink(part.type))
            builder.store(part, place, alignment, self.scopes)

    def clear(self, offset: Value | int, type_: Type) -> None:
        self.write(offset, zero(self.width.of(type_)))

    def accumulate(self, offset: Value | int, adjoint: Value) -> None:
        builder, parts = self.builder, self._parts(adjoint)
        for ((place, present), alignment), part in zip(self._places(offset), parts, strict=True):
            with builder.when(present) if isinstance(present, Local) else nullcontext():
                total = add(builder, builder.load(part.type, place, alignment, self.scopes), part)
                builder.store(total, place, alignment, self.scopes)
