"""Works out which bytes a call uses behind a pointer, from the formulas of its summary."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from gradalog.emit.loops import access_size
from gradalog.emit.plan import ArrayRow, LoopPlan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.formula import Call, Formula, Number, Operation, Variable, parse_formula
from gradalog.ir.types import I1, I64, PTR, Integer
from gradalog.ir.values import NULL, Value, integer, integer_of, symbol

_OPCODES = {"+": "add", "-": "sub", "*": "mul", "/": "sdiv"}
_PREDICATES = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}
_LOWER_CASE = 32


class Extent(NamedTuple):
    """One or more runs of bytes, with gaps between them."""

    lines: Value
    stride: Value
    length: Value

    @property
    def is_one_run(self) -> bool:
        return integer_of(self.lines) == 1

    def span(self, builder: Builder) -> Value:
        """The bytes from the first to the last."""
        if self.is_one_run:
            return self.length
        last = builder.binary("mul", builder.binary("sub", self.lines, 1), self.stride)
        return builder.binary("add", last, self.length)

    def size(self, builder: Builder) -> Value:
        """The bytes without the gaps."""
        return builder.binary("mul", self.lines, self.length)

    @contextmanager
    def each_line(self, builder: Builder) -> Iterator[tuple[Value, Value]]:
        """What is written inside runs for each run, with its offset with and without the gaps."""
        if self.is_one_run:
            yield integer(0), integer(0)
            return
        with builder.repeat(self.lines) as line:
            yield builder.binary("mul", line, self.stride), builder.binary("mul", line, self.length)

    @contextmanager
    def each_element(self, builder: Builder, size: int) -> Iterator[Value]:
        """The same for each element, with its offset."""
        count = builder.binary("udiv", self.length, size)
        with self.each_line(builder) as (start, _), builder.repeat(count) as index:
            yield builder.binary("add", start, builder.binary("mul", index, size))


@contextmanager
def where_shared(
    builder: Builder, start: Value, extent: Extent, other_start: Value, other: Extent
) -> Iterator[Value]:
    """What is written inside runs for each run of the first array, and is told whether that shares
    a byte with the second."""
    least, most = (partial(builder.call, f"llvm.{name}.i64", I64) for name in ("smin", "smax"))
    add, subtract = partial(builder.binary, "add"), partial(builder.binary, "sub")
    distance = subtract(builder.reinterpret(start, I64), builder.reinterpret(other_start, I64))
    with extent.each_line(builder) as (offset, _):
        first = add(distance, offset)
        end = add(first, extent.length)
        # Only the last run that starts before this one ends can reach furthest into it.
        line = builder.binary("sdiv", subtract(end, 1), most(other.stride, integer(1)))
        line = most(least(line, subtract(other.lines, 1)), integer(0))
        near = builder.binary("mul", line, other.stride)
        yield builder.compare("slt", most(first, near), least(end, add(near, other.length)))


def arrays_of(plan: LoopPlan, call: Instruction) -> dict[int, ArrayRow]:
    return {row.operand: row for row in plan.operand_extent[symbol(call.callee_name or "")]}


def integer_formula(builder: Builder, formula: Formula, argument: Callable[[int], Value]) -> Value:
    match formula:
        case Number(number):
            return integer(int(number))
        case Variable(_, index):
            return argument(index)
    values = [integer_formula(builder, each, argument) for each in formula.operands]
    match formula:
        case Call("letter"):
            return builder.binary("or", values[0], _LOWER_CASE)
        case Call("abs"):
            return builder.call("llvm.abs.i64", I64, *values, integer(0, I1))
        case Call(name):
            return builder.call(f"llvm.s{name}.i64", I64, *values)
        case Operation("negate"):
            return builder.binary("sub", integer(0), values[0])
        case Operation(operator) if operator in _PREDICATES:
            holds = builder.compare(_PREDICATES[operator], values[0], values[1])
            return builder.select(holds, values[2], values[3])
    return builder.binary(_OPCODES[formula.operator], values[0], values[1])


class Extents:
    """Of one call. The integers behind its pointers must be as they are before it."""

    def __init__(
        self, builder: Builder, plan: LoopPlan, call: Instruction, operands: Sequence[Value] = ()
    ) -> None:
        self.builder, self.operands = builder, operands or call.operands
        self.arrays = arrays_of(plan, call)
        self.unsigned = {i for i, each in enumerate(call.attributes) if "zeroext" in each}

    def _argument(self, index: int) -> Value:
        builder, value = self.builder, self.operands[index]
        if value.type == PTR:
            value = builder.load(Integer(8 * self.arrays[index].size), value, 1)
        return builder.convert(value, I64, signed=value.type != I1 and index not in self.unsigned)

    def __getitem__(self, index: int) -> Extent:
        """Runs that touch or overlap become one. A null pointer has no bytes."""
        builder, row = self.builder, self.arrays[index]
        lines, stride, length = (
            integer_formula(builder, parse_formula(text), self._argument) for text in row[-3:]
        )
        is_empty = builder.compare("eq", self.operands[index], NULL)
        if row.kind != "byte":  # whose counts have no sign
            is_empty = builder.binary("or", is_empty, builder.compare("slt", length, 1))
        length = builder.binary("mul", length, row.size)
        if integer_of(lines) == 1:
            return Extent(lines, integer(0), builder.select(is_empty, integer(0), length))
        is_empty = builder.binary("or", is_empty, builder.compare("slt", lines, 1))
        stride = builder.call("llvm.abs.i64", I64, stride, integer(0, I1))
        stride = builder.binary("mul", stride, row.size)
        span = Extent(lines, stride, length).span(builder)
        is_dense = builder.binary("or", is_empty, builder.compare("ule", stride, length))
        length = builder.select(is_empty, integer(0), builder.select(is_dense, span, length))
        return Extent(builder.select(is_dense, integer(1), lines), stride, length)


def extent_behind(builder: Builder, plan: LoopPlan, access: Instruction, index: int) -> Extent:
    """What a load, a store or a call uses through this operand."""
    if access.callee is None:
        return Extent(integer(1), integer(0), access_size(builder, access))
    return Extents(builder, plan, access)[index]


def written_operands(plan: LoopPlan, write: Instruction) -> list[int]:
    """Of a store or a call."""
    if write.opcode == "store":
        return [1]
    return [index for index, row in arrays_of(plan, write).items() if row.use != "reads"]
