"""The first run of a loop that is redone later: the function's own code, and its checkpoints."""

from __future__ import annotations

from gradalog.emit.counting import Counting
from gradalog.emit.primal import Primal
from gradalog.emit.reverse.checkpoints import Checkpoints, keep
from gradalog.emit.reverse.frames import Frames
from gradalog.emit.reverse.write_tracking import WriteTracker
from gradalog.ir.code import Block, Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.names import global_name
from gradalog.ir.types import I64, PTR
from gradalog.ir.values import Global, Value, integer, spell, zero


class FirstRun:
    def __init__(self, primal: Primal, frames: Frames, counting: Counting, loop: Loop) -> None:
        self.primal, self.frames, self.counting, self.loop = primal, frames, counting, loop
        self.builder, self.plan, self.names = primal.builder, primal.plan, primal.names
        self.header = self.names.block(loop.header)
        self.checkpoints = Checkpoints(primal.width, counting, self.builder, self.header)
        self._tracker: WriteTracker | None = None

    def prepare(self) -> None:
        """To be called in the preheader."""
        builder, frames, header, tape = self.builder, self.frames, self.header, self.primal.tape
        assert tape is not None
        frames.save(("tape", header, 0), tape)
        frames.set("iteration", header, integer(-1))
        if frames.has(("modes", header, 0)):
            frames.save(("modes", header, 0), builder.call("llvm.get.fpmode.i64", I64))
        if header not in self.plan.keeps_state:
            return
        count: Value = integer(0)
        if header in self.plan.counted:
            last = self.counting.last_iteration(builder, header, lambda value: value)
            count = builder.binary("add", last, 1)
        handle, self._record = self.checkpoints.create(tape, count)
        frames.save(("checkpoints", header, 0), handle)
        frames.save(("checkpoints", header, 1), self._record)
        self._tracker = WriteTracker(self.primal.context, self.counting, builder, handle)
        for name, when in self.plan.saves_object[header]:
            keep(builder, handle, *self._extent(name), when)

    def _extent(self, name: str) -> tuple[Value, Value]:
        if name in self.counting.instructions:
            return self.frames.get("block", name), self.frames.get("size", name)
        module, spelt = self.builder.module, spell(name[1:])
        assert global_name(spelt) == name
        return Global(PTR, spelt), integer(module.layout.size(module.variable(spelt).type))

    def write(self, block: Block) -> None:
        if self.header in self.plan.skips_first_run:
            return self._skip(block)
        instructions, phis = list(self.names.instructions(block)), len(block.phis)
        for name, phi in instructions[:phis]:
            self.primal.run_plainly(name, phi)
        if block.name == self.loop.header:
            self._start_iteration()
        for name, instruction in instructions[phis:]:
            if self._tracker and instruction is block.terminator:
                for header in self.counting.loops_entered(block):
                    self._tracker.before_loop(header)
            watched = self._tracker.before(name, instruction) if self._tracker else instruction
            self.primal.run_plainly(name, watched)

    def _start_iteration(self) -> None:
        frames, header, phis = self.frames, self.header, self.counting.instructions
        iteration = self.builder.binary("add", frames.get("iteration", header), 1, "nsw")
        frames.set("iteration", header, iteration)
        if frames.has(("trips", header, 0)):
            frames.save(("trips", header, 0), iteration)
        if self._tracker and self.checkpoints.share is not None:
            carried = self.primal.carried({k: phis[k[0]].value for k in self.checkpoints.keys})
            self.checkpoints.visit(self._tracker.handle, self._record, iteration, carried)

    def _skip(self, block: Block) -> None:
        """Goes from the header by the latch to the exit, and gives zeros."""
        builder, latch = self.builder, self.primal.flow.latch(self.loop)
        if block.name == self.loop.header:
            for name in self.plan.loop_gives[self.header]:
                given = self.counting.instructions[name]
                builder.add(Instruction("freeze", given.type, (zero(given.type),), given.name))
        if block.name == latch:
            builder.jump(next(each for each in block.successors if each != self.loop.header))
        elif block.name == self.loop.header:
            builder.jump(latch)
        else:
            builder.add(Instruction("unreachable"))
