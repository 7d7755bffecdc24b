"""Reverse mode: the forward sweep, then the control-flow graph backwards."""

from functools import partial

from gradalog.emit.context import Context, Interface
from gradalog.emit.loops import Counting
from gradalog.emit.primal import Primal
from gradalog.emit.reverse.adjoint_rules import Adjoints
from gradalog.emit.reverse.augmented_primal import AugmentedPrimal
from gradalog.emit.reverse.frames import FrameLayout, Frames, PrimalLookup
from gradalog.emit.reverse.lockstep import Lockstep
from gradalog.emit.reverse.recomputation import Recomputation
from gradalog.emit.reverse.relays import Relays
from gradalog.emit.transport import tell
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.types import PTR
from gradalog.ir.unwinding import restore_invokes
from gradalog.ir.values import Value, integer, zero

Merged = list[tuple[Instruction, dict[int, Value]]]
"""A block's phis, each with its adjoints."""


class _Sweep:
    def __init__(self, own: Interface, lookup: PrimalLookup) -> None:
        self.own, self.lookup, self.frames, self.plan = own, lookup, lookup.frames, lookup.plan
        self.builder, self.counting, self.names = lookup.builder, lookup.counting, lookup.names
        self.flow = self.counting.flow
        self.adjoints = Adjoints(lookup)
        self.claims = self.adjoints.updates.claims
        self.labels = {self.names.block(label): label for label in self.flow.order}
        self.blocks = {
            label: self.builder.new_block(f"back.{label}")
            for name, label in reversed(self.labels.items())
            if name in self.plan.retraced
        }
        self.redone = {
            loop.header: Recomputation(self.lookup, loop)
            for loop in self.flow.loops
            if self.names.block(loop.header) in self.plan.redone
        }
        self.lockstep = {
            loop.header: Lockstep(self.adjoints, loop, self._start_of(loop))
            for loop in self.flow.loops
            if self.names.block(loop.header) in self.plan.lockstep
        }

    def write(self, seeds: list[Value]) -> list[Value]:
        """Goes on from the current block, and gives the adjoints of the parameters."""
        builder, originals = self.builder, self.counting.labelled
        last = next(label for label in self.blocks if originals[label].terminator.opcode == "ret")
        builder.jump(self.blocks[last].name)
        for redo in self.redone.values():
            first = len(builder.function.blocks)
            redo.write(partial(self._turn_back, redo.loop))
            if lockstep := self.lockstep.get(redo.loop.header):
                lockstep.forward = {b.name for b in (redo.start, *builder.function.blocks[first:])}
        for label, builder.block in self.blocks.items():
            block = originals[label]
            self.lookup.forget()
            if label == last:
                for (offset, _), seed in zip(self.own.result_actives, seeds, strict=True):
                    self.adjoints.add(block.terminator.operands[0], offset, seed)
            self._block(block)
        pairs = zip(self.own.actives, self.own.active_types, strict=True)
        adjoints = [
            self.adjoints.take_one(self.own.parameters[index], offset, type_) or zero(type_)
            for (index, offset, _), type_ in pairs
        ]
        end = builder.block
        ways_out = [self._leave_after_lanes(each.loop) for each in self.lockstep.values()]
        for lockstep, way_out in zip(self.lockstep.values(), ways_out, strict=True):
            lockstep.write(way_out)
        builder.block = end
        return adjoints

    def _work(self, block: Block) -> list[tuple[str, Instruction]]:
        """What is reversed in the block, in the function's order."""
        plan, own = self.plan, self.names.block(block.name)
        above = self.counting.blocks.get(plan.immediate_dominator.get(own, ""))
        earlier = self.names.instructions(above) if above else ()
        return [(name, each) for name, each in earlier if plan.sunk.get(name) == own] + [
            (name, each)
            for name, each in self.names.instructions(block)
            if name in plan.reverse_work and name not in plan.sunk
        ]

    def _block(self, block: Block) -> None:
        merged: Merged = []
        relays = Relays(self.adjoints, self.names.block(block.name))
        relays.start_iteration()
        for name, instruction in reversed(self._work(block)):
            if instruction.opcode == "phi":
                merged.append((instruction, self.adjoints.take(name)))
            elif name in relays.takers:
                relays.hand_on(name)
            else:
                self.adjoints.reverse(name, instruction)
        self.adjoints.flush()
        if block.name != self.flow.entry:
            self._leave(block, merged)

    def _start_of(self, loop: Loop) -> Block:
        """The block with which the reverse sweep starts each iteration."""
        redo = self.redone.get(loop.header)
        return redo.start if redo else self.blocks[self.flow.latch(loop)]

    def _leave_after_lanes(self, loop: Loop) -> str:
        """Each sum's adjoint then waits as it does between any two iterations."""
        header, latch = self.counting.labelled[loop.header], self.flow.latch(loop)
        self.builder.block = block = self.builder.new_block("passed")
        merged = [
            (phi, self.adjoints.take(self.names.value(phi.incoming(latch))))
            for phi in header.phis
            if self.names.value(phi.value) in self.plan.reverse_work
        ]
        self.builder.jump(self._edge(header, self.flow.preheader(loop), merged))
        return block.name

    def _leave(self, block: Block, merged: Merged) -> None:
        builder, plan, name = self.builder, self.plan, self.names.block(block.name)
        ways = self.flow.predecessors[block.name]
        if earlier := plan.skips_to.get(name):
            builder.jump(self.blocks[self.labels[earlier]].name)
        elif name in plan.loop:
            if block.name in self.redone:
                self.redone[block.name].end_iteration()
            preheader, latch = (self.labels[each] for each in plan.loop[name])
            final = self.frames.get("final", name) if name in plan.ascends else 0
            done = builder.compare("eq", self.frames.get("iteration", name), final)
            out, back = (self._edge(block, way, merged) for way in (preheader, latch))
            builder.branch(done, out, back)
            if block.name in self.lockstep:
                self.lockstep[block.name].ways_on = out, back
        elif name in plan.entered_if:
            taken = self.labels[plan.entered_if[name][1]]
            fork = self.counting.blocks[plan.immediate_dominator[name]]
            condition = self.lookup.value(fork.terminator.operands[0])
            ordered = sorted(ways, key=lambda way: way != taken)
            builder.branch(condition, *(self._edge(block, way, merged) for way in ordered))
        elif len(ways) > 1:
            index = self.frames.fetch("edge", name)
            builder.switch(index, [self._edge(block, way, merged) for way in ways])
        else:
            builder.jump(self._edge(block, ways[0], merged))

    def _edge(self, block: Block, source: str, merged: Merged) -> str:
        """Writes the way back from a block to one predecessor, and gives its label."""
        builder, frames, flow = self.builder, self.frames, self.flow
        fork, edge = builder.block, builder.new_block("edge")
        builder.block = edge
        self.lookup.forget()
        for phi, adjoints in merged:
            for offset, adjoint in adjoints.items():
                self.adjoints.add(phi.incoming(source), offset, adjoint)
        self.adjoints.flush()
        if source != block.name:
            Relays(self.adjoints, self.names.block(block.name)).depart()
        if block.name in self.redone and source not in self.redone[block.name].loop.blocks:
            self.redone[block.name].depart()
        own = self.names.block(block.name)
        if own in self.plan.loop and self.names.block(source) == self.plan.loop[own].preheader:
            self.claims.depart(own)
        target, loop = self.blocks[source].name, flow.loop_of[block.name]
        target = self._enter_loops(source, block.name) or target
        if loop and loop.header == block.name and source in loop.blocks:
            header = self.names.block(block.name)
            step = 1 if header in self.plan.ascends else -1
            following = builder.binary("add", frames.get("iteration", header), step, "nsw")
            frames.set("iteration", header, following)
            if frames.has("previous", header):
                frames.set("frame", header, frames.fetch("previous", header))
            target = self._next_iteration(loop)
            builder.add(self.lookup.context.back_edge(Instruction("br", labels=(target,)), header))
        else:
            builder.jump(target)
        builder.block = fork
        return edge.name

    def _next_iteration(self, loop: Loop) -> str:
        """The block to go on to, once the loop's counter has moved."""
        header, lockstep = self.names.block(loop.header), self.lockstep.get(loop.header)
        start = self._start_of(loop).name
        anew = lockstep.gate.name if lockstep else start
        target = anew if header in self.plan.lanes_resume else start
        if header in self.plan.claims_by_halves:
            target = self.claims.halfway(header, target, anew)
        if lockstep:
            lockstep.next_iteration = target
        return target

    def _loops_between(self, source: str, target: str) -> list[Loop]:
        """Those that an edge leaves, the outermost first."""
        left, loop = [], self.flow.loop_of[source]
        while loop and target not in loop.blocks:
            left.append(loop)
            loop = loop.parent
        return left[::-1]

    def _turn_back(self, loop: Loop, source: str) -> None:
        """From the block at which a redone iteration ended, into its reverse."""
        self.lookup.forget()
        self.builder.jump(self._enter_loops(source, loop.header) or self.blocks[source].name)

    def _enter_loops(self, source: str, target: str) -> str | None:
        """Those that an edge leaves. Gives the block to go on to, unless that is the source's."""
        for loop in self._loops_between(source, target):
            if (header := self.names.block(loop.header)) in self.plan.may_be_idle:
                is_idle = self.adjoints.are_zero(self.plan.loop_gives[header])
                busy = self.builder.new_block("busy")
                self.builder.branch(is_idle, self.blocks[self.flow.preheader(loop)].name, busy.name)
                self.builder.block = busy
            self._enter_last_iteration(header)
            self.claims.arrive(header)
            if redo := self.redone.get(loop.header):
                redo.arrive()
            if lockstep := self.lockstep.get(loop.header):
                return lockstep.arrive()
            if redo:
                return redo.start.name
        return None

    def _enter_last_iteration(self, header: str) -> None:
        frames = self.frames
        if frames.has("trips", header):
            last = frames.fetch("trips", header)
        else:
            last = self.counting.last_iteration(self.builder, header, self.lookup.value)
            frames.set("count", header, self.builder.binary("add", last, 1))
        frames.set("iteration", header, last)
        if header in self.plan.ascends:
            frames.set("final", header, last)
            frames.set("iteration", header, integer(0))
            Relays(self.adjoints, header).arrive()
        if frames.has("frame", header):
            frames.set("frame", header, frames.fetch("frame", header))
        for name in frames.layout.columns_of[header]:
            frames.set("column", name, frames.fetch("column", name))


def _write_reverse_half(own: Interface, layout: FrameLayout, counting: Counting) -> None:
    context, parameters = layout.context, own.function.parameters
    types = [parameters[index].type for index in own.passed_back]
    types += [own.shadows[key] for key in own.shadows_passed_back]
    extra = [*[PTR] * own.framed, *types, *own.result_active_types]
    builder, given = context.derive(own.function, "reverse", own.active_types, extra, own=False)
    lookup = PrimalLookup(context, Frames(layout, builder), counting)
    if own.framed:
        lookup.frames.set("frame", counting.names.function, given.pop(0))
    for index, part in [*((i, None) for i in own.passed_back), *own.shadows_passed_back]:
        lookup.given[own.parameters[index], part] = given.pop(0)
    builder.ret(builder.pack(_Sweep(own, lookup).write(given)))


def write_reverse(context: Context, origin: Function) -> None:
    """A "record" half and a "reverse" half, or one "gradient" with both sweeps."""
    plan, own = context.plan, Interface(context, origin)
    counting = Counting(plan, origin)
    layout, names = FrameLayout(context, counting), counting.names
    whole = names.function in plan.both_sweeps
    results = [*own.primal_results, *(own.active_types if whole else [PTR] * own.framed)]
    extra = [*own.shadows.values(), PTR, *(own.result_active_types if whole else [])]
    role = "gradient" if whole else "record"
    builder, given = context.derive(origin, role, results, extra, own=True)
    tape = given.pop(len(own.shadows))
    primal, frames = Primal(context, counting, builder, tape, None), Frames(layout, builder)
    primal.take_shadows(own, given)
    arguments = dict(primal.shadows)
    builder.block, values = AugmentedPrimal(primal, frames).write()
    if whole:
        tell(context, builder, "turn")
        lookup = PrimalLookup(context, frames, counting)
        lookup.given = {(names.value(p.value), None): p.value for p in origin.parameters}
        lookup.given.update(arguments.items())
        values += _Sweep(own, lookup).write(given)
    builder.ret(builder.pack(values))
    restore_invokes(builder)
    if not whole and names.function in plan.reversed:
        _write_reverse_half(own, layout, counting)
