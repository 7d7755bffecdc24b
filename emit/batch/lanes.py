"""Values that differ by lane, masks, and code that runs once for each lane."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gradalog.ir.builder import Builder
from gradalog.ir.layout import Layout
from gradalog.ir.types import I1, I32, Array, Integer, Sizeless, Struct, Type, Vector
from gradalog.ir.values import Expression, Literal, Value, integer, poison, zero

Path = tuple[int, ...]
Mask = Value | None
"""The lanes that are on, of which there is at least one. None stands for all."""

_UNROLLED = 8
"""Up to this width, code for each lane is written out where no mask could skip a lane."""
_PACKED = {"i8", "i16", "i32", "i64", "float", "double", "ptr"}


def is_packed(type_: Type) -> bool:
    """Whether a vector of this type lies in memory as an array of it does."""
    return str(type_) in _PACKED


def scalars(type_: Type, layout: Layout) -> list[tuple[Path, Type]]:
    """The scalars inside a type. Unlike `Layout.leaves`, this goes into vectors of bits."""
    members: Sequence[Type]
    match layout.resolve(type_):
        case Vector(count, element) | Array(count, element):
            members = [element] * count
        case Struct(fields):
            members = fields
        case Sizeless():
            return []
        case _:
            return [((), type_)]
    return [
        ((index, *path), scalar)
        for index, member in enumerate(members)
        for path, scalar in scalars(member, layout)
    ]


def column_types(type_: Type, width: int, layout: Layout) -> list[Type]:
    return [Vector(width, scalar) for _, scalar in scalars(type_, layout)]


@dataclass(frozen=True)
class Varying:
    """A value of `type` in each lane: one vector across the lanes for each scalar in the type."""

    type: Type
    columns: tuple[Value, ...]


Operand = Value | Varying


class Lanes:
    def __init__(self, builder: Builder, width: int) -> None:
        self.builder, self.width, self.layout = builder, width, builder.layout
        self.mask_type = Vector(width, I1)
        self.all: Value = self.constant(Literal(I1, "true"))
        self.none: Value = zero(self.mask_type)

    def column_types(self, type_: Type) -> list[Type]:
        return column_types(type_, self.width, self.layout)

    def parts(self, value: Value) -> list[Value]:
        """The scalars inside one lane's value."""
        return [self.builder.extract(value, *path) for path, _ in scalars(value.type, self.layout)]

    def constant(self, scalar: Literal) -> Value:
        return Expression(Vector(self.width, scalar.type), "splat", (), (scalar,))

    def shuffle(self, first: Value, second: Value, indices: Sequence[int]) -> Value:
        assert isinstance(first.type, Vector)
        numbers = ", ".join(f"i32 {index}" for index in indices)
        chosen = Literal(Vector(len(indices), I32), f"<{numbers}>")
        type_ = Vector(len(indices), first.type.element)
        return self.builder.emit("shufflevector", type_, first, second, chosen)

    def splat(self, scalar: Value) -> Value:
        empty = poison(Vector(self.width, scalar.type))
        return self.shuffle(self.builder.insert(empty, scalar, 0), empty, [0] * self.width)

    def columns(self, operand: Operand) -> tuple[Value, ...]:
        if isinstance(operand, Varying):
            return operand.columns
        return tuple(map(self.splat, self.parts(operand)))

    def column(self, operand: Operand) -> Value:
        (only,) = self.columns(operand)
        return only

    def within(self, mask: Mask, condition: Value) -> Value:
        """The lanes of the mask in which the condition holds. It may be poison in the others."""
        return condition if mask is None else self.builder.select(mask, condition, self.none)

    def negated(self, condition: Value) -> Value:
        return self.builder.binary("xor", condition, self.all)

    def _bits(self, mask: Value) -> Value:
        return self.builder.emit("bitcast", Integer(self.width), mask)

    def any(self, mask: Value) -> Value:
        return self.builder.compare("ne", self._bits(mask), 0)

    def only(self, index: Value) -> Value:
        """The mask of one lane."""
        numbers = ", ".join(f"{index.type} {number}" for number in range(self.width))
        each = Literal(Vector(self.width, index.type), f"<{numbers}>")
        return self.builder.compare("eq", each, self.splat(index))

    # With AVX-512, LLVM may abort on a variable index into a vector of bits.

    def _element(self, column: Value, scalar: Type, index: Value) -> Value:
        if scalar == I1 and not isinstance(index, Literal):
            return self.any(self.within(self.only(index), column))
        return self.builder.emit("extractelement", scalar, column, index)

    def _with_element(self, column: Value, element: Value, index: Value) -> Value:
        if element.type == I1 and not isinstance(index, Literal):
            return self.builder.select(self.only(index), self.splat(element), column)
        return self.builder.emit("insertelement", column.type, column, element, index)

    def lane(self, operand: Operand, index: Value) -> Value:
        if not isinstance(operand, Varying):
            return operand
        builder = self.builder
        whole: Value = poison(operand.type)
        parts = scalars(operand.type, self.layout)
        for (path, scalar), column in zip(parts, operand.columns, strict=True):
            whole = builder.insert(whole, self._element(column, scalar, index), *path)
        return whole

    def visit(self, mask: Mask, body: Callable[[Value], None], unroll: bool = False) -> None:
        """Writes `body` so that it runs for the index of each lane that is on, in order."""
        builder = self.builder
        if mask is None and (unroll or self.width <= _UNROLLED):
            for number in range(self.width):
                body(integer(number, I32))
        elif mask is not None and unroll:
            for number in range(self.width):
                with builder.when(builder.extract(mask, number)):
                    body(integer(number, I32))
        else:
            whole = Integer(32 if self.width <= 32 else 64)
            left = builder.variable(whole, "left")
            builder.store(builder.convert(self._bits(mask or self.all), whole, signed=False), left)
            start, done = builder.new_block("lane"), builder.new_block("done")
            builder.jump(start.name)
            builder.block = start
            bits = builder.load(whole, left)
            body(builder.call(f"llvm.cttz.{whole}", whole, bits, integer(1, I1)))
            rest = builder.binary("and", bits, builder.binary("sub", bits, 1))
            builder.store(rest, left)
            builder.branch(builder.compare("ne", rest, 0), start.name, done.name)
            builder.block = done

    def each(
        self,
        mask: Mask,
        operands: Sequence[Operand],
        types: Sequence[Type],
        body: Callable[[list[Value]], Sequence[Value]],
    ) -> list[Varying]:
        """Runs `body` on the operands of each lane that is on, and collects its results."""
        results = [Held(self, type_, varying=True) for type_ in types]
        for result in results:
            result.forget()

        def one_lane(index: Value) -> None:
            values = body([self.lane(operand, index) for operand in operands])
            for result, value in zip(results, values, strict=True):
                pairs = zip(result.load(), self.parts(value), strict=True)
                result.store([self._with_element(column, part, index) for column, part in pairs])

        # LLVM picks an element by a variable index through memory, where odd types lie otherwise.
        involved = [*types, *(each.type for each in operands if isinstance(each, Varying))]
        inside = [scalar for type_ in involved for _, scalar in scalars(type_, self.layout)]
        self.visit(mask, one_lane, unroll=not all(s == I1 or is_packed(s) for s in inside))
        return [Varying(result.type, result.load()) for result in results]


class Held:
    """A value in stack slots, which the optimiser turns into registers and phis."""

    def __init__(self, lanes: Lanes, type_: Type, varying: bool) -> None:
        self.lanes, self.type, self.varying = lanes, type_, varying
        types = lanes.column_types(type_) if varying else [type_]
        self._slots = [(each, lanes.builder.variable(each)) for each in types]

    def load(self) -> tuple[Value, ...]:
        return tuple(self.lanes.builder.load(type_, slot) for type_, slot in self._slots)

    def store(self, registers: Sequence[Value]) -> None:
        for register, (_, slot) in zip(registers, self._slots, strict=True):
            self.lanes.builder.store(register, slot)

    def forget(self) -> None:
        self.store([poison(type_) for type_, _ in self._slots])

    def get(self) -> Operand:
        return Varying(self.type, self.load()) if self.varying else self.load()[0]

    def set(self, operand: Operand, mask: Mask = None) -> None:
        """The lanes that are off keep what they had."""
        if not self.varying:
            assert isinstance(operand, Value)
            return self.store([operand])
        columns = self.lanes.columns(operand)
        if mask is not None:
            pairs = zip(columns, self.load(), strict=True)
            columns = tuple(self.lanes.builder.select(mask, new, old) for new, old in pairs)
        self.store(columns)
