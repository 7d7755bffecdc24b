"""The arithmetic of the stretch of memory that an access covers in a nest of loops."""

from dataclasses import replace

from gradalog.emit.counting import Counting
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I64
from gradalog.ir.values import Local, Value, integer


def distance(builder: Builder, address: Value, start: Value) -> Value:
    return builder.binary("sub", builder.reinterpret(address, I64), builder.reinterpret(start, I64))


def access_size(builder: Builder, access: Instruction) -> Value:
    """The bytes of a load, a store, a copy or a fill."""
    if access.callee is not None:
        return builder.convert(access.operands[2], I64, signed=False)
    moved = access.operands[0].type if access.opcode == "store" else access.type
    return integer(builder.layout.stored_size(moved))


def written_by(builder: Builder, write: Instruction) -> tuple[Value, Value]:
    """The address and the bytes of a store, a copy or a fill."""
    return write.operands[write.opcode == "store"], access_size(builder, write)


class Span:
    """The least and the greatest sum of terms that each lie between zero and some value."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.low: Value = integer(0)
        self.high: Value = integer(0)

    def add(self, term: Value) -> None:
        builder = self.builder
        below = builder.select(builder.compare("slt", term, 0), term, integer(0))
        self.low = builder.binary("add", self.low, below)
        self.high = builder.binary("add", self.high, builder.binary("sub", term, below))

    def around(self, address: Value, size: Value) -> tuple[Value, Value]:
        """The start and the bytes of all such shifts of `size` bytes at `address`."""
        width = self.builder.binary("sub", self.high, self.low)
        return self.builder.offset(address, self.low), self.builder.binary("add", width, size)


class Nest:
    """Works out before a nest of loops what its affine values will be."""

    def __init__(self, builder: Builder, counting: Counting, header: str) -> None:
        self.builder, self.counting, self.header = builder, counting, header
        self.sources: dict[Value, Value] = {}
        """For each address that was worked out, its base from outside the nest."""
        self._known: dict[tuple[Value, str, Value], Value] = {}

    def at(self, value: Value, loop: str = "", iteration: Value = integer(0)) -> Value:  # noqa: B008
        """In this iteration of one loop, and in the first of all others."""
        name, plan = self.counting.names.value(value), self.counting.plan
        if not (isinstance(value, Local) and (name, self.header) in plan.nest_member):
            return value
        if (key := (value, loop, iteration)) not in self._known:
            instruction = self.counting.instructions[name]
            if instruction.opcode == "phi":
                induction = self.counting.induction(name)
                found = base = self.at(induction.start, loop, iteration)
                if plan.located[name].block == loop:
                    found = induction.at(self.builder, base, self.at(induction.step), iteration)
            else:
                early = instruction.mapped(lambda each: self.at(each, loop, iteration))
                flags = early.flags[-1:] if early.opcode == "icmp" else ()  # none promises yet
                found = self.builder.add(replace(early, name="", flags=flags, metadata=()))
                base = early.operands[0]
            self._known[key], self.sources[found] = found, self.sources.get(base, base)
        return self._known[key]

    def source(self, address: Value) -> Value:
        return self.sources.get(first := self.at(address), first)

    def runs(self, access: str) -> Value:
        builder, counting = self.builder, self.counting
        runs: Value = integer(1, I1)
        for name, side in counting.plan.hoisted_condition[access]:
            condition = self.at(counting.local(name))
            holds = condition if side else builder.binary("xor", condition, 1)
            runs = builder.select(runs, holds, integer(0, I1))
        return runs

    def _last_iteration(self, loop: str) -> Value:
        """The greatest number if the counter steps over a bound that it must meet."""
        builder, counting = self.builder, self.counting
        last = counting.last_iteration(builder, loop, self.at)
        phi, ahead, predicate, _, step = counting.plan.counted[loop]
        if predicate != "ne" or abs(step) == 1:
            return last
        reached = self.at(counting.local(phi), loop, builder.binary("add", last, ahead))
        meets = builder.compare("eq", reached, self.at(counting.bound(loop)))
        return builder.select(meets, last, integer(-1))

    def stretch(self, access: str, address: Value, size: Value, most: Value) -> tuple[Value, Value]:
        """Over all iterations. Those past number `most` are left out, so that no product wraps."""
        builder, span, first = self.builder, Span(self.builder), self.at(address)
        for loop in self.counting.plan.hoisted_over[access]:
            last = self._last_iteration(loop)
            last = builder.select(builder.compare("ult", last, most), last, most)
            span.add(distance(builder, self.at(address, loop, last), first))
        return span.around(first, size)

    def runs_of(self, access: str, address: Value, size: Value) -> tuple[Value, list[Value]]:
        """The bytes that the access covers without a gap, and for each loop how far it moves such
        a run, or zero."""
        builder, first, loops = self.builder, self.at(address), []
        for loop in self.counting.plan.hoisted_over[access]:
            step = distance(builder, self.at(address, loop, integer(1)), first)
            step = builder.call("llvm.abs.i64", I64, step, integer(0, I1))
            loops.append([step, self._last_iteration(loop)])
        for each in loops * len(loops):  # any of them may be the one that closes the gaps first
            step, last = each
            is_dense = builder.compare("ule", step, size)
            added = builder.select(is_dense, builder.binary("mul", step, last), integer(0))
            size = builder.binary("add", size, added)
            each[0] = builder.select(is_dense, integer(0), step)
        return size, [step for step, _ in loops]
