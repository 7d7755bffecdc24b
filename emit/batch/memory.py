"""Locals, addresses, loads and stores for all lanes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gradalog.emit.batch.lanes import Lanes, Mask, Operand, Varying, is_packed
from gradalog.ir.code import Instruction
from gradalog.ir.layout import round_up
from gradalog.ir.types import I8, I64, PTR, VOID, Array, Integer, Type, Vector, mangled
from gradalog.ir.values import Aggregate, Global, Value, integer, integer_of, poison, zero

_VECTOR_ALIGNMENT = 32


@dataclass(frozen=True)
class Address:
    pointer: Operand
    alignment: int
    element: int | None
    """The size of an element, if the pointer leads into interleaved memory."""


class Memory:
    def __init__(self, lanes: Lanes, mask: Mask) -> None:
        self.lanes, self.mask = lanes, mask
        self.builder, self.layout, self.width = lanes.builder, lanes.layout, lanes.width

    def _spread(self, pointer: Value, distance: int) -> Value:
        """Each lane's pointer is `distance` bytes further on than that of the lane before."""
        steps = tuple(integer(lane * distance) for lane in range(self.width))
        operands = pointer, Aggregate(Vector(self.width, I64), steps, "<>")
        type_ = Vector(self.width, PTR)
        return self.builder.add(Instruction("getelementptr", type_, operands, element=I8))

    def local(self, alloca: Instruction, interleaved: bool) -> Operand:
        assert alloca.element is not None
        size = round_up(max(self.layout.size(alloca.element), 1), alloca.alignment)
        alignment = max(alloca.alignment, _VECTOR_ALIGNMENT)
        base = self.builder.variable(Array(self.width * size, I8), "lanes", alignment)
        return base if interleaved else Varying(PTR, (self._spread(base, size),))

    def step(self, address: Instruction, given: list[Operand]) -> Operand:
        """The GEP on these operands."""
        operands = tuple(x.columns[0] if isinstance(x, Varying) else x for x in given)
        if not any(isinstance(each, Varying) for each in given):
            return self.builder.add(replace(address, name="", operands=operands))
        type_ = Vector(self.width, address.type)
        column = self.builder.add(replace(address, name="", operands=operands, type=type_))
        return Varying(address.type, (column,))

    def _moved(self, pointer: Operand, index: Operand, stride: int) -> Operand:
        address = Instruction("getelementptr", pointer.type, element=Array(stride, I8))
        return self.step(address, [pointer, index])

    def interleaved_step(self, address: Instruction, given: list[Operand]) -> Operand:
        assert address.element is not None
        written = address.operands[1:]
        offset, strides = self.layout.displacement(address.element, written)
        indices = [x for x, own in zip(given[1:], written, strict=True) if integer_of(own) is None]
        pointer = given[0]
        for index, stride in zip([*indices, integer(offset)], [*strides, 1], strict=True):
            pointer = self._moved(pointer, index, stride * self.width)
        return pointer

    def _places(self, address: Address, type_: Type) -> Iterator[tuple[Value, int]]:
        """Each scalar has the address of its column or a column of addresses, and an alignment."""
        for leaf in self.layout.leaves(type_):
            distance = leaf.offset * (self.width if address.element else 1)
            pointer = self._moved(address.pointer, integer(distance), 1)
            alignment = min(address.alignment, leaf.offset & -leaf.offset or address.alignment)
            if address.element is None:
                yield self.lanes.column(pointer), alignment
            elif isinstance(pointer, Value) and is_packed(leaf.type):
                yield pointer, address.element
            else:
                yield self._spread(self.lanes.column(pointer), address.element), address.element

    def _masked(self, kind: str, data: Type, at: int, alignment: int, *operands: Value) -> Value:
        """Operand number `at` has the addresses."""
        name = f"llvm.masked.{kind}.{mangled(data)}.{mangled(operands[at].type)}"
        result = data if kind == "gather" else VOID
        self.builder.declare(name, result, [operand.type for operand in operands])
        words = tuple((f"align {alignment}",) * (i == at) for i in range(len(operands)))
        call = Instruction("call", result, operands, callee=Global(PTR, name), attributes=words)
        return self.builder.add(call)

    def load(self, type_: Type, address: Address) -> Varying:
        mask = self.mask or self.lanes.all
        pairs = zip(self.lanes.column_types(type_), self._places(address, type_), strict=True)
        columns = (
            self._masked("gather", wide, 0, alignment, place, mask, poison(wide))
            if isinstance(place.type, Vector)
            else self.builder.load(wide, place, alignment)
            for wide, (place, alignment) in pairs
        )
        return Varying(type_, tuple(columns))

    def store(self, value: Operand, address: Address) -> None:
        builder = self.builder
        pairs = zip(self.lanes.columns(value), self._places(address, value.type), strict=True)
        for column, (place, alignment) in pairs:
            if isinstance(place.type, Vector):
                mask = self.mask or self.lanes.all
                self._masked("scatter", column.type, 1, alignment, column, place, mask)
            elif self.mask:
                old = builder.load(column.type, place, alignment)
                builder.store(builder.select(self.mask, column, old), place, alignment)
            else:
                builder.store(column, place, alignment)

    def block(self, target: Address, source: Address | Operand, length: Operand) -> None:
        """Copies from an address or fills with a byte, an interleaved element at a time."""
        builder, lanes = self.builder, self.lanes
        size = target.element or (source.element if isinstance(source, Address) else None)
        assert size is not None
        element = Integer(8 * size)

        def at(address: Address, index: Value) -> Address:
            stride = size * (self.width if address.element else 1)
            return replace(address, pointer=self._moved(address.pointer, index, stride))

        longest = self._longest(length) if isinstance(length, Varying) else length
        with builder.repeat(builder.binary("udiv", longest, size)) as index:
            memory = self
            if isinstance(length, Varying):
                done = lanes.splat(builder.binary("mul", index, size))
                more = builder.compare("ult", done, length.columns[0])
                memory = Memory(lanes, lanes.within(self.mask, more))
            if isinstance(source, Address):
                value = memory.load(element, at(source, index))
            else:
                byte = builder.emit("zext", Vector(self.width, element), lanes.column(source))
                ones = lanes.constant(integer(int.from_bytes(b"\1" * size), element))
                value = Varying(element, (builder.binary("mul", byte, ones),))
            memory.store(value, at(target, index))

    def _longest(self, length: Varying) -> Value:
        (column,) = length.columns
        counted = self.builder.select(self.mask or self.lanes.all, column, zero(column.type))
        name = f"llvm.vector.reduce.umax.{mangled(column.type)}"
        return self.builder.call(name, length.type, counted)
