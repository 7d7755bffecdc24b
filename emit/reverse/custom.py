"""Calls a custom rule in both sweeps, and keeps the bytes that its reverse function reads."""

from dataclasses import replace

from gradalog.emit import runtime
from gradalog.emit.custom import CustomCall
from gradalog.emit.extents import extent_behind, written_operands
from gradalog.emit.primal import Primal
from gradalog.emit.reverse.frames import Frames
from gradalog.emit.reverse.instrumentation import Footprint
from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.code import Instruction
from gradalog.ir.types import I64, PTR, VOID, Float
from gradalog.ir.values import Value, integer, zero


def _keep(frames: Frames, tape: Value, name: str, spans: list[tuple[Value, Value]]) -> None:
    builder = frames.builder
    for number, (place, size) in enumerate(spans):
        if name in frames.plan.keeps_visible:
            copy = builder.call("gradalog.kept.make", PTR, tape, place, size)
        else:
            copy = runtime.allocate(builder, tape, size)
            builder.copy_bytes(copy, place, size)
        frames.save("kept", name, builder.pack([place, size, copy]), number)


def put_back(frames: Frames, name: str) -> list[tuple[Value, Value]]:
    """Gives the address and the bytes of each span that was kept, a call's operands first."""
    builder, numbers = frames.builder, range(frames.layout.kept_spans(name))
    kept = [builder.unpack(frames.fetch("kept", name, number)) for number in numbers]
    for place, size, copy in reversed(kept):
        if name in frames.plan.keeps_visible:
            builder.call("gradalog.kept.exchange", VOID, place, copy)
        else:
            builder.copy_bytes(place, copy, size)
    return [(place, size) for place, size, _ in kept]


def keep_before_write(primal: Primal, frames: Frames, name: str, write: Instruction) -> None:
    builder, plan = primal.builder, primal.plan
    spans = [
        (write.operands[index], extent_behind(builder, plan, write, index).span(builder))
        for index in written_operands(plan, write)
    ]
    if name in plan.restores and name in plan.keeps_whole:
        spans = [frames.extent(plan.keeps_whole[name])]
    for offset in plan.keeps_old_shadow[name]:
        leaf = builder.layout.leaf_at(write.operands[0].type, offset)
        size = integer(builder.layout.stored_size(leaf.type))
        lanes = primal.width.split(builder, primal.address(write.operands[1]))
        spans += [(builder.offset(shadow, offset), size) for shadow in lanes]
    _keep(frames, primal.heap.tape, name, spans)


class ReverseRule(CustomCall):
    def __init__(self, pointers: Pointers, frames: Frames, name: str, role: str) -> None:
        super().__init__(pointers, name, pointers.counting.instructions[name])
        self.frames, self.footprint = frames, Footprint.of(pointers, name, role)

    def _redirected(self, call: Instruction) -> Instruction:
        return self.footprint.followed(call)

    def augment(self, tape: Value) -> None:
        builder, frames, plan, name = self.builder, self.frames, self.plan, self.name
        scalars = self._run("augment", self._arguments())
        if name in plan.result_start:
            self._set_result(scalars[plan.result_start[name] :])
        else:
            builder.add(replace(self.call, labels=()))
        frames.save("frame", name, builder.pack(scalars[: len(plan.rule_tape[name])]))
        touched = map(self.footprint.touched, plan.keeps_range[name])
        spans = [(builder.reinterpret(start, PTR), length) for start, length in touched]
        for index, offset, size in plan.keeps_span[name]:
            spans.append((builder.offset(self.call.operands[index], -offset), integer(size)))
        _keep(frames, tape, name, [*spans, *map(frames.extent, plan.keeps_object[name])])
        for index in plan.checks_range[name]:
            span = self.footprint.touched(index)
            digest = builder.call("gradalog.kept.digest", I64, *span)
            frames.save("digest", name, builder.pack([*span, digest]), index)

    def reverse(self, adjoint: Value | None) -> list[tuple[Value, Value]]:
        """Gives each float argument with its adjoint."""
        builder, frames, name, call = self.builder, self.frames, self.name, self.call
        taped, kept = builder.unpack(frames.fetch("frame", name)), put_back(frames, name)
        for index in self.plan.checks_range[name]:
            start, length, digest = builder.unpack(frames.fetch("digest", name, index))
            now = builder.call("gradalog.kept.digest", I64, start, length)
            self.pointers.stop_if(call, "rule_aliased", builder.compare("ne", now, digest))
        width, given, lanes = self.pointers.width, self._arguments(), []
        for lane in range(width.count):
            seed = width.split(builder, adjoint)[lane] if adjoint else zero(call.type)
            seeds = [seed] * isinstance(call.type, Float)
            lanes.append(self._run("reverse", [*given, *seeds, *taped]))
        for index, span in zip(self.plan.keeps_range[name], kept, strict=False):
            self.pointers.stop_if(call, "rule_strays", self.footprint.strays(index, *span))
        floats = [value for value in call.operands if isinstance(value.type, Float)]
        return [(v, width.join(builder, each)) for v, *each in zip(floats, *lanes, strict=True)]
