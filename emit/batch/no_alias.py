"""Checks, as a batch starts, that no lane writes what another touches."""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

from gradalog.emit.batch.control import Batch
from gradalog.emit.batch.lanes import Lanes, Varying
from gradalog.ir.code import Instruction
from gradalog.ir.names import Names
from gradalog.ir.types import I64, Integer, Vector, mangled
from gradalog.ir.values import Value, integer, integer_of, spell

_NULL_PAGE = 4096
"""A pointer that is only tested may be null in several lanes. Nothing is stored below this."""
Column = Value | int
"""A vector of i64, or one number for all lanes."""


class _Range(NamedTuple):
    """The least and the greatest number in each lane."""

    low: Value
    high: Value


class _Ranges:
    """Interval arithmetic, in the forms of rules/batch/intervals.dl."""

    def __init__(self, batch: Batch, lanes: Lanes, arguments: Sequence[Value]) -> None:
        self.plan, self.lanes, self.builder = batch.plan, lanes, lanes.builder
        self.column_type = Vector(lanes.width, I64)
        self.doubts: list[Value] = []
        """Each has the lanes for which some range does not hold."""
        self._known: dict[str, _Range] = {}
        self._values: dict[str, Value] = {}
        self._instructions: dict[str, Instruction] = {}
        for function in (batch.module.function(spell(symbol)) for symbol in self.plan.defined):
            names = Names(function)
            for each in function.instructions():
                self._instructions[names.value(each.value)] = each
                self._values |= {names.value(value): value for value in each.operands}
        for parameter, argument in zip(batch.root.parameters, arguments, strict=True):
            self._values[Names(batch.root).value(parameter.value)] = argument

    def _column(self, value: Column) -> Value:
        return self.lanes.splat(integer(value)) if isinstance(value, int) else value

    def _apply(self, opcode: str, left: Column, right: Column) -> Value:
        return self.builder.binary(opcode, self._column(left), self._column(right))

    def _on_ends(self, opcode: str, left: Sequence[Column], right: Sequence[Column]) -> _Range:
        return _Range(*map(partial(self._apply, opcode), left, right))

    def _scaled(self, ends: Sequence[Column], factor: int) -> _Range:
        return self._on_ends("mul", ends if factor > 0 else ends[::-1], (factor, factor))

    def _extreme(self, which: str, columns: Iterable[Value]) -> Value:
        name = f"llvm.{which}.{mangled(self.column_type)}"
        return reduce(partial(self.builder.call, name, self.column_type), columns)

    def _hull(self, ranges: Sequence[_Range]) -> _Range:
        lows, highs = zip(*ranges, strict=True)
        return _Range(self._extreme("smin", lows), self._extreme("smax", highs))

    def _require_order(self, lower: Column, higher: Column) -> None:
        self.doubts.append(self.builder.compare("sgt", self._column(lower), self._column(higher)))

    def _require_fit(self, name: str, ends: _Range) -> None:
        """So no operation of the function wraps around, and none of the check's does."""
        if isinstance(type_ := self._values[name].type, Integer):
            limit = 1 << min(type_.bits, 32) - 1
            self._require_order(-limit, ends.low)
            self._require_order(ends.high, limit - 1)

    def _of(self, name: str) -> _Range:
        if name not in self._known:
            self._known[name] = self._work_out(name)
            self._require_fit(name, self._known[name])
        return self._known[name]

    def _work_out(self, name: str) -> _Range:
        form = self.plan.range_form[name]
        given = [self._of(each) for _, each in self.plan.range_input[name]]
        if form in ("zext", "lshr", "udiv"):
            self._require_order(0, given[0].low)
        match form:
            case "given":
                return _Range(*[self._given(self._values[name])] * 2)
            case "limited":
                return _Range(*map(self._column, self.plan.range_limits[name]))
            case "among" | "zext":
                return self._hull(given)
            case "sub":
                return self._on_ends(form, given[0], given[1][::-1])
            case "xor":
                return self._on_ends(form, given[0][::-1], given[1])
            case "mul":
                corners = [self._apply(form, *pair) for pair in product(*given)]
                return self._hull([_Range(corner, corner) for corner in corners])
            case "getelementptr":
                return self._displaced(self._instructions[name], *given)
            case "counted":
                return self._counted(name, *given)
            case "paced":
                return self._paced(name, *given)
        return self._on_ends(form, *given)

    def _given(self, value: Value) -> Value:
        if isinstance(value.type, Integer):
            return self.builder.convert(self.lanes.column(value), self.column_type)
        return self.builder.emit("ptrtoint", self.column_type, self.lanes.column(value))

    def _displaced(self, address: Instruction, base: _Range, *ranges: _Range) -> _Range:
        assert address.element is not None
        indices = address.operands[1:]
        offset, strides = self.builder.layout.displacement(address.element, indices)
        variable = [r for r, i in zip(ranges, indices, strict=True) if integer_of(i) is None]
        terms = [*map(self._scaled, variable, strides), (offset, offset)]
        return reduce(partial(self._on_ends, "add"), terms, base)

    def _counted(self, name: str, start: _Range, bound: _Range) -> _Range:
        """A counter that goes down is the mirror image of one that goes up."""
        step, ahead, beyond, proviso = self.plan.range_counter[name]
        builder, direction, stride = self.builder, 1 if step > 0 else -1, abs(step)
        first, end = self._scaled(start, direction), self._scaled(bound, direction)
        last = self._extreme("smax", [first.high, self._apply("add", end.high, beyond * direction)])
        # From one known start, it stops a whole number of steps away.
        rest = self._apply("urem", self._apply("sub", last, first.low), stride)
        rest = builder.select(builder.compare("eq", *first), rest, self._column(0))
        last = self._apply("sub", last, rest)
        tested = self._scaled((first.low, self._apply("add", last, ahead * stride)), direction)
        self._require_fit(name, tested)
        if proviso == "short":
            self._require_order(self._apply("add", first.high, ahead * stride), end.low)
        elif proviso == "unsigned":
            self._require_order(0, self._extreme("smin", [tested.low, bound.low]))
        return self._scaled((first.low, last), direction)

    def _paced(self, name: str, start: _Range, counter: _Range) -> _Range:
        step, other = self.plan.range_pace[name]
        pace = abs(self.plan.range_counter[other][0])
        steps = self._apply("udiv", self._apply("sub", counter.high, counter.low), pace)
        self._require_order(steps, 1 << 31)
        return self._on_ends("add", start, self._scaled((0, steps), step))

    def extent(self, area: str, *effects: str) -> _Range:
        """The first byte that accesses to the area may touch, and the one after the last."""
        extents = []
        for effect, _, address, size, length in self.plan.checked_access[area]:
            if effect in effects:
                least, most = (size, size) if length == "-" else self._of(length)
                self._require_order(0, least)
                extents.append(self._on_ends("add", self._of(address), (0, most)))
        return self._hull(extents)


def may_overlap(batch: Batch, lanes: Lanes, arguments: Sequence[Value]) -> Value:
    """Whether the lanes must run one after another."""
    builder, pairs = lanes.builder, batch.plan.checked_apart
    ranges = _Ranges(batch, lanes, arguments)
    written = {area: ranges.extent(area, "modifies") for area in dict(pairs)}
    others = dict.fromkeys(other for _, other in pairs)
    touched = {area: ranges.extent(area, "reads", "modifies") for area in others}
    found = builder.variable(lanes.all.type, "overlap")
    builder.store(lanes.union(ranges.doubts), found)

    def compare(lane: Value, ends: list[Value]) -> None:
        for (_, other), low, high in zip(pairs, ends[::2], ends[1::2], strict=True):
            start, end = touched[other]
            tests = [
                lanes.negated(lanes.only(lane)),
                builder.compare("slt", lanes.splat(low), end),
                builder.compare("sgt", lanes.splat(high), start),
                lanes.splat(builder.compare("sgt", high, _NULL_PAGE)),
            ]
            clashes = reduce(partial(builder.binary, "and"), tests)
            builder.store(lanes.union([builder.load(clashes.type, found), clashes]), found)

    lanes.visit([Varying(I64, (end,)) for area, _ in pairs for end in written[area]], compare)
    return lanes.any(builder.emit("freeze", lanes.all.type, builder.load(lanes.all.type, found)))
