"""Keeps bytes that a custom rule's reverse function reads, and puts them back on the way to it."""

from __future__ import annotations

from collections.abc import Iterator

from gradalog.emit import runtime
from gradalog.emit.context import Context
from gradalog.emit.noting import Ranges
from gradalog.emit.primal import Primal
from gradalog.emit.reverse.frames import DIGEST_SLOTS, Frames
from gradalog.ir.code import Instruction
from gradalog.ir.layout import Layout
from gradalog.ir.names import global_at
from gradalog.ir.types import I64, PTR, VOID, Type
from gradalog.ir.values import Global, Value, integer, spell

Span = tuple[Value, Value]
"""An address, and a number of bytes."""


def _stored(layout: Layout, type_: Type) -> Value:
    return integer(layout.stored_size(type_))


def _overwritten(primal: Primal, name: str, write: Instruction) -> Iterator[Span]:
    builder = primal.builder
    if write.opcode != "store":
        yield write.operands[0], builder.convert(write.operands[2], I64, signed=False)
        return
    value, address = write.operands
    yield address, _stored(builder.layout, value.type)
    for offset in primal.plan.keeps_old_shadow[name]:
        size = _stored(builder.layout, builder.layout.leaf_at(value.type, offset).type)
        for shadow in primal.width.split(builder, primal.address(address)):
            yield builder.offset(shadow, offset), size


def _read(frames: Frames, name: str, call: Instruction, ranges: Ranges) -> Iterator[Span]:
    builder, plan = frames.builder, frames.plan
    for index in plan.keeps_range[name]:
        start, length = ranges.touched(index)
        yield builder.reinterpret(start, PTR), length
    for index, offset, size in plan.keeps_span[name]:
        yield builder.offset(call.operands[index], -offset), integer(size)
    for kept in plan.keeps_object[name]:
        if kept in plan.measured:
            yield frames.get("block", kept), frames.get("size", kept)
        else:
            variable = builder.module.variable(spell(kept[1:]))
            yield Global(PTR, variable.name), integer(builder.layout.size(variable.type))


def _keep(frames: Frames, tape: Value, name: str, spans: list[Span]) -> None:
    builder = frames.builder
    for number, (place, size) in enumerate(spans):
        if name in frames.plan.keeps_visible:
            copy = builder.call("gradalog.kept.make", PTR, tape, place, size)
        else:
            copy = runtime.allocate(builder, tape, size)
            builder.copy_bytes(copy, place, size)
        for role, value in (("place", place), ("length", size), ("copy", copy)):
            frames.save((role, name, number), value)


def keep_before_write(primal: Primal, frames: Frames, name: str, write: Instruction) -> None:
    assert primal.tape is not None
    _keep(frames, primal.tape, name, list(_overwritten(primal, name, write)))


def keep_after_call(
    frames: Frames, tape: Value, name: str, call: Instruction, ranges: Ranges
) -> None:
    _keep(frames, tape, name, list(_read(frames, name, call, ranges)))
    for index in frames.plan.checks_range[name]:
        span = ranges.touched(index)
        digest = frames.builder.call("gradalog.digest", I64, *span)
        for role, value in zip(DIGEST_SLOTS, (*span, digest), strict=True):
            frames.save((role, name, index), value)


def expect_unchanged(context: Context, frames: Frames, name: str, call: Instruction) -> None:
    builder = frames.builder
    for index in frames.plan.checks_range[name]:
        *span, digest = (frames.fetch((role, name, index)) for role in DIGEST_SLOTS)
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
        meet = builder.binary(
            "and", builder.compare("ult", start, last), builder.compare("ult", first, end)
        )
        meet = builder.binary("and", meet, builder.compare("ne", start, 0))
        context.stop_if(builder, context.instruction(call), meet, "rule_aliased")


def put_back(frames: Frames, name: str) -> list[Span]:
    """Gives what the instruction kept, the ranges of a call's operands first."""
    builder = frames.builder
    spans: list[Span] = []
    while frames.has(("place", name, len(spans))):
        number = len(spans)
        spans.append(
            (frames.fetch(("place", name, number)), frames.fetch(("length", name, number)))
        )
    for number, (place, size) in reversed(list(enumerate(spans))):
        copy = frames.fetch(("copy", name, number))
        if name in frames.plan.keeps_visible:
            builder.call("gradalog.kept.exchange", VOID, place, copy)
        else:
            builder.copy_bytes(place, copy, size)
    return spans
