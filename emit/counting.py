"""The arithmetic of loops: trip counts, and induction variables from the iteration number."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from gradalog.emit.plan import LoopPlan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.names import Names
from gradalog.ir.types import I64, PTR
from gradalog.ir.values import Value, integer

ValueOf = Callable[[Value], Value]
"""Gives a value of the original function at the current place in the derivative."""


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
            return builder.add(
                replace(self.next, name="", operands=(start, distance), flags=(), metadata=())
            )
        distance = builder.binary("mul", builder.convert(iteration, step.type, signed=False), step)
        return builder.binary(self.next.opcode, start, distance)


class Counting:
    """One function's blocks, instructions and loops, by the names that the relations use."""

    def __init__(self, plan: LoopPlan, origin: Function) -> None:
        self.plan, self.origin = plan, origin
        self.names, self.flow = Names(origin), Flow(origin)
        self.blocks = {self.names.block(block.name): block for block in origin.blocks}
        self.instructions = {
            name: each for block in origin.blocks for name, each in self.names.instructions(block)
        }

    def local(self, name: str) -> Value:
        """An instruction's result, or a parameter."""
        if name in self.instructions:
            return self.instructions[name].value
        return next(p.value for p in self.origin.parameters if self.names.value(p.value) == name)

    def loops_entered(self, block: Block) -> list[str]:
        """The header of the loop whose preheader this is, if it is one."""
        own, loops = self.names.block(block.name), self.plan.loop
        successors = map(self.names.block, block.successors)
        return [each for each in successors if each in loops and loops[each].preheader == own]

    def operand(self, instruction: Instruction, name: str) -> Value:
        return next(value for value in instruction.operands if self.names.value(value) == name)

    def induction(self, phi: str) -> Induction:
        start, following, step = self.plan.induction[phi]
        advance = self.instructions[following]
        first = self.operand(self.instructions[phi], start)
        return Induction(first, advance, self.operand(advance, step))

    def bound(self, header: str) -> Value:
        """What a counted loop's latch compares the counter with."""
        latch = self.blocks[self.plan.loop[header].latch]
        test = self.instructions[self.names.value(latch.terminator.operands[0])]
        return self.operand(test, self.plan.counted[header].bound)

    def trips(self, builder: Builder, header: str) -> Value:
        """Of a counted loop. To be called in its preheader."""
        return builder.binary("add", self.last_iteration(builder, header), 1)

    def last_iteration(self, builder: Builder, header: str, primal: ValueOf = itself) -> Value:
        """The number, from 0, of a counted loop's last iteration."""
        phi, ahead, predicate, _, constant = self.plan.counted[header]
        induction = self.induction(phi)
        bound, first = primal(self.bound(header)), primal(induction.start)
        if bound.type == PTR:
            bound, first = builder.reinterpret(bound, I64), builder.reinterpret(first, I64)
        first = builder.convert(first, bound.type)
        step = integer(constant, bound.type) if constant else primal(induction.step)
        if ahead:
            first = builder.binary("add", first, step)
        one = integer(1, bound.type)
        if constant:
            stride: Value = integer(abs(constant), bound.type)
        else:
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
