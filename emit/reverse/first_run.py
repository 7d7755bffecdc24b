"""The first run of a loop that is redone later: the function's own code, and its checkpoints."""

from gradalog.emit.primal import Primal
from gradalog.emit.reverse.checkpoints import Checkpoints, keep
from gradalog.emit.reverse.frames import Frames
from gradalog.emit.reverse.write_tracking import WriteTracker
from gradalog.ir.code import Block, Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.types import I64
from gradalog.ir.values import integer, zero


class FirstRun:
    def __init__(self, primal: Primal, frames: Frames, loop: Loop) -> None:
        self.primal, self.frames, self.counting, self.loop = primal, frames, primal.counting, loop
        self.builder, self.plan, self.names = primal.builder, primal.plan, primal.names
        self.header = self.names.block(loop.header)
        self.checkpoints = Checkpoints(primal, self.header)
        self._tracker: WriteTracker | None = None

    def prepare(self) -> None:
        """To be called in the preheader."""
        builder, frames, header = self.builder, self.frames, self.header
        tape = self.primal.heap.tape
        frames.save("tape", header, tape)
        frames.set("iteration", header, integer(-1))
        if frames.has("modes", header):
            frames.save("modes", header, builder.call("llvm.get.fpmode.i64", I64))
        if header not in self.plan.keeps_state:
            return
        count = self.counting.trips(builder, header) if header in self.plan.counted else integer(0)
        handle, self._record = self.checkpoints.create(tape, count)
        frames.save("checkpoints", header, handle)
        frames.save("checkpoints", header, self._record, 1)
        self._tracker = WriteTracker(self.primal.context, self.counting, builder, handle)
        for name, when in self.plan.saves_object[header]:
            keep(builder, handle, *frames.extent(name), when)

    def write(self, block: Block) -> None:
        if self.header in self.plan.skips_first_run:
            return self._skip(block)
        instructions, phis = list(self.names.instructions(block)), len(block.phis)
        for name, phi in instructions[:phis]:
            self.primal.run_plainly(name, phi)
        if block.name == self.loop.header:
            self._start_iteration()
        for name, instruction in instructions[phis:]:
            if self._tracker:
                instruction = self._tracker.before(block, name, instruction)
            self.primal.run_plainly(name, instruction)

    def _start_iteration(self) -> None:
        iteration, phis = self.frames.next_iteration(self.header), self.counting.instructions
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
