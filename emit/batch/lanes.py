"""Values that differ by lane, masks, and code that runs once for each lane."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from gradalog.ir.builder import Builder
from gradalog.ir.types import (
    I1,
    I32,
    I64,
    PTR,
    Array,
    Integer,
    Sizeless,
    Struct,
    Type,
    Vector,
    mangled,
)
from gradalog.ir.values import Aggregate, Expression, Literal, Value, integer, poison, zero

_UNROLLED = 8
"""Up to this width, code for each lane is written out where no mask could skip a lane."""


def is_packed(type_: Type) -> bool:
    """Whether a vector of this type lies in memory as an array of it does."""
    return str(type_) in ("i8", "i16", "i32", "i64", "float", "double", "ptr")


def numbers(elements: Sequence[int], type_: Type = I64) -> Value:
    vector = Vector(len(elements), type_)
    return Aggregate(vector, tuple(integer(each, type_) for each in elements), "<>")


@dataclass(frozen=True)
class Varying(Value):
    """A value of `type` in each lane: one vector across the lanes for each scalar in the type.
    Any other `Value` is the same in all lanes."""

    columns: tuple[Value, ...]


class Lanes:
    """Writes code for the lanes that are `on`, of which there is at least one."""

    def __init__(self, builder: Builder, width: int, on: Value | None = None) -> None:
        self.builder, self.width, self.layout = builder, width, builder.layout
        self.all, self.none = self.splat(integer(1, I1)), self.splat(integer(0, I1))
        self.on = on or self.all

    def under(self, mask: Value) -> "Lanes":
        return Lanes(self.builder, self.width, mask)

    def scalars(self, type_: Type) -> list[tuple[tuple[int, ...], Type]]:
        """Each with the path to it. Unlike `Layout.leaves`, this goes into vectors of bits."""
        match self.layout.resolve(type_):
            case Vector(count, element) | Array(count, element):
                members = (element,) * count
            case Struct(fields):
                members = fields
            case other:
                return [] if isinstance(other, Sizeless) else [((), type_)]
        return [
            ((index, *path), scalar)
            for index, member in enumerate(members)
            for path, scalar in self.scalars(member)
        ]

    def column_types(self, type_: Type) -> list[Type]:
        return [Vector(self.width, scalar) for _, scalar in self.scalars(type_)]

    def shuffle(self, first: Value, second: Value, indices: Sequence[int]) -> Value:
        assert isinstance(first.type, Vector)
        type_ = Vector(len(indices), first.type.element)
        return self.builder.emit("shufflevector", type_, first, second, numbers(indices, I32))

    def splat(self, scalar: Value) -> Value:
        empty = poison(Vector(self.width, scalar.type))
        if isinstance(scalar, Literal):
            return Expression(empty.type, "splat", (), (scalar,))
        return self.shuffle(self.builder.insert(empty, scalar, 0), empty, [0] * self.width)

    def columns(self, value: Value) -> tuple[Value, ...]:
        if isinstance(value, Varying):
            return value.columns
        paths = (path for path, _ in self.scalars(value.type))
        return tuple(self.splat(self.builder.extract(value, *path)) for path in paths)

    def column(self, value: Value) -> Value:
        (only,) = self.columns(value)
        return only

    def where_on(self, column: Value, otherwise: Value | None = None) -> Value:
        """The lanes that are off, where the column may be poison, get `otherwise` or zero."""
        if self.on == self.all:
            return column
        return self.builder.select(self.on, column, otherwise or zero(column.type))

    def largest(self, value: Value) -> Value:
        """Of an unsigned integer or an address, among the lanes that are on."""
        if not isinstance(value, Varying):
            return value
        builder, column, scalar = self.builder, self.column(value), value.type
        if scalar == PTR:
            column = builder.emit("ptrtoint", Vector(self.width, scalar := I64), column)
        name = f"llvm.vector.reduce.umax.{mangled(column.type)}"
        return builder.reinterpret(builder.call(name, scalar, self.where_on(column)), value.type)

    def negated(self, mask: Value) -> Value:
        return self.builder.binary("xor", mask, self.all)

    def union(self, masks: Iterable[Value]) -> Value:
        return reduce(partial(self.builder.binary, "or"), masks, self.none)

    def _bits(self, mask: Value) -> Value:
        return self.builder.emit("bitcast", Integer(self.width), mask)

    def any(self, mask: Value) -> Value:
        return self.builder.compare("ne", self._bits(mask), 0)

    def only(self, index: Value) -> Value:
        """The mask of one lane."""
        return self.builder.compare("eq", numbers(range(self.width), index.type), self.splat(index))

    def leave_if(self, condition: Value, target: str) -> None:
        """The whole batch goes to this block, or else on to what is written next."""
        onward = self.builder.new_block("on")
        self.builder.branch(condition, target, onward.name)
        self.builder.block = onward

    def _lane(self, value: Value, index: Value) -> Value:
        if not isinstance(value, Varying):
            return value
        whole: Value = poison(value.type)
        for (path, scalar), column in zip(self.scalars(value.type), value.columns, strict=True):
            if scalar == I1:  # With AVX-512, LLVM may abort on a variable index into bits.
                element = self.any(self.builder.select(self.only(index), column, self.none))
            else:
                element = self.builder.emit("extractelement", scalar, column, index)
            whole = self.builder.insert(whole, element, *path)
        return whole

    def visit(self, given: Sequence[Value], body: Callable[[Value, list[Value]], None]) -> None:
        """Writes `body` so that it runs for each lane that is on, in order. It gets the lane's
        index, and what the given values are there."""
        builder = self.builder
        # LLVM picks an element by a variable index through memory, where odd types lie otherwise.
        inside = [s for x in given if isinstance(x, Varying) for _, s in self.scalars(x.type)]
        is_odd = not all(scalar == I1 or is_packed(scalar) for scalar in inside)
        if is_odd or (self.on == self.all and self.width <= _UNROLLED):
            for number in range(self.width):
                with builder.when(builder.extract(self.on, number)):
                    index: Value = integer(number, I32)
                    body(index, [self._lane(value, index) for value in given])
            return
        whole = I32 if self.width <= 32 else I64
        left = builder.variable(whole, "left")
        builder.store(builder.convert(self._bits(self.on), whole, signed=False), left)
        start = builder.new_block("lane")
        builder.jump(start.name)
        builder.block = start
        bits = builder.load(whole, left)
        index = builder.call(f"llvm.cttz.{whole}", whole, bits, integer(1, I1))
        body(index, [self._lane(value, index) for value in given])
        rest = builder.binary("and", bits, builder.binary("sub", bits, 1))
        builder.store(rest, left)
        self.leave_if(builder.compare("ne", rest, 0), start.name)


class Held:
    """A value in stack slots, which the optimiser turns into registers and phis."""

    def __init__(self, lanes: Lanes, type_: Type, varying: bool) -> None:
        self.lanes, self.builder, self.type, self.varying = lanes, lanes.builder, type_, varying
        types = lanes.column_types(type_) if varying else [type_]
        self._slots = [(each, lanes.builder.variable(each)) for each in types]

    def forget(self) -> None:
        for type_, slot in self._slots:
            self.builder.store(poison(type_), slot)

    def get(self) -> Value:
        registers = tuple(self.builder.load(type_, slot) for type_, slot in self._slots)
        return Varying(self.type, registers) if self.varying else registers[0]

    def set(self, value: Value, mask: Value | None = None) -> None:
        """The lanes outside the mask keep what they had."""
        registers = self.lanes.columns(value) if self.varying else [value]
        for register, (type_, slot) in zip(registers, self._slots, strict=True):
            if mask and self.varying:
                register = self.builder.select(mask, register, self.builder.load(type_, slot))
            self.builder.store(register, slot)
