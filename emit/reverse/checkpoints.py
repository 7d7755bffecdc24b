"""The first run of a loop that is redone later: the function's own code, and its checkpoints.
checkpoints.c saves and restores them."""

from gradalog.emit import runtime
from gradalog.emit.primal import Primal
from gradalog.emit.reverse.frames import Frames
from gradalog.emit.reverse.instrumentation import WriteTracker
from gradalog.emit.shadows.pointers import Carried, Pointers
from gradalog.ir.code import Block, Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.types import I64, PTR, VOID, Struct
from gradalog.ir.values import Value, integer, zero


class Registers:
    """Those of a loop's state. They pass through a record on the tape, which is part of it."""

    def __init__(self, pointers: Pointers, header: str) -> None:
        self.builder, plan, phis = pointers.builder, pointers.plan, pointers.counting.instructions
        self.phis = {
            (name, part): phis[name]
            for name in plan.saves_value[header]
            for part in (None, *plan.has_shadow[name])
        }
        types = (
            phi.type if part is None else pointers.width.shadow_type(name, part)
            for (name, part), phi in self.phis.items()
        )
        self.type = Struct(tuple(types))

    def visit(self, primal: Primal, handle: Value, record: Value, at: Value, way: str = "") -> None:
        """At the start of iteration `at`. The phis are taken as they are, or as they will be when
        control comes from the block `way`."""
        fields = []
        for ((_, part), phi), type_ in zip(self.phis.items(), self.type.fields, strict=True):
            value = phi.operands[phi.labels.index(way)] if way else phi.value
            fields.append(value if part is None else primal.shadow_as(type_, value, part))
        self.builder.store(self.builder.pack(fields), record, 8)
        self.builder.call("gradalog.checkpoints.visit", VOID, handle, at)

    def read(self, record: Value) -> Carried:
        values = self.builder.unpack(self.builder.load(self.type, record, 8))
        return dict(zip(self.phis, values, strict=True))


class FirstRun:
    def __init__(self, primal: Primal, frames: Frames, loop: Loop) -> None:
        self.primal, self.frames, self.counting, self.loop = primal, frames, primal.counting, loop
        self.builder, self.plan, self.names = primal.builder, primal.plan, primal.names
        self.header = self.names.block(loop.header)
        self.registers = Registers(primal, self.header)
        self._tracker: WriteTracker | None = None

    def prepare(self) -> None:
        """To be called in the preheader."""
        builder, frames, plan, header = self.builder, self.frames, self.plan, self.header
        frames.save("tape", header, tape := self.primal.heap.tape)
        frames.set("iteration", header, integer(-1))
        if header in plan.keeps_modes:
            frames.save("modes", header, builder.call("llvm.get.fpmode.i64", I64))
        if header not in plan.keeps_state:
            return
        count = self.counting.trips(builder, header) if header in plan.counted else integer(0)
        share, size = plan.checkpointed.get(header), builder.layout.size(self.registers.type)
        budget = integer(max(int(plan.tape_budget) // share, 1) if share else 0)
        handle = builder.call("gradalog.checkpoints.create", PTR, tape, budget, count)
        self._record = runtime.allocate(builder, tape, integer(size))
        self._tracker = WriteTracker(self.primal.context, self.counting, builder, handle)
        self._tracker.keep(self._record, integer(size), "each")
        frames.save("checkpoints", header, handle)
        frames.save("registers", header, self._record)
        for name, when in plan.saves_object[header]:
            self._tracker.keep(*frames.extent(name), when)

    def write(self, block: Block) -> None:
        if self.header in self.plan.skips_first_run:
            return self._skip(block)
        for position, (name, instruction) in enumerate(self.names.instructions(block)):
            if block.name == self.loop.header and position == len(block.phis):
                iteration = self.frames.next_iteration(self.header)
                if self._tracker and self.header in self.plan.checkpointed:
                    self.registers.visit(self.primal, self._tracker.log, self._record, iteration)
            if self._tracker:
                instruction = self._tracker.before(block, name, instruction)
            self.primal.run_plainly(name, instruction)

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
