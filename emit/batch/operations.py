"""One instruction, or one stretch of them, for all lanes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import gcd

from gradalog.emit import runtime
from gradalog.emit.batch.lanes import Held, Lanes, Varying, is_packed, numbers
from gradalog.emit.loops import ValueOf
from gradalog.emit.plan import BatchPlan
from gradalog.ir.code import Instruction
from gradalog.ir.layout import round_up
from gradalog.ir.types import (
    I1,
    I8,
    I64,
    PTR,
    VOID,
    Array,
    Integer,
    Type,
    Vector,
    mangled,
    scalar_of,
)
from gradalog.ir.values import Global, Literal, Value, elements_of, integer, integer_of, poison

_VECTOR_ALIGNMENT, _TOO_LARGE = 32, 1 << 56
_MOST_SCALAR_ACCESSES = 16
_FAST_MATH = {"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"}


@dataclass(frozen=True)
class _Address:
    pointer: Value
    alignment: int
    element: int | None
    """The size of an element, if the pointer leads into interleaved memory."""


@dataclass(frozen=True)
class _Shifted(Varying):
    """Pointers that the same GEPs make from each lane's `base`."""

    base: Value
    steps: tuple[Instruction, ...]


def _step(lanes: Lanes, address: Instruction, given: Sequence[Value]) -> Value:
    """The GEP on these operands."""
    operands = tuple(lanes.column(x) if isinstance(x, Varying) else x for x in given)
    address = replace(address, name="", operands=operands)
    if not any(isinstance(each, Varying) for each in given):
        return lanes.builder.add(address)
    column = lanes.builder.add(replace(address, type=Vector(lanes.width, address.type)))
    pointer, *indices = given
    if any(isinstance(each, Varying) for each in indices):
        return Varying(address.type, (column,))
    if isinstance(pointer, _Shifted):
        return _Shifted(address.type, (column,), pointer.base, (*pointer.steps, address))
    return _Shifted(address.type, (column,), operands[0], (address,))


def _scalar_addresses(lanes: Lanes, address: _Address, type_: Type) -> list[Value]:
    """Each lane's, if all are on and go equally far from their bases. A gather would work the
    addresses out as a vector, and then take them apart."""
    builder, pointer = lanes.builder, address.pointer
    if not isinstance(pointer, _Shifted) or address.element or not is_packed(type_):
        return []
    if lanes.on != lanes.all or lanes.width > _MOST_SCALAR_ACCESSES:
        return []
    places = [builder.extract(pointer.base, lane) for lane in range(lanes.width)]
    for step in pointer.steps:
        places = [builder.add(replace(step, operands=(x, *step.operands[1:]))) for x in places]
    return places


def _moved(lanes: Lanes, pointer: Value, index: Value, stride: int) -> Value:
    address = Instruction("getelementptr", pointer.type, element=Array(stride, I8))
    return _step(lanes, address, [pointer, index])


def spread(lanes: Lanes, pointer: Value, distance: int) -> Value:
    """Each lane's pointer is `distance` bytes further on than that of the lane before."""
    return _moved(lanes, pointer, Varying(I64, (numbers(range(lanes.width)),)), distance)


def _places(lanes: Lanes, address: _Address, type_: Type) -> Iterator[tuple[Value, int]]:
    """Each scalar has the address of its column or a column of addresses, and an alignment."""
    for leaf in lanes.layout.leaves(type_):
        stride = lanes.width if address.element else 1
        pointer = _moved(lanes, address.pointer, integer(leaf.offset), stride)
        if address.element is None:
            yield lanes.column(pointer), gcd(address.alignment, leaf.offset)
            continue
        size = lanes.layout.size(leaf.type)
        alignment = gcd(address.alignment, leaf.offset, size)
        if isinstance(pointer, Varying) or not is_packed(leaf.type):
            yield lanes.column(spread(lanes, pointer, size)), alignment
        else:
            yield pointer, alignment


def _masked(lanes: Lanes, column: Value, places: Value, alignment: int, kind: str) -> Value:
    """A "scatter" of the column, or a "gather" that leaves it in the lanes that are off."""
    name = f"llvm.masked.{kind}.{mangled(column.type)}.{mangled(places.type)}"
    result = column.type if kind == "gather" else VOID
    operands = (places, lanes.on, column) if kind == "gather" else (column, places, lanes.on)
    lanes.builder.declare(name, result, [each.type for each in operands])
    words = tuple((f"align {alignment}",) * (each is places) for each in operands)
    call = Instruction("call", result, operands, callee=Global(PTR, name), attributes=words)
    return lanes.builder.add(call)


def _load(lanes: Lanes, type_: Type, address: _Address) -> Value:
    if type_ == I1:
        bytes_ = lanes.column(_load(lanes, I8, address))
        return Varying(I1, (lanes.builder.emit("trunc", lanes.all.type, bytes_),))
    if places := _scalar_addresses(lanes, address, type_):
        column: Value = poison(Vector(lanes.width, type_))
        for lane, place in enumerate(places):
            column = lanes.builder.insert(
                column, lanes.builder.load(type_, place, address.alignment), lane
            )
        return Varying(type_, (column,))
    pairs = zip(lanes.column_types(type_), _places(lanes, address, type_), strict=True)
    columns = (
        _masked(lanes, poison(wide), place, alignment, "gather")
        if isinstance(place.type, Vector)
        else lanes.builder.load(wide, place, alignment)
        for wide, (place, alignment) in pairs
    )
    return Varying(type_, tuple(columns))


def _store(lanes: Lanes, value: Value, address: _Address) -> None:
    if value.type == I1:
        bytes_ = lanes.builder.emit("zext", Vector(lanes.width, I8), lanes.column(value))
        value = Varying(I8, (bytes_,))
    if places := _scalar_addresses(lanes, address, value.type):
        column = lanes.column(value)
        for lane, place in enumerate(places):
            lanes.builder.store(lanes.builder.extract(column, lane), place, address.alignment)
        return
    pairs = zip(lanes.columns(value), _places(lanes, address, value.type), strict=True)
    for column, (place, alignment) in pairs:
        if isinstance(place.type, Vector):
            _masked(lanes, column, place, alignment, "scatter")
        else:
            old = lanes.builder.load(column.type, place, alignment)
            lanes.builder.store(lanes.where_on(column, old), place, alignment)


def _block(lanes: Lanes, target: _Address, source: _Address, length: Value) -> None:
    """Copies an interleaved element at a time. For a fill, the source's pointer is the byte."""
    builder, size = lanes.builder, target.element or source.element
    assert size is not None
    element, longest = Integer(8 * size), lanes.largest(length)

    def at(address: _Address, index: Value) -> _Address:
        stride = size * (lanes.width if address.element else 1)
        return replace(address, pointer=_moved(lanes, address.pointer, index, stride))

    lengths = lanes.where_on(lanes.column(length))
    with builder.repeat(builder.binary("udiv", longest, size)) as index:
        if isinstance(length, Varying):
            done = lanes.splat(builder.binary("mul", index, size))
            lanes = lanes.under(builder.compare("ult", done, lengths))
        if source.pointer.type == I8:
            byte = builder.emit("zext", Vector(lanes.width, element), lanes.column(source.pointer))
            ones = lanes.splat(integer(int.from_bytes(b"\1" * size), element))
            value: Value = Varying(element, (builder.binary("mul", byte, ones),))
        else:
            value = _load(lanes, element, at(source, index))
        _store(lanes, value, at(target, index))


def copied(instruction: Instruction, get: ValueOf) -> Instruction:
    """The instruction on other operands. An exception passes it by, as nothing is to clean up."""
    return replace(instruction.mapped(get), name="", labels=())


def by_lane(lanes: Lanes, instructions: Sequence[Instruction], get: ValueOf) -> list[Value]:
    """All of them for one lane, then all for the next. Gives their results."""
    results = [Held(lanes, each.type, varying=True) for each in instructions]
    own = {each.value for each in instructions}
    used = (value for each in instructions for value in (*each.operands, each.callee))
    inputs = [value for value in dict.fromkeys(used) if value and value not in own]
    for result in results:
        result.forget()

    def once(index: Value, values: list[Value]) -> None:
        known, lane = dict(zip(inputs, values, strict=True)), lanes.only(index)
        for each, result in zip(instructions, results, strict=True):
            known[each.value] = lanes.builder.add(copied(each, known.__getitem__))
            result.set(known[each.value], lane)

    lanes.visit([*map(get, inputs)], once)
    return [result.get() for result in results]


class Operation:
    """One instruction, by its name in the relations. `run` follows its `lane_method`."""

    def __init__(
        self,
        lanes: Lanes,
        plan: BatchPlan,
        name: str,
        instruction: Instruction,
        get: ValueOf,
        tape: Value,
    ) -> None:
        self.tape = tape
        """The function's own, if it has one."""
        self.lanes, self.builder, self.plan, self.name = lanes, lanes.builder, plan, name
        self.instruction, self.type, self.get = instruction, instruction.type, get
        self.given = list(map(get, instruction.operands))

    def run(self, method: str) -> Value:
        columns: list[Value] = []
        match method, self.instruction.opcode:
            case "memory", _ if self.name in self.plan.common_block:
                return self._common_block()
            case "memory", "alloca":
                return self._local()
            case "memory", "getelementptr" if self.name in self.plan.interleaved:
                return self._interleaved_step()
            case "memory", "getelementptr":
                return _step(self.lanes, self.instruction, self.given)
            case "memory", "ptrtoint":
                return self._scaled_address()
            case "memory", "load":
                return _load(self.lanes, self.type, self._address(0))
            case "memory", "store":
                _store(self.lanes, self.given[0], self._address(1))
            case "memory", _:
                _block(self.lanes, self._address(0), self._address(1), self.given[2])
            case "intrinsic", _:
                columns = self._intrinsic()
            case "variant", _:
                columns = [self._variant()]
            case _, "extractvalue" | "insertvalue" | "extractelement" | "insertelement":
                columns = self._member()
            case _, "shufflevector":
                columns = self._shuffled()
            case _:
                columns = self._elementwise(is_guarded=method == "guarded")
        return Varying(self.type, tuple(columns))

    def _rows(self) -> list[tuple[Type, list[Value]]]:
        """Each column of the result, with the operands' columns. A single one serves all."""
        columns = list(map(self.lanes.columns, self.given))
        return [
            (type_, [each[index if len(each) > 1 else 0] for each in columns])
            for index, type_ in enumerate(self.lanes.column_types(self.type))
        ]

    def _elementwise(self, is_guarded: bool) -> list[Value]:
        lanes, own, columns = self.lanes, self.instruction, list[Value]()
        for type_, row in self._rows():
            if is_guarded:
                row[1] = lanes.where_on(row[1], lanes.splat(integer(1, scalar_of(type_))))
            columns.append(self.builder.emit(own.opcode, type_, *row, flags=own.flags))
        return columns

    def _member(self) -> list[Value]:
        """Preparation leaves no element with an index that is chosen at run time."""
        lanes, instruction, whole = self.lanes, self.instruction, self.given[0]
        path = instruction.indices or (integer_of(instruction.operands[-1]),)
        inside = [own[: len(path)] == path for own, _ in lanes.scalars(whole.type)]
        if not (any(inside) or instruction.indices):
            return list(map(poison, lanes.column_types(self.type)))
        pairs = zip(inside, lanes.columns(whole), strict=True)
        if instruction.opcode.startswith("extract"):
            return [column for chosen, column in pairs if chosen]
        new = iter(lanes.columns(self.given[1]))
        return [next(new) if chosen else column for chosen, column in pairs]

    def _shuffled(self) -> list[Value]:
        first, second, chosen = self.given
        columns = self.lanes.columns(first) + self.lanes.columns(second)
        indices = map(integer_of, elements_of(chosen) or ())
        return [poison(columns[0].type) if i is None else columns[i] for i in indices]

    def _address(self, index: int) -> _Address:
        element = self.plan.interleaved_operand.get((self.name, index))
        return _Address(self.given[index], self.instruction.alignment, element)

    def _local(self) -> Value:
        lanes, alloca = self.lanes, self.instruction
        assert alloca.element is not None
        size = round_up(max(lanes.layout.size(alloca.element), 1), alloca.alignment)
        alignment = max(alloca.alignment, _VECTOR_ALIGNMENT)
        base = self.builder.variable(Array(lanes.width * size, I8), "lanes", alignment)
        return base if self.name in self.plan.interleaved else spread(lanes, base, size)

    def _common_block(self) -> Value:
        """As large in each lane as any lane asks for."""
        lanes, builder = self.lanes, self.builder
        element = self.instruction.element if self.instruction.opcode == "alloca" else None
        size: Value = integer(lanes.layout.size(element or I8))
        for index in self.plan.common_factor[self.name]:
            factor = builder.convert(lanes.largest(self.given[index]), I64, signed=False)
            size = builder.binary("mul", size, factor)
        size = builder.call("llvm.umin.i64", I64, size, integer(_TOO_LARGE))
        alignment = max(self.instruction.alignment, _VECTOR_ALIGNMENT)
        each = builder.binary("and", builder.binary("add", size, alignment - 1), -alignment)
        size = builder.binary(
            "mul", size if self.name in self.plan.interleaved else each, lanes.width
        )
        tape = self.given[0] if self.plan.common_block[self.name] == "tape" else self.tape
        block = runtime.allocate(builder, lanes.largest(tape), size, integer(alignment))
        if self.name in self.plan.common_zeros:
            builder.fill_zero(block, size)
        if self.name in self.plan.interleaved:
            return block
        offsets = builder.binary("mul", numbers(range(lanes.width)), lanes.splat(each))
        return _moved(lanes, block, Varying(I64, (offsets,)), 1)

    def _scaled_address(self) -> Value:
        lanes, builder, (pointer,) = self.lanes, self.builder, self.given
        if not isinstance(pointer, Varying):
            return builder.binary("udiv", builder.emit("ptrtoint", I64, pointer), lanes.width)
        column = builder.emit("ptrtoint", Vector(lanes.width, I64), lanes.column(pointer))
        return Varying(I64, (builder.binary("udiv", column, lanes.splat(integer(lanes.width))),))

    def _interleaved_step(self) -> Value:
        lanes, (pointer, *indices) = self.lanes, self.given
        assert self.instruction.element is not None
        offset, strides = lanes.layout.displacement(self.instruction.element, indices)
        variable = [index for index in indices if integer_of(index) is None]
        for index, stride in zip([*variable, integer(offset)], [*strides, 1], strict=True):
            pointer = _moved(lanes, pointer, index, stride * lanes.width)
        return pointer

    def _intrinsic(self) -> list[Value]:
        lanes, builder, call, columns = self.lanes, self.builder, self.instruction, list[Value]()
        stem, suffix = self.plan.vector_intrinsic[self.name]
        for type_, row in self._rows():
            for index in self.plan.stays_scalar[self.name]:
                row[index] = call.operands[index]
            named = {"result": [type_], "operand": [row[0].type], "both": [type_, row[0].type]}
            callee = ".".join([stem, *map(mangled, named[suffix])])
            flags = tuple(flag for flag in call.flags if flag in _FAST_MATH)
            columns.append(builder.call(callee, type_, *row, flags=flags))
        if self.name in self.plan.redone_if_nan:
            is_nan = builder.compare("uno", columns[0], columns[0])
            failed = lanes.where_on(builder.emit("freeze", is_nan.type, is_nan))
            with builder.when(lanes.any(failed)):
                by_lane(lanes.under(failed), [call], self.get)
        return columns

    def _variant(self) -> Value:
        """Calls by the vector function ABI. A lane that is off gets an ordinary argument."""
        symbol, letter, count = self.plan.vector_variant[self.name]
        builder, lanes, width = self.builder, self.lanes, self.lanes.width
        callee = f"_ZGV{letter}N{count}{'v' * len(self.given)}_{symbol}"
        part = Vector(count, self.type)
        ordinary = lanes.splat(Literal(self.type, "5.000000e-01"))
        arguments = [lanes.where_on(lanes.column(each), ordinary) for each in self.given]
        result: Value = poison(ordinary.type)
        for start in range(0, width, count):
            chosen = [min(start + index, width) for index in range(count)]
            parts = [lanes.shuffle(each, ordinary, chosen) for each in arguments]
            got = builder.call(callee, part, *parts, traits="nounwind memory(none)")
            repeated = lanes.shuffle(got, got, [index % count for index in range(width)])
            merged = [i + width * (start <= i < start + count) for i in range(width)]
            result = lanes.shuffle(result, repeated, merged)
        return result
