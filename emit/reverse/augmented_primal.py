"""The forward sweep of reverse mode: the function itself, which fills its frames on the way."""

from dataclasses import replace
from functools import partial

from gradalog.emit import runtime
from gradalog.emit.fixed_points import solve
from gradalog.emit.primal import Primal
from gradalog.emit.reverse.checkpoints import Checkpoints
from gradalog.emit.reverse.claims import measure_ranges
from gradalog.emit.reverse.custom import ReverseRule, keep_before_write
from gradalog.emit.reverse.following import Follower
from gradalog.emit.reverse.frames import Frames
from gradalog.emit.reverse.instrumentation import WriteTracker
from gradalog.emit.reverse.summaries import call_and_keep
from gradalog.emit.reverse.turns import taking_turn
from gradalog.emit.shadows.memory import Carried, Pointers
from gradalog.emit.transport import open_log
from gradalog.ir.code import Block, Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.types import I32, I64, PTR, Struct
from gradalog.ir.values import NULL, Value, integer, zero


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
        self.type, self.checkpoints = Struct(tuple(types)), Checkpoints(pointers, header)

    def visit(self, primal: Primal, handle: Value, record: Value, at: Value, way: str = "") -> None:
        """At the start of iteration `at`. The phis are taken as they are, or as they will be when
        control comes from the block `way`."""
        fields = []
        for ((_, part), phi), type_ in zip(self.phis.items(), self.type.fields, strict=True):
            value = phi.incoming(way) if way else phi.value
            fields.append(value if part is None else primal.shadow_as(type_, value, part))
        self.builder.store(self.builder.pack(fields), record, 8)
        self.checkpoints.visit(handle, at)

    def read(self, record: Value) -> Carried:
        values = self.builder.unpack(self.builder.load(self.type, record, 8))
        return dict(zip(self.phis, values, strict=True))


def _spared(primal: Primal, name: str, instruction: Instruction) -> Instruction:
    """An unread store keeps its checks, and LLVM drops the rest."""
    if name not in primal.plan.unread_store:
        return instruction
    new, address = instruction.operands
    old = primal.builder.load(new.type, address, instruction.alignment)
    return replace(instruction, operands=(old, address))


class _FirstRun:
    """Of a loop that is redone later: the function's own code, and its checkpoints."""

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
        if setting := plan.keeps_setting.get(header):
            frames.save("setting", header, builder.call(setting[0], I32))
        if header in plan.copies_outer_state:
            frames.save("copy", header, builder.call("gradalog.checkpoints.copy", PTR, tape))
        if header not in plan.keeps_state:
            return
        count = self.counting.trips(builder, header) if header in plan.counted else integer(0)
        share, size = plan.checkpointed.get(header), builder.layout.size(self.registers.type)
        budget = integer(max(int(plan.tape_budget) // share, 1) if share else 0)
        self._handle, log = self.registers.checkpoints.create(tape, budget, count)
        self._record = runtime.allocate(builder, tape, integer(size))
        self._tracker = WriteTracker(self.primal.context, self.counting, builder, log)
        frames.save("checkpoints", header, self._handle)
        frames.save("registers", header, self._record)
        if header in plan.collective:
            frames.save("writes", header, log)
        kept: list[tuple[Value, Value, str]] = [(self._record, integer(size), "each")]
        if header in plan.keeps_log:
            opening = partial(open_log, self.primal.context, builder, tape)
            frames.save("log", header, received := self.registers.checkpoints.once(opening))
            kept.append((received, integer(8), "each"))
        kept += [(*frames.extent(name), when) for name, when in plan.saves_object[header]]
        self.registers.checkpoints.keep(self._handle, kept)

    def write(self, block: Block) -> None:
        if self.header in self.plan.skips_first_run:
            return self._skip(block)
        for position, (name, instruction) in enumerate(self.names.instructions(block)):
            if block.name == self.loop.header and position == len(block.phis):
                iteration = self.frames.next_iteration(self.header)
                if self._tracker and self.header in self.plan.checkpointed:
                    self.registers.visit(self.primal, self._handle, self._record, iteration)
            if not self.primal.runs(name):
                continue
            if self._tracker and self.header in self.plan.followed:
                Follower(self.primal, self._tracker.log, True).run(block, name, instruction)
                continue
            if self._tracker:
                instruction = self._tracker.before(block, name, instruction)
            self.primal.run_plainly(name, _spared(self.primal, name, instruction))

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


class AugmentedPrimal:
    def __init__(self, primal: Primal, frames: Frames) -> None:
        self.primal, self.frames, self.tape = primal, frames, primal.heap.tape
        self.builder, self.plan, self.names = primal.builder, primal.plan, primal.names
        self.context, self.counting, self.flow = primal.context, primal.counting, primal.flow

    def write(self) -> tuple[Block, list[Value]]:
        """Leaves the returning block open. Gives it, with the results and the function's frame."""
        builder, function, frames = self.builder, self.names.function, self.frames
        framed = function in self.plan.framed
        frame = [frames.reserve(function, self.tape)] if framed else []
        for name in filter(self.counting.instructions.get, self.plan.measured):
            frames.set("block", name, NULL)
            frames.set("size", name, integer(0))
        if function == self.plan.root:
            self.primal.checks.ways_apart()
        first_runs = self._first_runs()
        for block in self.primal.blocks():
            if block.name in first_runs:
                first_runs[block.name].write(block)
                continue
            self._body(block)
            if block.terminator.opcode == "ret":
                end = builder.block, [*self.primal.results(block.terminator), *frame]
                continue
            for label in filter(first_runs.get, block.successors):
                first_runs[label].prepare()
            self._end(block)
        return end

    def _first_runs(self) -> dict[str, _FirstRun]:
        """By their blocks, of the outermost redone loops among those that are written."""
        runs: dict[str, _FirstRun] = {}
        around = self.primal.loop
        for loop in sorted(self.flow.loops, key=lambda each: len(each.blocks)):
            is_written = not around or (loop is not around and loop.header in around.blocks)
            if is_written and self.names.block(loop.header) in self.plan.redone:
                runs.update(dict.fromkeys(loop.blocks, _FirstRun(self.primal, self.frames, loop)))
        return runs

    def write_iteration(self) -> None:
        """Of the loop that is being redone, whose phis are given."""
        first_runs = self._first_runs()
        for block in self.primal.blocks():
            if block.name in first_runs:
                first_runs[block.name].write(block)
                continue
            self._body(block)
            for label in filter(first_runs.get, block.successors):
                first_runs[label].prepare()
            self._end(block)

    def _body(self, block: Block) -> None:
        redone, (*instructions, _) = self.primal.loop, self.names.instructions(block)
        instructions = [pair for pair in instructions if self.primal.runs(pair[0])]
        if not redone or block.name != redone.header:
            for name, instruction in instructions:
                if instruction.opcode == "phi":
                    self.primal.run(name, instruction)
            self._enter(block.name)
        for name, instruction in instructions:
            if instruction.opcode != "phi":
                with taking_turn(self.primal, name, self.frames):
                    self._run(name, instruction)
            self._save(name, instruction)

    def _end(self, block: Block) -> None:
        self.primal.checks.before_nests(block)
        for header in self.counting.loops_entered(block):
            measure_ranges(self.primal, self.frames, header)
            if header not in self.plan.redone:
                self._prepare_loop(header)
        loop = self.flow.loop_of[block.name]
        *_, (name, last) = self.names.instructions(block)
        self.primal.checks.before(name, last)
        if loop and loop.header in last.labels:
            last = self.context.back_edge(last, self.names.block(loop.header))
        self.builder.add(last)

    def _run(self, name: str, instruction: Instruction) -> None:
        if callee := self.primal.differentiated_callee(name):
            record = partial(self.primal.call, name, callee, "record", [self.tape])
            if name in self.plan.solves:
                solver, *frames = solve(self.primal, self.tape, name, record)
                self.frames.save("solver", name, solver)
            else:
                frames = record()
            for frame in frames:
                self.frames.save("frame", name, frame)
            return
        if name in self.plan.custom_call:
            return ReverseRule(self.primal, self.frames, name, "augment").augment(self.tape)
        if self.frames.layout.keeps_bytes(name):
            keep_before_write(self.primal, self.frames, name, instruction)
        elif name in self.plan.restores:
            (new, address), scopes = instruction.operands, self.context.scopes.primal()
            old = self.builder.load(new.type, address, instruction.alignment, scopes)
            self.frames.save("old", name, old)
        if name in self.plan.summarised:
            return call_and_keep(self.primal, self.frames, name)
        self.primal.run(name, _spared(self.primal, name, instruction))
        if name in self.plan.measured:
            self.frames.set("block", name, instruction.value)
            self.frames.set("size", name, self.primal.heap.extent(name, instruction)[0])
            self.frames.set("shadow", name, self.primal.shadow(instruction.value))
        is_store = instruction.opcode == "store" and name not in self.plan.spares_shadow
        if is_store and self.primal.is_retyping(instruction.operands[1]):
            written = self.context.pieces(name) + self.context.cleared(name, instruction)
            for offset, type_ in written:
                if offset not in self.plan.pointer_store[name]:
                    self.primal.memory(instruction).clear(offset, type_)

    def _save(self, name: str, instruction: Instruction) -> None:
        if self.frames.has("value", name):
            self.frames.save("value", name, instruction.value)
        for part in self.plan.has_shadow[name]:
            if self.frames.has("shadow", name, part):
                type_ = self.primal.width.shadow_type(name, part)
                shadow = self.primal.shadow_as(type_, instruction.value, part)
                self.frames.save("shadow", name, shadow, part)

    def _counts(self, header: str) -> bool:
        """Whether the forward sweep needs the number of the loop's iteration."""
        has_columns = bool(self.frames.layout.columns_of.get(header))
        return header in self.plan.framed or self.frames.has("trips", header) or has_columns

    def _prepare_loop(self, header: str) -> None:
        builder, frames, layout = self.builder, self.frames, self.frames.layout
        framed = header in self.plan.framed
        for name in layout.shared_across[header]:
            frames.save("column", name, NULL)
        if self._counts(header):
            frames.set("iteration", header, integer(-1))
        if header not in self.plan.counted:
            if framed:
                frames.set("frame", header, NULL)
        elif self._counts(header):
            count = self.counting.trips(builder, header)
            if framed:
                frames.save("frame", header, frames.reserve(header, self.tape, count))
            for name in layout.columns_of[header]:
                _, type_ = layout.shared["value", name, 0]
                size = builder.binary("mul", count, builder.layout.size(type_))
                if self.plan.shared_slot[name] == header:
                    column = runtime.allocate(builder, self.tape, size)
                else:
                    known = frames.fetch("column", name)
                    column = builder.call("gradalog.tape.take_once", PTR, self.tape, size, known)
                frames.set("column", name, column)
                frames.save("column", name, frames.get("column", name))

    def _enter(self, label: str) -> None:
        builder, frames, block = self.builder, self.frames, self.names.block(label)
        if frames.has("edge", block):
            key = ("edge", block, 0)
            type_ = frames.layout.frames[frames.layout.home[key]].types[key]
            ways = {way: number for number, way in enumerate(self.primal.flow.predecessors[label])}
            edges = [(integer(ways.get(e, 0), type_), e) for e in self.primal.edges_into[label]]
            frames.save("edge", block, builder.phi(type_, *edges))
        if self._counts(block):
            frames.next_iteration(block)
        if frames.has("previous", block):
            previous = frames.get("frame", block)
            frames.save("frame", block, frames.reserve(block, self.tape))
            frames.save("previous", block, previous)
