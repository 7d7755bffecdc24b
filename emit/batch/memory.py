"""Locals, addresses, loads and stores for all lanes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import gcd

from gradalog.emit.batch.lanes import Lanes, Varying, is_packed, numbers
from gradalog.ir.code import Instruction
from gradalog.ir.layout import round_up
from gradalog.ir.types import I8, I64, PTR, VOID, Array, Integer, Type, Vector, mangled
from gradalog.ir.values import Global, Value, integer, integer_of, poison

_VECTOR_ALIGNMENT = 32


@dataclass(frozen=True)
class Address:
    pointer: Value
    alignment: int
    element: int | None
    """The size of an element, if the pointer leads into interleaved memory."""


def step(lanes: Lanes, address: Instruction, given: Sequence[Value]) -> Value:
    """The GEP on these operands."""
    operands = tuple(lanes.column(x) if isinstance(x, Varying) else x for x in given)
    address = replace(address, name="", operands=operands)
    if not any(isinstance(each, Varying) for each in given):
        return lanes.builder.add(address)
    column = lanes.builder.add(replace(address, type=Vector(lanes.width, address.type)))
    return Varying(address.type, (column,))


def _moved(lanes: Lanes, pointer: Value, index: Value, stride: int) -> Value:
    address = Instruction("getelementptr", pointer.type, element=Array(stride, I8))
    return step(lanes, address, [pointer, index])


def spread(lanes: Lanes, pointer: Value, distance: int) -> Value:
    """Each lane's pointer is `distance` bytes further on than that of the lane before."""
    return _moved(lanes, pointer, Varying(I64, (numbers(range(lanes.width)),)), distance)


def local(lanes: Lanes, alloca: Instruction, interleaved: bool) -> Value:
    assert alloca.element is not None
    size = round_up(max(lanes.layout.size(alloca.element), 1), alloca.alignment)
    alignment = max(alloca.alignment, _VECTOR_ALIGNMENT)
    base = lanes.builder.variable(Array(lanes.width * size, I8), "lanes", alignment)
    return base if interleaved else spread(lanes, base, size)


def interleaved_step(lanes: Lanes, address: Instruction, given: Sequence[Value]) -> Value:
    assert address.element is not None
    pointer, *indices = given
    offset, strides = lanes.layout.displacement(address.element, indices)
    variable = [index for index in indices if integer_of(index) is None]
    for index, stride in zip([*variable, integer(offset)], [*strides, 1], strict=True):
        pointer = _moved(lanes, pointer, index, stride * lanes.width)
    return pointer


def _places(lanes: Lanes, address: Address, type_: Type) -> Iterator[tuple[Value, int]]:
    """Each scalar has the address of its column or a column of addresses, and an alignment."""
    for leaf in lanes.layout.leaves(type_):
        stride = lanes.width if address.element else 1
        pointer = _moved(lanes, address.pointer, integer(leaf.offset), stride)
        if address.element is None:
            yield lanes.column(pointer), gcd(address.alignment, leaf.offset)
        elif isinstance(pointer, Varying) or not is_packed(leaf.type):
            yield lanes.column(spread(lanes, pointer, address.element)), address.element
        else:
            yield pointer, address.element


def _masked(lanes: Lanes, column: Value, places: Value, alignment: int, kind: str) -> Value:
    """A "scatter" of the column, or a "gather" that leaves it in the lanes that are off."""
    name = f"llvm.masked.{kind}.{mangled(column.type)}.{mangled(places.type)}"
    result = column.type if kind == "gather" else VOID
    operands = (places, lanes.on, column) if kind == "gather" else (column, places, lanes.on)
    lanes.builder.declare(name, result, [each.type for each in operands])
    words = tuple((f"align {alignment}",) * (each is places) for each in operands)
    call = Instruction("call", result, operands, callee=Global(PTR, name), attributes=words)
    return lanes.builder.add(call)


def load(lanes: Lanes, type_: Type, address: Address) -> Value:
    pairs = zip(lanes.column_types(type_), _places(lanes, address, type_), strict=True)
    columns = (
        _masked(lanes, poison(wide), place, alignment, "gather")
        if isinstance(place.type, Vector)
        else lanes.builder.load(wide, place, alignment)
        for wide, (place, alignment) in pairs
    )
    return Varying(type_, tuple(columns))


def store(lanes: Lanes, value: Value, address: Address) -> None:
    pairs = zip(lanes.columns(value), _places(lanes, address, value.type), strict=True)
    for column, (place, alignment) in pairs:
        if isinstance(place.type, Vector):
            _masked(lanes, column, place, alignment, "scatter")
        else:
            old = lanes.builder.load(column.type, place, alignment)
            lanes.builder.store(lanes.where_on(column, old), place, alignment)


def block(lanes: Lanes, target: Address, source: Address, length: Value) -> None:
    """Copies an interleaved element at a time. For a fill, the source's pointer is the byte."""
    builder, size = lanes.builder, target.element or source.element
    assert size is not None
    element, longest = Integer(8 * size), length

    def at(address: Address, index: Value) -> Address:
        stride = size * (lanes.width if address.element else 1)
        return replace(address, pointer=_moved(lanes, address.pointer, index, stride))

    if isinstance(length, Varying):
        lengths = lanes.where_on(lanes.column(length))
        name = f"llvm.vector.reduce.umax.{mangled(lengths.type)}"
        longest = builder.call(name, length.type, lengths)
    with builder.repeat(builder.binary("udiv", longest, size)) as index:
        if isinstance(length, Varying):
            done = lanes.splat(builder.binary("mul", index, size))
            lanes = lanes.under(builder.compare("ult", done, lengths))
        if source.pointer.type == I8:
            byte = builder.emit("zext", Vector(lanes.width, element), lanes.column(source.pointer))
            ones = lanes.splat(integer(int.from_bytes(b"\1" * size), element))
            value: Value = Varying(element, (builder.binary("mul", byte, ones),))
        else:
            value = load(lanes, element, at(source, index))
        store(lanes, value, at(target, index))
