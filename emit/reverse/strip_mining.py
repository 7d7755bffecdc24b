"""Strip mining, which lets the reverse of a stencil's loop vectorise."""

from collections.abc import Callable
from functools import cache

from gradalog.emit.loops import access_size
from gradalog.emit.reverse.frames import PrimalLookup
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I64, Array
from gradalog.ir.values import Value, integer

_STRIP_LENGTH = 256


class Strips:
    """Reverses a loop in strips of iterations. Some loads' adjoints wait for the end of each."""

    def __init__(self, lookup: PrimalLookup, header: str) -> None:
        self.lookup, self.header = lookup, header
        self.builder, self.plan, self.frames = lookup.builder, lookup.plan, lookup.frames
        self._waiting: list[tuple[Instruction, Value]] = []
        self._kept: dict[Value, Value] = {}

    def _go_to(self, iteration: Value) -> None:
        self.frames.set("iteration", self.header, iteration)
        self.lookup.forget()

    def _length(self) -> Value:
        """Of a strip. To be called at the last iteration."""
        builder, last = self.builder, self.frames.get("iteration", self.header)

        @cache
        def span(name: str) -> tuple[Value, Value]:
            access, ends = self.lookup.counting.instructions[name], []
            for iteration in (integer(0), last):
                self._go_to(iteration)
                ends.append(builder.reinterpret(self.lookup.address(access.operands[-1]), I64))
            low, high = (builder.call(f"llvm.{f}.i64", I64, *ends) for f in ("umin", "umax"))
            return low, builder.binary("add", high, access_size(builder, access))

        apart: Value = integer(1, I1)
        for load, store in self.plan.may_meet[self.header]:
            (low, high), (other_low, other_high) = span(load), span(store)
            sides = builder.compare("ule", high, other_low), builder.compare("ule", other_high, low)
            apart = builder.binary("and", apart, builder.binary("or", *sides))
        return builder.select(apart, integer(_STRIP_LENGTH), integer(1))

    def begin(self) -> None:
        """Leaves the builder in the block that starts each iteration."""
        builder, length = self.builder, self._length()
        self.next_strip, self.next_iteration = builder.new_block("strip"), builder.new_block("step")
        builder.jump(self.next_strip.name)
        builder.block = self.next_strip
        self._end = builder.binary("add", self.frames.get("iteration", self.header), 1, "nsw")
        start = builder.binary("sub", self._end, length, "nsw")
        self.start = builder.call("llvm.smax.i64", I64, start, integer(0))
        self.final = self.start
        """The iteration of the strip that is reversed last."""
        if self.header in self.plan.ascends:
            self.final = self.frames.get("iteration", self.header)
            self._go_to(self.start)
        builder.jump(self.next_iteration.name)
        builder.block = self.next_iteration
        self.lookup.forget()

    def put_off(self, load: Instruction, adjoint: Value) -> None:
        builder = self.builder
        if adjoint not in self._kept:
            owner, type_ = (adjoint.type, len(self._kept)), Array(_STRIP_LENGTH, adjoint.type)
            column = self._kept[adjoint] = builder.slot("strip", owner, type_, 32)  # for all loops
            index = builder.binary("sub", self.frames.get("iteration", self.header), self.start)
            place = builder.offset(column, index, adjoint.type, inbounds=True)
            builder.store(adjoint, place, 0, self.lookup.context.scopes.primal())
        self._waiting.append((load, self._kept[adjoint]))

    def finish(self, update: Callable[[Instruction, dict[int, Value]], None]) -> None:
        """Makes the updates that have waited."""
        builder, count = self.builder, self.builder.binary("sub", self._end, self.start, "nsw")
        for load, column in self._waiting:
            with builder.repeat(count, self.lookup.context.short_loop()) as index:
                self._go_to(builder.binary("add", self.start, index, "nsw"))
                place = builder.offset(column, index, load.type, inbounds=True)
                update(load, {0: builder.load(load.type, place)})
        self._go_to(self.start)
