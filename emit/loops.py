"""The arithmetic of loops: trip counts, induction variables, and the ranges of accesses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from gradalog.emit.plan import LoopPlan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.names import Names, global_at
from gradalog.ir.types import I1, I64, PTR
from gradalog.ir.values import Local, Value, integer

ValueOf = Callable[[Value], Value]
"""Gives a value of the original function at the current place in its derivative or batch."""


def itself(value: Value) -> Value:
    return value


@dataclass(frozen=True)
class Induction:
    start: Value
    next: Instruction
    step: Value

    def at(self, builder: Builder, start: Value, step: Value, iteration: Value) -> Value:
        """The variable in an iteration, or its shadow if `start` is the start's shadow."""
        if start.type == PTR:
            distance = builder.binary("mul", iteration, builder.convert(step, I64))
            moved = replace(self.next, name="", operands=(start, distance), flags=(), metadata=())
            return builder.add(moved)
        distance = builder.binary("mul", builder.convert(iteration, step.type, signed=False), step)
        return builder.binary(self.next.opcode, start, distance)


class Counting:
    """One function's blocks, instructions and loops, by the names that the relations use."""

    def __init__(self, plan: LoopPlan, origin: Function) -> None:
        self.plan, self.origin = plan, origin
        self.names, self.flow = Names(origin), Flow(origin)
        self.labelled = {block.name: block for block in origin.blocks}
        self.blocks = {self.names.block(block.name): block for block in origin.blocks}
        self.instructions = {
            name: each for block in origin.blocks for name, each in self.names.instructions(block)
        }

    @cached_property
    def _from_outside(self) -> dict[str, Value]:
        operands = chain(*(each.operands for each in self.instructions.values()))
        constants = {each for each in operands if not isinstance(each, Local)}
        parameters = (each.value for each in self.origin.parameters)
        return {self.names.value(each): each for each in (*parameters, *constants)}

    def named(self, name: str) -> Value:
        """An instruction's result, a parameter, a constant that the function uses, or a global."""
        if name in self.instructions:
            return self.instructions[name].value
        return self._from_outside.get(name) or global_at(name)

    def loops_entered(self, block: Block) -> list[str]:
        """The header of the loop whose preheader this is, if it is one."""
        own, loops = self.names.block(block.name), self.plan.loop
        successors = map(self.names.block, block.successors)
        return [each for each in successors if each in loops and loops[each].preheader == own]

    def induction(self, phi: str) -> Induction:
        start, following, step = self.plan.induction[phi]
        return Induction(self.named(start), self.instructions[following], self.named(step))

    def trips(self, builder: Builder, header: str) -> Value:
        """Of a counted loop. To be called in its preheader."""
        return builder.binary("add", self.last_iteration(builder, header), 1)

    def last_iteration(self, builder: Builder, header: str, primal: ValueOf = itself) -> Value:
        """The number, from 0, of a counted loop's last iteration."""
        phi, ahead, predicate, limit, constant = self.plan.counted[header]
        induction = self.induction(phi)
        bound, first = primal(self.named(limit)), primal(induction.start)
        if bound.type == PTR:
            bound, first = builder.reinterpret(bound, I64), builder.reinterpret(first, I64)
        first = builder.convert(first, bound.type)
        step = integer(constant, bound.type) if constant else primal(induction.step)
        step = builder.convert(step, bound.type)
        if ahead:
            first = builder.binary("add", first, step)
        one = integer(1, bound.type)
        stride: Value = integer(abs(constant), bound.type)
        if not constant:
            stride = builder.select(builder.compare("sgt", step, 0), step, one)
        distance = builder.binary("sub", *((first, bound) if constant < 0 else (bound, first)))
        if predicate == "ne":
            return builder.convert(builder.binary("udiv", distance, stride), I64, signed=False)
        if predicate.endswith("t"):
            distance = builder.binary("sub", distance, one)
        last = builder.binary("add", builder.binary("udiv", distance, stride), one)
        repeats = builder.compare(predicate, first, bound)
        last = builder.select(repeats, last, integer(0, bound.type))
        return builder.convert(last, I64, signed=False)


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
        name = self.counting.names.value(value)
        located = self.counting.plan.located.get(name)
        if not located or (located.block, self.header) not in self.counting.plan.block_in_loop:
            return value
        if (key := (value, loop, iteration)) not in self._known:
            instruction = self.counting.instructions[name]
            if instruction.opcode == "phi":
                induction = self.counting.induction(name)
                found = base = self.at(induction.start, loop, iteration)
                if located.block == loop:
                    found = induction.at(self.builder, base, self.at(induction.step), iteration)
            else:
                early = instruction.mapped(lambda each: self.at(each, loop, iteration))
                flags = early.flags[-1:] if early.opcode.endswith("cmp") else ()  # no promises
                found = self.builder.add(replace(early, name="", flags=flags, metadata=()))
                base = next(iter(early.operands), found)
            self._known[key], self.sources[found] = found, self.sources.get(base, base)
        return self._known[key]

    def source(self, address: Value) -> Value:
        return self.sources.get(first := self.at(address), first)

    def runs(self, access: str) -> Value:
        builder, counting = self.builder, self.counting
        runs: Value = integer(1, I1)
        for name, side in counting.plan.hoisted_condition[access]:
            condition = self.at(counting.named(name))
            holds = condition if side else builder.binary("xor", condition, 1)
            runs = builder.select(runs, holds, integer(0, I1))
        return runs

    def _last_iteration(self, loop: str) -> Value:
        """The greatest number if the counter steps over a bound that it must meet."""
        builder, counting = self.builder, self.counting
        last = counting.last_iteration(builder, loop, self.at)
        phi, ahead, predicate, bound, step = counting.plan.counted[loop]
        if predicate != "ne" or abs(step) == 1:
            return last
        reached = self.at(counting.named(phi), loop, builder.binary("add", last, ahead))
        meets = builder.compare("eq", reached, self.at(counting.named(bound)))
        return builder.select(meets, last, integer(-1))

    def covered(
        self, loops: list[str], address: Value, size: Value, most: Value
    ) -> tuple[Value, Value]:
        """Over their iterations. Those past number `most` are left out, so no product wraps."""
        builder, span, first = self.builder, Span(self.builder), self.at(address)
        for loop in loops:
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
