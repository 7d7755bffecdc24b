"""Keeps bytes that a custom rule's reverse function reads, and puts them back on the way to it."""

from collections.abc import Iterator

from gradalog.emit import runtime
from gradalog.emit.context import Context
from gradalog.emit.nests import written_by
from gradalog.emit.noting import Ranges
from gradalog.emit.primal import Primal
from gradalog.emit.reverse.frames import DIGEST_SLOTS, Frames
from gradalog.ir.code import Instruction
from gradalog.ir.names import global_at
from gradalog.ir.types import I64, PTR, VOID
from gradalog.ir.values import Value, integer

Span = tuple[Value, Value]
"""An address, and a number of bytes."""


def _overwritten(primal: Primal, name: str, write: Instruction) -> Iterator[Span]:
    builder = primal.builder
    address, size = written_by(builder, write)
    yield address, size
    for offset in primal.plan.keeps_old_shadow[name]:
        leaf = builder.layout.leaf_at(write.operands[0].type, offset)
        for shadow in primal.width.split(builder, primal.address(address)):
            yield builder.offset(shadow, offset), integer(builder.layout.stored_size(leaf.type))


def _read(frames: Frames, name: str, call: Instruction, ranges: Ranges) -> Iterator[Span]:
    builder, plan = frames.builder, frames.plan
    for index in plan.keeps_range[name]:
        start, length = ranges.touched(index)
        yield builder.reinterpret(start, PTR), length
    for index, offset, size in plan.keeps_span[name]:
        yield builder.offset(call.operands[index], -offset), integer(size)
    yield from map(frames.extent, plan.keeps_object[name])


def _keep(frames: Frames, tape: Value, name: str, spans: list[Span]) -> None:
    builder = frames.builder
    for number, (place, size) in enumerate(spans):
        if name in frames.plan.keeps_visible:
            copy = builder.call("gradalog.kept.make", PTR, tape, place, size)
        else:
            copy = runtime.allocate(builder, tape, size)
            builder.copy_bytes(copy, place, size)
        for role, value in (("place", place), ("length", size), ("copy", copy)):
            frames.save(role, name, value, number)


def keep_before_write(primal: Primal, frames: Frames, name: str, write: Instruction) -> None:
    _keep(frames, primal.heap.tape, name, list(_overwritten(primal, name, write)))


def keep_after_call(
    frames: Frames, tape: Value, name: str, call: Instruction, ranges: Ranges
) -> None:
    _keep(frames, tape, name, list(_read(frames, name, call, ranges)))
    for index in frames.plan.checks_range[name]:
        span = ranges.touched(index)
        digest = frames.builder.call("gradalog.digest", I64, *span)
        for role, value in zip(DIGEST_SLOTS, (*span, digest), strict=True):
            frames.save(role, name, value, index)


def expect_unchanged(context: Context, frames: Frames, name: str, call: Instruction) -> None:
    builder = frames.builder
    for index in frames.plan.checks_range[name]:
        *span, digest = (frames.fetch(role, name, index) for role in DIGEST_SLOTS)
        changed = builder.compare("ne", builder.call("gradalog.digest", I64, *span), digest)
        context.stop_if(builder, call, changed, "rule_aliased")


def expect_apart(primal: Primal) -> None:
    """To be called as the requested function starts."""
    builder, context, plan = primal.builder, primal.context, primal.plan
    parameters = {primal.names.value(p.value): p.value for p in primal.origin.parameters}

    def bounds(way: str, depth: int) -> tuple[Value, Value]:
        place = parameters.get(way) or global_at(way)
        start = builder.reinterpret(builder.load(PTR, place, 1) if depth else place, I64)
        return start, builder.binary("add", start, plan.way_size[way, depth])

    for call, read, depth, written, beyond in plan.must_differ:
        (start, end), (first, last) = bounds(read, depth), bounds(written, beyond)
        sides = builder.compare("ult", start, last), builder.compare("ult", first, end)
        meet = builder.binary("and", *sides)
        meet = builder.binary("and", meet, builder.compare("ne", start, 0))
        context.stop_if(builder, context.instruction(call), meet, "rule_aliased")


def put_back(frames: Frames, name: str) -> list[Span]:
    """Gives what the instruction kept, the ranges of a call's operands first."""
    builder = frames.builder
    spans: list[Span] = []
    while frames.has("place", name, len(spans)):
        place, size = (frames.fetch(role, name, len(spans)) for role in ("place", "length"))
        spans.append((place, size))
    for number, (place, size) in reversed(list(enumerate(spans))):
        copy = frames.fetch("copy", name, number)
        if name in frames.plan.keeps_visible:
            builder.call("gradalog.kept.exchange", VOID, place, copy)
        else:
            builder.copy_bytes(place, copy, size)
    return spans
