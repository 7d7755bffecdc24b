"""One instruction, or one stretch of them, for all lanes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gradalog.emit.batch import memory
from gradalog.emit.batch.lanes import Held, Lanes, Varying
from gradalog.emit.plan import BatchPlan
from gradalog.ir.code import Instruction
from gradalog.ir.types import PTR, VOID, Type, Vector, mangled, scalar_of
from gradalog.ir.values import Global, Literal, Value, elements_of, integer, integer_of, poison

_FAST_MATH = {"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"}

Batched = Callable[[Value], Value]
"""Gives a value of the original function as it is in the batch."""


def copied(instruction: Instruction, get: Batched) -> Instruction:
    """The instruction on other operands. An exception passes it by, as nothing is to clean up."""
    return replace(instruction.mapped(get), name="", labels=())


def by_lane(lanes: Lanes, instructions: Sequence[Instruction], get: Batched) -> list[Value]:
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
        self, lanes: Lanes, plan: BatchPlan, name: str, instruction: Instruction, get: Batched
    ) -> None:
        self.lanes, self.builder, self.plan, self.name = lanes, lanes.builder, plan, name
        self.instruction, self.type, self.get = instruction, instruction.type, get
        self.given = list(map(get, instruction.operands))

    def run(self, method: str) -> Value:
        match method, self.instruction.opcode:
            case "memory", _:
                return self._memory()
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

    def _address(self, index: int) -> memory.Address:
        element = self.plan.interleaved_operand.get((self.name, index))
        return memory.Address(self.given[index], self.instruction.alignment, element)

    def _memory(self) -> Value:
        lanes, interleaved = self.lanes, self.name in self.plan.interleaved
        match self.instruction.opcode:
            case "alloca":
                return memory.local(lanes, self.instruction, interleaved)
            case "getelementptr":
                step = memory.interleaved_step if interleaved else memory.step
                return step(lanes, self.instruction, self.given)
            case "load":
                return memory.load(lanes, self.type, self._address(0))
            case "store":
                memory.store(lanes, self.given[0], self._address(1))
            case _:
                memory.block(lanes, self._address(0), self._address(1), self.given[2])
        return Varying(VOID, ())

    def _intrinsic(self) -> list[Value]:
        lanes, builder, call, columns = self.lanes, self.builder, self.instruction, list[Value]()
        stem, suffix = self.plan.vector_intrinsic[self.name]
        for type_, row in self._rows():
            for index in self.plan.stays_scalar[self.name]:
                row[index] = call.operands[index]
            named = {"result": [type_], "operand": [row[0].type], "both": [type_, row[0].type]}
            callee = ".".join([stem, *map(mangled, named[suffix])])
            builder.declare(callee, type_, [value.type for value in row])
            flags = tuple(flag for flag in call.flags if flag in _FAST_MATH)
            wide = Instruction("call", type_, tuple(row), flags=flags, callee=Global(PTR, callee))
            columns.append(builder.add(wide))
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
        builder.declare(callee, part, [part] * len(self.given), "nounwind memory(none)")
        ordinary = lanes.splat(Literal(self.type, "5.000000e-01"))
        arguments = [lanes.where_on(lanes.column(each), ordinary) for each in self.given]
        result: Value = poison(ordinary.type)
        for start in range(0, width, count):
            chosen = [min(start + index, width) for index in range(count)]
            parts = [lanes.shuffle(each, ordinary, chosen) for each in arguments]
            got = builder.call(callee, part, *parts)
            spread = lanes.shuffle(got, got, [index % count for index in range(width)])
            merged = [i + width * (start <= i < start + count) for i in range(width)]
            result = lanes.shuffle(result, spread, merged)
        return result
