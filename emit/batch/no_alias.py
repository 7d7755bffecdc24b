"""The check, before the lanes start, that none writes what another touches."""

from collections.abc import Sequence
from functools import partial, reduce

from gradalog.emit.batch.functions import Batch
from gradalog.emit.batch.lanes import Lanes, Operand, Varying
from gradalog.ir.code import Instruction
from gradalog.ir.names import Names
from gradalog.ir.types import I64, Integer, Vector
from gradalog.ir.values import Value, integer, integer_of, spell

Range = tuple[Value, Value]
"""The least and the greatest number in each lane, as vectors of i64."""

_NULL_PAGE = 4096
"""A pointer that is only tested may be null in several lanes. Nothing is stored below this."""


class _Ranges:
    """Interval arithmetic, in the forms of rules/batch/intervals.dl."""

    def __init__(self, batch: Batch, lanes: Lanes, arguments: Sequence[Operand]) -> None:
        self.plan, self.lanes, self.builder = batch.plan, lanes, lanes.builder
        self.column_type = Vector(lanes.width, I64)
        self.doubts: list[Value] = []
        """Each has the lanes for which some range does not hold."""
        self._known: dict[str, Range] = {}
        self._values: dict[str, Operand] = {}
        self._instructions: dict[str, Instruction] = {}
        for symbol in self.plan.defined:
            function = batch.module.function(spell(symbol))
            names = Names(function)
            for each in function.instructions():
                self._instructions[names.value(each.value)] = each
                self._values |= {names.value(value): value for value in each.operands}
        for parameter, argument in zip(batch.root.parameters, arguments, strict=True):
            self._values[Names(batch.root).value(parameter.value)] = argument

    def number(self, number: int) -> Value:
        return self.lanes.constant(integer(number))

    def plus(self, column: Value, number: int) -> Value:
        return self.builder.binary("add", column, self.number(number))

    def times(self, column: Value, number: int) -> Value:
        return self.builder.binary("mul", column, self.number(number))

    def less(self, left: Value, right: Value) -> Value:
        return self.builder.compare("slt", left, right)

    def _least(self, left: Value, right: Value) -> Value:
        return self.builder.select(self.less(left, right), left, right)

    def _greatest(self, left: Value, right: Value) -> Value:
        return self.builder.select(self.less(left, right), right, left)

    def hull(self, ranges: Sequence[Range]) -> Range:
        lows, highs = zip(*ranges, strict=True)
        return reduce(self._least, lows), reduce(self._greatest, highs)

    def require_unsigned(self, low: Value) -> None:
        self.doubts.append(self.less(low, self.number(0)))

    def _require_fit(self, name: str, low: Value, high: Value) -> None:
        """So no operation of the function wraps around, and none of the check's does."""
        if isinstance(type_ := self._values[name].type, Integer):
            limit = 1 << min(type_.bits, 32) - 1
            self.doubts.append(self.less(low, self.number(-limit)))
            self.doubts.append(self.less(self.number(limit - 1), high))

    def of(self, name: str) -> Range:
        if name not in self._known:
            self._known[name] = self._work_out(name)
            self._require_fit(name, *self._known[name])
        return self._known[name]

    def _work_out(self, name: str) -> Range:
        binary = self.builder.binary
        given = [self.of(each) for _, each in self.plan.range_input[name]]
        match self.plan.range_form.get(name), given:
            case "given", _:
                column = self._given(self._values[name])
                return column, column
            case "limited", _:
                least, greatest = self.plan.range_limits[name]
                return self.number(least), self.number(greatest)
            case "among", _:
                return self.hull(given)
            case "unsigned", [(low, high)]:
                self.require_unsigned(low)
                return low, high
            case "halved" | "quotient" as form, [(low, high), (constant, _)]:
                self.require_unsigned(low)
                opcode = "lshr" if form == "halved" else "udiv"
                return binary(opcode, low, constant), binary(opcode, high, constant)
            case "sum", [(low, high), (least, most)]:
                return binary("add", low, least), binary("add", high, most)
            case "difference", [(low, high), (least, most)]:
                return binary("sub", low, most), binary("sub", high, least)
            case "complement", [(low, high)]:
                return binary("sub", self.number(-1), high), binary("sub", self.number(-1), low)
            case "shifted", [(low, high), (bits, _)]:
                return binary("shl", low, bits), binary("shl", high, bits)
            case "product", [left, right]:
                corners = [binary("mul", one, other) for one in left for other in right]
                return self.hull([(corner, corner) for corner in corners])
            case "displaced", [base, *indices]:
                return self._displaced(self._instructions[name], base, indices)
            case "counted", [start, bound]:
                return self._counted(name, start, bound)
            case "paced", [start, counter]:
                return self._paced(name, start, counter)
        raise ValueError(f"the range of {name} has no form")

    def _given(self, operand: Operand) -> Value:
        column = self.lanes.column(operand)
        if operand.type == I64:
            return column
        opcode = "sext" if isinstance(operand.type, Integer) else "ptrtoint"
        return self.builder.emit(opcode, self.column_type, column)

    def _displaced(self, address: Instruction, base: Range, ranges: list[Range]) -> Range:
        assert address.element is not None
        indices = address.operands[1:]
        offset, strides = self.builder.layout.displacement(address.element, indices)
        variable = [r for r, i in zip(ranges, indices, strict=True) if integer_of(i) is None]
        low, high = (self.plus(end, offset) for end in base)
        for (least, most), stride in zip(variable, strides, strict=True):
            low = self.builder.binary("add", low, self.times(least, stride))
            high = self.builder.binary("add", high, self.times(most, stride))
        return low, high

    def _counted(self, name: str, start: Range, bound: Range) -> Range:
        step, ahead, beyond, proviso = self.plan.range_counter[name]
        if step > 0:
            low, high = start[0], self._greatest(start[1], self.plus(bound[1], beyond))
            overshoots = self.less(bound[0], self.plus(start[1], ahead * step))
        else:
            low, high = self._least(start[0], self.plus(bound[0], beyond)), start[1]
            overshoots = self.less(self.plus(start[0], ahead * step), bound[1])
        if abs(step) > 1:  # From one known start, it stops a whole number of steps away.
            builder = self.builder
            rest = builder.binary("urem", builder.binary("sub", high, low), self.number(abs(step)))
            rest = builder.select(builder.compare("eq", *start), rest, self.number(0))
            if step > 0:
                high = builder.binary("sub", high, rest)
            else:
                low = builder.binary("add", low, rest)
        tested = self.plus(low, min(ahead * step, 0)), self.plus(high, max(ahead * step, 0))
        self._require_fit(name, *tested)
        if proviso == "short":
            self.doubts.append(overshoots)
        elif proviso == "unsigned":
            self.require_unsigned(self._least(tested[0], bound[0]))
        return low, high

    def _paced(self, name: str, start: Range, counter: Range) -> Range:
        step, other = self.plan.range_pace[name]
        binary, pace = self.builder.binary, abs(self.plan.range_counter[other][0])
        steps = binary("udiv", binary("sub", counter[1], counter[0]), self.number(pace))
        self.doubts.append(self.less(self.number(1 << 31), steps))
        moved = self.times(steps, step)
        if step > 0:
            return start[0], binary("add", start[1], moved)
        return binary("add", start[0], moved), start[1]

    def extent(self, area: str, *effects: str) -> Range:
        """The first byte that accesses to the area may touch, and the one after the last."""
        extents = []
        for effect, instruction, address, size in self.plan.checked_access[area]:
            if effects and effect not in effects:
                continue
            low, high = self.of(address)
            if length := self.plan.block_size.get(instruction):
                self.require_unsigned(self.of(length)[0])
                high = self.builder.binary("add", high, self.of(length)[1])
            extents.append((low, self.plus(high, size)))
        return self.hull(extents)


def may_overlap(batch: Batch, lanes: Lanes, arguments: Sequence[Operand]) -> Value:
    """Whether the lanes must run one after another."""
    builder, ranges = lanes.builder, _Ranges(batch, lanes, arguments)
    both, either = partial(builder.binary, "and"), partial(builder.binary, "or")
    pairs = batch.plan.checked_apart
    written = {area: ranges.extent(area, "modifies") for area in dict(pairs)}
    touched = {area: ranges.extent(area) for area in dict.fromkeys(other for _, other in pairs)}
    found = builder.variable(lanes.mask_type, "overlap")
    builder.store(reduce(either, ranges.doubts, lanes.none), found)

    def compare(lane: Value) -> None:
        clashes = []
        for area, other in pairs:
            low, high = (lanes.splat(lanes.lane(Varying(I64, (c,)), lane)) for c in written[area])
            start, end = touched[other]
            meets = both(ranges.less(low, end), ranges.less(start, high))
            clashes.append(both(meets, ranges.less(ranges.number(_NULL_PAGE), high)))
        others = lanes.negated(lanes.only(lane))
        so_far = builder.load(lanes.mask_type, found)
        builder.store(either(so_far, both(others, reduce(either, clashes))), found)

    lanes.visit(None, compare)
    doubtful = builder.load(lanes.mask_type, found)
    return lanes.any(builder.emit("freeze", lanes.mask_type, doubtful))
