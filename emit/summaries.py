"""Calls a summary's body for a call, with the values and the derivatives that the rules give it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial, reduce

from gradalog.emit.callbacks import callback_derivative
from gradalog.emit.extents import Extent, Extents, arrays_of, where_shared
from gradalog.emit.primal import Primal
from gradalog.emit.shadows.memory import Pointers, ShadowMemory
from gradalog.emit.transposition import Argument, call_transposed
from gradalog.extract.frontends.source_names import readable
from gradalog.ir.targets import call_of
from gradalog.ir.types import I64, PTR, VOID, Array, Float, Integer, Type
from gradalog.ir.values import NULL, Value, integer, spell, symbol, zero

Copies = Mapping[int, Value]
"""By operand: the bytes of an array without its gaps, or null where no copy had to be made."""

RESULT = -1
"""Stands for the call's result among the indices of its operands."""


class SummarisedCall:
    def __init__(self, pointers: Pointers, name: str) -> None:
        self.pointers, self.name, self.call = pointers, name, pointers.counting.instructions[name]
        self.builder, self.plan, self.width = pointers.builder, pointers.plan, pointers.width
        self.arrays = arrays_of(self.plan, self.call)
        self.operands = list(map(pointers.value, self.call.operands))
        self.ways = dict(self.plan.passes_derivative[name])
        self.reads = dict(self.plan.body_reads[name])
        self.callbacks = dict(self.plan.passes_callback[name])

    def extents(self) -> dict[int, Extent]:
        extents = Extents(self.builder, self.plan, self.call, self.operands)
        return {index: extents[index] for index in self.arrays}

    def check_outputs(self, extents: Mapping[int, Extent]) -> None:
        context, name = self.pointers.context, readable(symbol(self.call.callee_name or ""))
        for one, other in self.plan.must_be_apart[self.name]:
            arrays = self.operands[one], extents[one], self.operands[other], extents[other]
            with context.outlined(self.builder, "apart"), where_shared(self.builder, *arrays) as so:
                context.stop_if(self.builder, self.call, "shared_outputs", so, name=name)

    # Values

    def overlaps_output(self, index: int, extents: Mapping[int, Extent]) -> Value:
        builder = self.builder

        def starts_before_end(one: int, other: int) -> Value:
            start, first = (builder.reinterpret(self.operands[i], I64) for i in (one, other))
            end = builder.binary("add", first, extents[other].span(builder))
            return builder.compare("ult", start, end)

        each = (
            builder.binary("and", starts_before_end(index, i), starts_before_end(i, index))
            for i in self.plan.may_overwrite_input[self.name, index]
        )
        return reduce(partial(builder.binary, "or"), each)

    def copy(
        self, index: int, extent: Extent, allocate: Callable[[Value], Value], when: Value | None
    ) -> tuple[Value, Value]:
        """Gives the block that was allocated, and the copy as `Copies` has it."""
        builder, source = self.builder, self.operands[index]
        is_wanted = builder.compare("ne", source, NULL)
        if when:
            is_wanted = builder.binary("and", is_wanted, when)
        block = allocate(builder.select(is_wanted, extent.size(builder), integer(0)))
        with (
            self.pointers.context.outlined(builder, "copy"),
            builder.when(is_wanted),
            extent.each_line(builder) as (spread, packed),
        ):
            places = builder.offset(block, packed), builder.offset(source, spread)
            builder.copy_bytes(*places, extent.length)
        return block, builder.select(is_wanted, block, NULL)

    @contextmanager
    def _buffer(self, size: Value) -> Iterator[Value]:
        yield (block := self.builder.call("gradalog.buffer.allocate", PTR, size))
        self.builder.call("gradalog.buffer.free", VOID, block)

    def _value(self, index: int, extent: Extent | None, copies: Copies, held: ExitStack) -> Value:
        """A copy gets its gaps back, since the body has the same arguments as the call."""
        builder, own = self.builder, self.operands[index]
        if own.type == PTR and index not in self.reads and index not in self.callbacks:
            return NULL
        if index not in copies or not extent:
            return own
        copy, is_copied = copies[index], builder.compare("ne", copies[index], NULL)
        if not extent.is_one_run:
            has_gaps = builder.binary("and", is_copied, builder.compare("ne", extent.lines, 1))
            size = builder.select(has_gaps, extent.span(builder), integer(0))
            block = held.enter_context(self._buffer(size))
            with builder.when(has_gaps), extent.each_line(builder) as (spread, packed):
                places = builder.offset(block, spread), builder.offset(copy, packed)
                builder.copy_bytes(*places, extent.length)
            copy = builder.select(has_gaps, block, copy)
        is_certain = index in self.plan.overwrites_input[self.name] or any(
            index == row[0] for row in self.plan.copied_array[self.name]
        )
        return copy if is_certain else builder.select(is_copied, copy, own)

    # Derivatives

    def _element(self, index: int) -> Type:
        row = self.arrays[index]
        return Float(row.kind) if row.kind in ("double", "float") else Integer(8 * row.size)

    def _memories(self) -> dict[int, ShadowMemory]:
        addresses = {index: self.call.operands[index] for index in self.arrays}
        used = [*(i for i, way in self.ways.items() if way != "null"), *self._cleared()]
        return {
            index: self.pointers.behind(address)
            for index, address in addresses.items()
            if index in used and self.pointers.keeps_derivatives(address)
        }

    def _cleared(self) -> list[int]:
        return self.plan.clears_array[self.name]

    def _is_input(self, index: int) -> bool:
        return self.arrays[index].use == "updates" or (self.name, index) in self.plan.active_input

    def _is_output(self, index: int) -> bool:
        return self.arrays[index].use != "reads"

    def _gather(
        self, index: int, extent: Extent, memory: ShadowMemory | None, to: list[Value]
    ) -> None:
        builder, type_ = self.builder, self._element(index)
        with extent.each_element(builder, self.arrays[index].size) as offset:
            found = memory.read(offset, type_) if memory else zero(self.width.of(type_))
            for lane, buffer in zip(self.width.split(builder, found), to, strict=True):
                builder.store(lane, builder.offset(buffer, offset))

    def _scatter(
        self, index: int, extent: Extent, memory: ShadowMemory, buffers: list[Value]
    ) -> None:
        builder, type_ = self.builder, self._element(index)
        put = memory.write if self.plan.mode == "forward" else memory.accumulate
        with extent.each_element(builder, self.arrays[index].size) as offset:
            lanes = [builder.load(type_, builder.offset(each, offset)) for each in buffers]
            put(offset, self.width.join(builder, lanes))

    def clear(self, index: int, extent: Extent, memory: ShadowMemory) -> None:
        with extent.each_element(self.builder, self.arrays[index].size) as offset:
            memory.clear(offset, self._element(index))

    def _call_body(self, arguments: list[Argument]) -> None:
        builder, (written, how) = self.builder, self.plan.calls_body[self.name]
        body = spell(written.replace("*", symbol(self.call.callee_name or "")))
        builder.declare(body, VOID, [each.value.type for each in arguments])
        if how == "transposed":
            call_transposed(self.pointers.context, builder, self.call, body, arguments)
        else:
            builder.add(call_of(builder.module.header(body), [each.value for each in arguments]))

    def _callback_derivative(self, index: int) -> Value:
        is_transposed = self.plan.calls_body[self.name][1] == "transposed"
        is_tangent = (self.plan.mode == "forward") != is_transposed
        return callback_derivative(self.pointers.context, self.callbacks[index], is_tangent)

    def _arguments(
        self,
        values: Mapping[int, Value],
        places: Mapping[int, Value],
        extents: Mapping[int, Extent],
    ) -> list[Argument]:
        """For one lane, whose derivatives are at these `places`."""
        builder, arguments = self.builder, []
        for index, value in values.items():
            arguments.append(Argument(value))
            if self.callbacks.get(index, "-") != "-":
                arguments.append(Argument(self._callback_derivative(index), is_fixed=True))
            elif self.ways.get(index) == "null" or index in self.callbacks:
                arguments.append(Argument(NULL))
            elif index in self.arrays and index in places:
                is_absent = builder.compare("eq", self.operands[index], NULL)
                place = builder.select(is_absent, NULL, places[index])
                arguments.append(Argument(place, self._element(index), extents[index]))
            elif index in places:
                size = integer(builder.layout.size(value.type))
                one = Extent(integer(1), integer(0), size)
                arguments.append(Argument(places[index], value.type, one))
        return arguments

    def _run(
        self, extents: Mapping[int, Extent], copies: Copies, slots: Mapping[int, list[Value]]
    ) -> None:
        """`slots` have the derivatives of the lone floats, for each lane."""
        builder, memories, places = self.builder, self._memories(), dict(slots)
        result = {RESULT: self.pointers.value(self.call.value)} if RESULT in slots else {}
        sources, targets = self._is_input, self._is_output
        if is_reverse := self.plan.mode != "forward":
            sources, targets = targets, sources
        buffered = [index for index in self.arrays if self.ways.get(index) == "buffer"]
        with self.pointers.context.outlined(builder, "summary"), ExitStack() as held:
            for index in buffered:
                span, lanes = extents[index].span(builder), range(self.width.count)
                places[index] = [held.enter_context(self._buffer(span)) for _ in lanes]
                source = memories.get(index) if sources(index) else None
                self._gather(index, extents[index], source, places[index])
            for index in memories:
                if self.ways.get(index) == "shadow":
                    places[index] = [side.shadow for side in memories[index].sides]
                elif is_reverse and self._is_output(index):
                    self.clear(index, extents[index], memories[index])
            if self.name in self.plan.calls_body:
                indices = range(len(self.operands))
                values = {i: self._value(i, extents.get(i), copies, held) for i in indices}
                for lane in range(self.width.count):
                    own = {index: each[lane] for index, each in places.items()}
                    self._call_body(self._arguments(values | result, own, extents))
            # Scratch may lie over an input, whose tangents the body reads in place.
            for index in () if is_reverse else filter(memories.get, self._cleared()):
                self.clear(index, extents[index], memories[index])
            for index in filter(targets, filter(memories.get, buffered)):
                self._scatter(index, extents[index], memories[index], places[index])

    def differentiate(
        self, extents: Mapping[int, Extent], copies: Copies, given: Mapping[int, Value]
    ) -> dict[int, Value]:
        """Takes derivatives of lone floats by their indices, and gives those of all of them."""
        builder, width, slots = self.builder, self.width, {}
        floats = {i: self.operands[i].type for i, way in self.ways.items() if way == "buffer"}
        floats |= {RESULT: self.call.type} if self.name in self.plan.calls_body else {}
        floats = {index: type_ for index, type_ in floats.items() if isinstance(type_, Float)}
        for index, type_ in floats.items():
            start = builder.variable(Array(width.count, type_), "derivative")
            slots[index] = [builder.offset(start, lane, type_) for lane in range(width.count)]
            lanes = width.split(builder, given.get(index, zero(width.of(type_))))
            for lane, slot in zip(lanes, slots[index], strict=True):
                builder.store(lane, slot)
        self._run(extents, copies, slots)
        return {
            index: width.join(builder, [builder.load(type_, slot) for slot in slots[index]])
            for index, type_ in floats.items()
        }


def call_with_tangent(
    primal: Primal, name: str, tangent: Callable[[Value, int, Type], Value]
) -> Value | None:
    """Makes the call, and then runs its tangent body. Gives the tangent of a float result."""
    call, builder, plan = SummarisedCall(primal, name), primal.builder, primal.plan
    extents, blocks, copies = call.extents(), [], {}
    call.check_outputs(extents)
    allocate = partial(builder.call, "gradalog.buffer.allocate", PTR)
    for index in call.reads:
        is_possible = bool(plan.may_overwrite_input[name, index])
        if is_possible or index in plan.overwrites_input[name]:
            when = call.overlaps_output(index, extents) if is_possible else None
            block, copies[index] = call.copy(index, extents[index], allocate, when)
            blocks.append(block)
    primal.run(name, call.call)
    floats = {i: each for i, each in enumerate(call.operands) if isinstance(each.type, Float)}
    given = {index: tangent(value, 0, value.type) for index, value in floats.items()}
    found = call.differentiate(extents, copies, given)
    for block in blocks:
        builder.call("gradalog.buffer.free", VOID, block)
    return found.get(RESULT)
