"""One instruction, or one stretch of them, for all lanes."""

from collections.abc import Sequence
from dataclasses import replace

from gradalog.emit.batch.lanes import Lanes, Mask, Operand, Varying, scalars
from gradalog.emit.batch.memory import Address, Memory
from gradalog.emit.plan import BatchPlan
from gradalog.ir.code import Instruction
from gradalog.ir.types import I8, PTR, VOID, Type, Vector, mangled
from gradalog.ir.values import (
    Global,
    Literal,
    Local,
    Value,
    elements_of,
    integer,
    integer_of,
    poison,
)

_FAST_MATH = {"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"}


def inputs(instruction: Instruction) -> list[Value]:
    """Its operands, and then what it calls."""
    return [*instruction.operands, *([instruction.callee] if instruction.callee else [])]


def copied(instruction: Instruction, values: Sequence[Value]) -> Instruction:
    """The instruction on other `inputs`. An exception passes it by, as nothing is to clean up."""
    count = len(instruction.operands)
    callee = values[count] if instruction.callee else None
    return replace(instruction, name="", operands=tuple(values[:count]), callee=callee, labels=())


class Operations:
    """Each method takes an instruction, its name in the relations, and its `inputs` as they are
    in the batch."""

    def __init__(self, lanes: Lanes, plan: BatchPlan, mask: Mask) -> None:
        self.lanes, self.plan, self.mask = lanes, plan, mask
        self.builder, self.layout = lanes.builder, lanes.layout

    def by_lane(self, _: str, instruction: Instruction, given: list[Operand]) -> Varying:
        def once(values: list[Value]) -> list[Value]:
            return [self.builder.add(copied(instruction, values))]

        return self.lanes.each(self.mask, given, [instruction.type], once)[0]

    def stretch(
        self, instructions: Sequence[Instruction], given: dict[Value, Operand]
    ) -> list[Varying]:
        """All of them for one lane, then all for the next. `given` has their outside inputs."""

        def once(values: list[Value]) -> list[Value]:
            known = dict(zip(given, values, strict=True))
            results: list[Value] = []
            for each in instructions:
                results.append(self.builder.add(copied(each, [known[v] for v in inputs(each)])))
                known[each.value] = results[-1]
            return results

        types = [each.type for each in instructions]
        return self.lanes.each(self.mask, list(given.values()), types, once)

    def vector(self, name: str, instruction: Instruction, given: list[Operand]) -> Varying:
        type_ = instruction.type
        match instruction.opcode:
            case "extractvalue" | "insertvalue" | "extractelement" | "insertelement":
                return Varying(type_, self._member(instruction, given))
            case "shufflevector":
                return Varying(type_, self._shuffled(instruction, given))
            case "bitcast" if len(self.lanes.column_types(type_)) != len(
                self.lanes.column_types(given[0].type)
            ):
                return self.by_lane(name, instruction, given)
        columns = (
            self.builder.emit(instruction.opcode, wide, *row, flags=instruction.flags)
            for wide, row in self._rows(type_, given)
        )
        return Varying(type_, tuple(columns))

    def guarded(self, name: str, division: Instruction, given: list[Operand]) -> Varying:
        if self.mask is None:
            return self.vector(name, division, given)
        one = self.lanes.constant(integer(1, scalars(division.type, self.layout)[0][1]))
        divisors = [self.builder.select(self.mask, c, one) for c in self.lanes.columns(given[1])]
        return self.vector(name, division, [given[0], Varying(division.type, tuple(divisors))])

    def _rows(self, result: Type, given: Sequence[Operand]) -> list[tuple[Type, list[Value]]]:
        """Each column of the result, with the operands' columns. A single one serves all."""
        columns = [self.lanes.columns(operand) for operand in given]
        return [
            (type_, [each[index if len(each) > 1 else 0] for each in columns])
            for index, type_ in enumerate(self.lanes.column_types(result))
        ]

    def _member(self, instruction: Instruction, given: list[Operand]) -> tuple[Value, ...]:
        """Preparation leaves no element with an index that is chosen at run time."""
        path = instruction.indices or (integer_of(instruction.operands[-1]),)
        inside = [own[: len(path)] == path for own, _ in scalars(given[0].type, self.layout)]
        if not (any(inside) or instruction.indices):
            return tuple(map(poison, self.lanes.column_types(instruction.type)))
        pairs = zip(inside, self.lanes.columns(given[0]), strict=True)
        if instruction.opcode.startswith("extract"):
            return tuple(column for chosen, column in pairs if chosen)
        new = iter(self.lanes.columns(given[1]))
        return tuple(next(new) if chosen else column for chosen, column in pairs)

    def _shuffled(self, shuffle: Instruction, given: list[Operand]) -> tuple[Value, ...]:
        columns = self.lanes.columns(given[0]) + self.lanes.columns(given[1])
        indices = map(integer_of, elements_of(shuffle.operands[2]) or ())
        return tuple(poison(columns[0].type) if i is None else columns[i] for i in indices)

    def memory(self, name: str, instruction: Instruction, given: list[Operand]) -> Operand:
        memory, interleaved = Memory(self.lanes, self.mask), name in self.plan.interleaved

        def address(index: int) -> Address:
            element = self.plan.interleaved_operand.get((name, index))
            return Address(given[index], instruction.alignment, element)

        match instruction.opcode:
            case "alloca":
                return memory.local(instruction, interleaved)
            case "getelementptr":
                return (memory.interleaved_step if interleaved else memory.step)(instruction, given)
            case "load":
                return memory.load(instruction.type, address(0))
            case "store":
                memory.store(given[0], address(1))
            case _:
                memory.block(address(0), given[1] if given[1].type == I8 else address(1), given[2])
        return Varying(VOID, ())

    def intrinsic(self, name: str, call: Instruction, given: list[Operand]) -> Varying:
        stem, suffix = self.plan.vector_intrinsic[name]
        columns = []
        for type_, row in self._rows(call.type, given[:-1]):
            for index in self.plan.stays_scalar[name]:
                row[index] = call.operands[index]
            named = {"result": [type_], "operand": [row[0].type], "both": [type_, row[0].type]}
            callee = ".".join([stem, *map(mangled, named[suffix])])
            self.builder.declare(callee, type_, [value.type for value in row])
            flags = tuple(flag for flag in call.flags if flag in _FAST_MATH)
            wide = Instruction("call", type_, tuple(row), flags=flags, callee=Global(PTR, callee))
            columns.append(self.builder.add(wide))
        if name in self.plan.redone_if_nan:
            self._redo(name, call, given, columns[0])
        return Varying(call.type, tuple(columns))

    def _redo(self, name: str, call: Instruction, given: list[Operand], result: Local) -> None:
        lanes = self.lanes
        is_nan = self.builder.compare("uno", result, result)
        failed = lanes.within(self.mask, self.builder.emit("freeze", is_nan.type, is_nan))
        with self.builder.when(lanes.any(failed)):
            Operations(lanes, self.plan, failed).by_lane(name, call, given)

    def variant(self, name: str, call: Instruction, given: list[Operand]) -> Varying:
        """Calls by the vector function ABI. A lane that is off gets an ordinary argument."""
        symbol, letter, count = self.plan.vector_variant[name]
        builder, lanes, width = self.builder, self.lanes, self.lanes.width
        callee = f"_ZGV{letter}N{count}{'v' * len(call.operands)}_{symbol}"
        part = Vector(count, call.type)
        builder.declare(callee, part, [part] * len(call.operands), "nounwind memory(none)")
        ordinary = lanes.constant(Literal(call.type, "5.000000e-01"))
        arguments = [
            builder.select(self.mask or lanes.all, lanes.column(operand), ordinary)
            for operand in given[:-1]
        ]
        result: Value = poison(ordinary.type)
        for start in range(0, width, count):
            chosen = [min(start + index, width) for index in range(count)]
            parts = [lanes.shuffle(each, ordinary, chosen) for each in arguments]
            got = builder.call(callee, part, *parts)
            spread = lanes.shuffle(got, got, [index % count for index in range(width)])
            merged = [i + width * (start <= i < start + count) for i in range(width)]
            result = lanes.shuffle(result, spread, merged)
        return Varying(call.type, (result,))
