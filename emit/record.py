"""The forward sweep of reverse mode: the function itself, which fills its frames on the way."""

from __future__ import annotations

from gradalog.emit.counting import Counting
from gradalog.emit.custom import CustomCall
from gradalog.emit.frames import Frames
from gradalog.emit.primal import Primal
from gradalog.ir.code import Block, Instruction
from gradalog.ir.types import PTR
from gradalog.ir.values import NULL, Value, integer, zero


class Recorder:
    def __init__(self, primal: Primal, frames: Frames, counting: Counting) -> None:
        assert primal.tape is not None
        self.primal, self.frames, self.counting, self.tape = primal, frames, counting, primal.tape
        self.builder, self.decisions, self.names = primal.builder, primal.decisions, primal.names
        flow = primal.flow
        self._latches = set(map(flow.latch, flow.loops))
        self._entered_from = {
            flow.preheader(loop): self.names.block(loop.header) for loop in flow.loops
        }

    def write(self) -> tuple[Block, list[Value]]:
        """Leaves the returning block open. Gives it, with the results and the function's frame."""
        builder, function = self.builder, self.names.function
        frame = (
            [self.frames.reserve(function, self.tape)]
            if self.decisions.holds("framed", function)
            else []
        )
        for block in self.primal.blocks():
            instructions = list(self.names.instructions(block))
            phis = len(block.phis)
            for name, phi in instructions[:phis]:
                self.primal.run(name, phi)
            self._enter(block.name)
            for index, (name, instruction) in enumerate(instructions[:-1]):
                if index >= phis:
                    self._run(name, instruction)
                self._save(name, instruction)
            if block.name in self._entered_from:
                self._prepare_loop(self._entered_from[block.name])
            if block.terminator.opcode == "ret":
                end = builder.block, [*self.primal.results(block.terminator), *frame]
            else:
                is_latch = block.name in self._latches
                builder.add(
                    self.primal.context.back_edge(block.terminator)
                    if is_latch
                    else block.terminator
                )
        return end

    def _run(self, name: str, instruction: Instruction) -> None:
        if callee := self.primal.differentiated_callee(name):
            more = self.primal.call(
                name, instruction, callee, "record", [self.tape], [PTR] * callee.framed
            )
            for frame in more:
                self.frames.save(("frame", name, 0), frame)
            return
        if self.decisions.holds("custom_call", name):
            custom = CustomCall(self.primal.context, name, instruction)
            self.frames.save(("frame", name, 0), custom.record(self.builder, self.primal.side))
            return
        self.primal.run(name, instruction)
        if instruction.opcode == "store" and self.decisions.holds(
            "retyping_address", self.names.value(instruction.operands[1])
        ):
            context = self.primal.context
            for offset, type_ in context.pieces(name) + context.cleared(name, instruction):
                if not self.decisions.holds("pointer_store", name, offset):
                    self.primal.write_shadow(instruction, offset, zero(type_))

    def _save(self, name: str, instruction: Instruction) -> None:
        if self.frames.has(("value", name, 0)):
            self.frames.save(("value", name, 0), instruction.value)
        for part in self.decisions.column("has_shadow", name):
            if self.frames.has(("shadow", name, part)):
                self.frames.save(
                    ("shadow", name, part), self.primal.shadow(instruction.value, part)
                )

    def _prepare_loop(self, header: str) -> None:
        frames, framed = self.frames, self.decisions.holds("framed", header)
        if framed or frames.has(("trips", header, 0)):
            frames.set("iteration", header, integer(-1))
        if framed and self.decisions.holds("counted", header):
            last = self.counting.last_iteration(self.builder, header, lambda value: value)
            count = self.builder.binary("add", last, 1)
            frames.save(("frame", header, 0), frames.reserve(header, self.tape, count))
        elif framed:
            frames.set("frame", header, NULL)

    def _enter(self, label: str) -> None:
        builder, frames, block = self.builder, self.frames, self.names.block(label)
        if frames.has(("edge", block, 0)):
            key = ("edge", block, 0)
            type_ = frames.layout.frames[frames.layout.home[key]].types[key]
            ways = {way: number for number, way in enumerate(self.primal.flow.predecessors[label])}
            edges = self.primal.edges_into(label)
            frames.save(
                key, builder.phi(type_, *((integer(ways.get(e, 0), type_), e) for e in edges))
            )
        if self.decisions.holds("framed", block) or frames.has(("trips", block, 0)):
            iteration = builder.binary("add", frames.get("iteration", block), 1, "nsw")
            frames.set("iteration", block, iteration)
            if frames.has(("trips", block, 0)):
                frames.save(("trips", block, 0), iteration)
        if frames.has(("previous", block, 0)):
            previous = frames.get("frame", block)
            frames.save(("frame", block, 0), frames.reserve(block, self.tape))
            frames.save(("previous", block, 0), previous)
