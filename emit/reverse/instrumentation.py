"""Has code note which bytes it touches, where no rule knows their extent."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import ClassVar

from gradalog.emit.context import Context
from gradalog.emit.extents import extent_behind
from gradalog.emit.loops import Counting, Nest, access_size
from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction, Parameter
from gradalog.ir.targets import call_of, convention
from gradalog.ir.teams import launcher_of, team_attributes
from gradalog.ir.types import I64, PTR, VOID, Array
from gradalog.ir.values import NULL, Value, integer, symbol

_STILL_TRUE = ("align", "byval", "inreg", "noalias", "signext", "sret", "zeroext")
"""The attributes of a parameter that hold although its memory is noted."""
_USES = ("once", "each", "doubted")
"""In the order of spans.c."""


@dataclass
class _Instrumenter(ABC):
    context: Context
    counting: Counting
    builder: Builder
    log: Value
    log_attributes: ClassVar[tuple[str, ...]] = ("noalias",)

    @abstractmethod
    def before(self, block: Block, name: str, instruction: Instruction) -> Instruction:
        """Writes the instruction's notes, and gives what to write in its place."""

    def _redirected(self, call: Instruction, role: str) -> Instruction:
        """To an instrumented copy of the callee, which takes the log last."""
        module, callee = self.context.module, call.callee_name or ""
        if (name := self.context.name_of(callee, role)) not in module:
            self._write_copy(module.function(callee), name)
        new = call_of(module.header(name), [*call.operands, self.log])
        return replace(new, opcode=call.opcode, name=call.name, labels=call.labels)

    def _write_copy(self, origin: Function, name: str) -> None:
        context, module = self.context, self.context.module
        parameters = [
            replace(each, attributes=tuple(a for a in each.attributes if a.startswith(_STILL_TRUE)))
            for each in origin.parameters
        ]
        launcher = launcher_of(module, origin.name)
        marks = team_attributes(launcher) if launcher else []
        prefix, suffix = ("internal", *convention(origin)), context.suffix_for(origin, *marks)
        blocks = [Block(block.name) for block in origin.blocks]
        module.add(copy := Function(name, origin.result, parameters, False, prefix, suffix, blocks))
        builder, counting = Builder(module, copy, taken=origin), Counting(context.plan, origin)
        parameters.append(log := Parameter(PTR, builder.fresh("log"), self.log_attributes))
        own_log = builder.call("gradalog.spans.join", PTR, log.value) if launcher else log.value
        inner = replace(self, counting=counting, builder=builder, log=own_log)
        for block, builder.block in zip(origin.blocks, blocks, strict=True):
            for own, instruction in counting.names.instructions(block):
                if launcher and instruction.opcode == "ret":
                    builder.call("gradalog.spans.leave", VOID, own_log)
                builder.add(inner.before(block, own, instruction))


class WriteTracker(_Instrumenter):
    """Finds a loop's state in its first run. The log is the handle of its checkpoints."""

    log_attributes = ()

    def note(self, address: Value, length: Value, when: str) -> None:
        """Adds bytes to the state, if they are new: for "each" checkpoint, or "once"."""
        access, use = integer(next(self.context.watchers)), integer(_USES.index(when))
        self.builder.call("gradalog.spans.note", VOID, self.log, access, address, length, use)

    def before(self, block: Block, name: str, instruction: Instruction) -> Instruction:
        plan = self.context.plan
        for header in self.counting.loops_entered(block) if instruction is block.terminator else ():
            self._before_loop(header)
        if name in plan.watches:
            return self._redirected(instruction, "watching")
        for index, when in plan.watches_operand[name] if name not in plan.watches_range else ():
            extent = extent_behind(self.builder, plan, instruction, index)
            outlined = self.context.outlined(self.builder, "watch")
            with (
                nullcontext() if extent.is_one_run else outlined,
                extent.each_line(self.builder) as (offset, _),
            ):
                start = self.builder.offset(instruction.operands[index], offset)
                self.note(start, extent.length, when)
        return instruction

    def _before_loop(self, header: str) -> None:
        builder, counting, plan = self.builder, self.counting, self.context.plan
        nest = Nest(builder, counting, header)
        for name, access in counting.names.instructions(counting.blocks[header]):
            for _, step in plan.watches_range[name]:
                last = counting.last_iteration(builder, header)
                lowest = nest.at(access.operands[-1], header, last if step < 0 else integer(0))
                length = builder.binary("mul", last, abs(step))
                length = builder.binary("add", length, access_size(builder, access))
                for _, when in plan.watches_operand[name]:
                    self.note(lowest, length, when)


@dataclass
class Footprint(_Instrumenter):
    """What one run of a custom rule's function touches through each operand of its call. The log
    has the least and the greatest address for each."""

    call: str
    role: str

    @classmethod
    def of(cls, pointers: Pointers, call: str, role: str) -> "Footprint":
        builder, plan = pointers.builder, pointers.plan
        noted = [*plan.keeps_range[call], *plan.checks_range[call]]
        log = builder.variable(Array(2 * max(noted) + 2, I64), "ranges") if noted else NULL
        for index in noted:
            builder.store(builder.pack([integer(-1), integer(0)]), builder.offset(log, 16 * index))
        return cls(pointers.context, pointers.counting, builder, log, call, role)

    def _bounds(self, index: int) -> list[Value]:
        return [self.builder.offset(self.log, 2 * index + end, I64) for end in (0, 1)]

    def followed(self, call: Instruction) -> Instruction:
        plan = self.context.plan
        if (self.call, self.role, symbol(call.callee_name or "")) not in plan.notes_ranges:
            return call
        return self._redirected(call, f"{self.role}.{list(plan.custom_call).index(self.call)}")

    def before(self, block: Block, name: str, instruction: Instruction) -> Instruction:
        builder = self.builder
        for place, index in self.context.plan.notes_range[self.call, self.role, name]:
            start = builder.reinterpret(instruction.operands[place], I64)
            size = extent_behind(builder, self.context.plan, instruction, place).span(builder)
            ends = start, builder.binary("add", start, size)
            for bound, choice, end in zip(self._bounds(index), ("umin", "umax"), ends, strict=True):
                old = builder.load(I64, bound)
                new = builder.call(f"llvm.{choice}.i64", I64, old, end)
                builder.store(builder.select(builder.compare("eq", size, 0), old, new), bound)
        return self.followed(instruction)

    def touched(self, index: int) -> tuple[Value, Value]:
        """The address of the first byte as an integer, and the number of bytes."""
        start, end = (self.builder.load(I64, bound) for bound in self._bounds(index))
        return start, self.builder.call("llvm.usub.sat.i64", I64, end, start)

    def strays(self, index: int, place: Value, size: Value) -> Value:
        """Whether a byte was touched that is not among these."""
        builder, start = self.builder, self.builder.reinterpret(place, I64)
        least, greatest = (builder.load(I64, bound) for bound in self._bounds(index))
        is_beyond = builder.compare("ugt", greatest, builder.binary("add", start, size))
        return builder.binary("or", builder.compare("ult", least, start), is_beyond)
