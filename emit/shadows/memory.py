"""Reads and writes the derivatives behind one address, in all lanes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from gradalog.emit.products import add
from gradalog.emit.widths import Width
from gradalog.ir.builder import Attachments, Builder
from gradalog.ir.types import I1, PTR, Type
from gradalog.ir.values import NULL, Local, Value, integer, zero


@dataclass(frozen=True)
class Side:
    """The shadow of a block, and whether it really is one: a constant, or a run-time test."""

    shadow: Value
    present: Value

    @classmethod
    def absent(cls, primal: Value) -> Side:
        return cls(primal, integer(0, I1))


Place = tuple[Side, Value, int]
"""An address in a shadow, with its alignment."""


@dataclass(frozen=True)
class SparseAddress:
    """An address of the program's whose shadow, where it has no other, is looked up in a table."""

    table: Value
    address: Value

    def place(self, builder: Builder, side: Side, lane: int, distance: Value) -> Value:
        address = builder.offset(builder.reinterpret(self.address, PTR), distance)
        wanted = builder.select(side.present, NULL, address)
        found = builder.call("gradalog.sparse.find", PTR, self.table, wanted, integer(lane))
        return builder.select(side.present, builder.offset(side.shadow, distance), found)


@dataclass(frozen=True)
class ShadowMemory:
    builder: Builder
    width: Width
    sides: list[Side]
    """One for each lane, or just one where the lanes are interleaved."""
    alignment: int = 1
    scopes: Attachments = ()
    sparse: SparseAddress | None = None

    @property
    def _is_whole(self) -> bool:
        return len(self.sides) == 1

    def _places(self, offset: Value | int) -> Iterator[Place]:
        """A shadow need not be aligned for vectors."""
        builder, scale = self.builder, self.width.count if self._is_whole else 1
        distance: Value
        if isinstance(offset, int):
            alignment = min(self.alignment, offset & -offset or 8, 8)
            distance = integer(offset * scale)
        else:
            alignment, distance = 1, builder.binary("mul", offset, scale)
        for lane, side in enumerate(self.sides):
            if self.sparse:
                place = self.sparse.place(builder, side, lane, distance)
                yield Side(place, integer(1, I1)), place, alignment
            else:
                yield side, builder.offset(side.shadow, distance), alignment

    def _spread(self, offset: Value | int, value: Value) -> Iterator[tuple[Place, Value]]:
        parts = [value] if self._is_whole else self.width.split(self.builder, value)
        return zip(self._places(offset), parts, strict=True)

    def read(self, offset: Value | int, type_: Type) -> Value:
        """The derivative of a scalar of this type. It is zero where there is no shadow."""
        builder, parts = self.builder, []
        held = self.width.of(type_) if self._is_whole else type_
        for side, place, alignment in self._places(offset):
            if isinstance(side.present, Local):
                loaded = builder.load(held, place, alignment)
                parts.append(builder.select(side.present, loaded, zero(held)))
            else:
                parts.append(builder.load(held, place, alignment, self.scopes))
        return parts[0] if self._is_whole else self.width.join(builder, parts)

    def write(self, offset: Value | int, value: Value) -> None:
        """Only where there is a shadow, and without a branch."""
        builder = self.builder
        for (side, place, alignment), part in self._spread(offset, value):
            if isinstance(side.present, Local):
                place = builder.select(side.present, place, builder.sink(part.type))
            builder.store(part, place, alignment, self.scopes)

    def clear(self, offset: Value | int, type_: Type) -> None:
        self.write(offset, zero(self.width.of(type_)))

    def accumulate(self, offset: Value | int, adjoint: Value) -> None:
        builder = self.builder
        for (side, place, alignment), part in self._spread(offset, adjoint):
            with builder.when(side.present) if isinstance(side.present, Local) else nullcontext():
                total = add(builder, builder.load(part.type, place, alignment, self.scopes), part)
                builder.store(total, place, alignment, self.scopes)
