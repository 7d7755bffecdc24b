"""Chooses how a copy or a fill is carried out on shadows, and calls that for each lane."""

from collections.abc import Iterator
from contextlib import contextmanager

from gradalog.emit.shadows.blocks import BlockWriter
from gradalog.emit.shadows.memory import ShadowMemory, Side, SparseAddress
from gradalog.emit.shadows.pointers import Pointers
from gradalog.ir.code import Instruction
from gradalog.ir.types import I64, PTR, VOID, Float, Type
from gradalog.ir.values import NULL, Local, Value


def _is_copy(call: Instruction) -> bool:
    return call.operands[1].type == PTR


def _source(pointers: Pointers, call: Instruction, is_forward: bool) -> list[Side]:
    """The forward sweep reads the pointers of a source without a shadow from the source itself."""
    second = call.operands[1]
    if _is_copy(call) and 0 in pointers.plan.has_shadow[pointers.names.value(second)]:
        return pointers.sides(second)
    return [Side.absent(second if is_forward and _is_copy(call) else NULL)] * pointers.width.count


@contextmanager
def _lane_by_lane(
    pointers: Pointers, name: str, call: Instruction, is_forward: bool
) -> Iterator[BlockWriter]:
    """What is written inside becomes a function, which is called for each lane."""
    writer, builder = BlockWriter(pointers.context, name, call), pointers.builder
    with writer.guarded():
        yield writer
    length = builder.convert(pointers.value(call.operands[2]), I64, signed=False)
    pairs = zip(pointers.sides(call.operands[0]), _source(pointers, call, is_forward), strict=True)
    for target, source in pairs:
        sides = target.shadow, target.present, source.shadow, source.present
        builder.call(writer.builder.function.name, VOID, *sides, length)


def _float_kind(pointers: Pointers, name: str) -> str | None:
    """Of a block whose shadow is not one run of bytes: it is interleaved, or sparse."""
    return pointers.plan.interleaved_block.get(name) or pointers.plan.sparse_block.get(name)


def _float_by_float(pointers: Pointers, call: Instruction, type_: Type, is_forward: bool) -> None:
    """The direction suits blocks that overlap."""
    caller, width = pointers.builder, pointers.width
    target, source = pointers.sides(call.operands[0]), _source(pointers, call, is_forward=False)
    sparse = [pointers.sparse(each) for each in call.operands[:2]]
    given = [value for side in (*target, *source) for value in (side.shadow, side.present)]
    given += [value for each in sparse if each for value in (each.table, each.address)]
    types = [I64, *(value.type for value in given)]
    builder, (length, *parameters) = pointers.context.helper("floats", VOID, types)
    # A test that is constant stays one, so that no code is written for it.
    known = (p if isinstance(v, Local) else v for v, p in zip(given, parameters, strict=True))
    sides = [[Side(next(known), next(known)) for _ in each] for each in (target, source)]
    into, out_of = (
        ShadowMemory(builder, width, own, sparse=each and SparseAddress(next(known), next(known)))
        for own, each in zip(sides, sparse, strict=True)
    )
    has_source, size = source[0].shadow != NULL or out_of.sparse, builder.layout.size(type_)
    count = builder.binary("udiv", length, size)
    if into.sparse and out_of.sparse:
        starts = into.sparse.address, out_of.sparse.address
    else:
        starts = into.sides[0].shadow, out_of.sides[0].shadow
    descending = builder.compare("ugt" if is_forward else "ult", *starts)
    with builder.repeat(count) as index:
        mirrored = builder.binary("sub", builder.binary("sub", count, 1), index)
        offset: Value = builder.binary("mul", builder.select(descending, mirrored, index), size)
        if has_source and is_forward:
            into.write(offset, out_of.read(offset, type_))
        else:
            adjoint = into.read(offset, type_)
            into.clear(offset, type_)
            if has_source:
                out_of.accumulate(offset, adjoint)
    builder.ret()
    bytes_ = caller.convert(pointers.value(call.operands[2]), I64, signed=False)
    caller.call(builder.function.name, VOID, bytes_, *given)


def tangent_of_block(pointers: Pointers, name: str, call: Instruction) -> None:
    if kind := _float_kind(pointers, name):
        return _float_by_float(pointers, call, Float(kind), is_forward=True)
    with _lane_by_lane(pointers, name, call, is_forward=True) as writer:
        writer.tangent(_is_copy(call))


def record_block(pointers: Pointers, name: str, call: Instruction) -> None:
    if not _float_kind(pointers, name):
        with _lane_by_lane(pointers, name, call, is_forward=True) as writer:
            writer.record(_is_copy(call), pointers.is_retyping(call.operands[0]))


def reverse_block(pointers: Pointers, name: str, call: Instruction) -> None:
    if kind := _float_kind(pointers, name):
        return _float_by_float(pointers, call, Float(kind), is_forward=False)
    with _lane_by_lane(pointers, name, call, is_forward=False) as writer:
        for size in pointers.plan.checks_alignment[name]:
            writer.check_alignment(size)
        writer.reverse(pointers.is_retyping(call.operands[0]))
