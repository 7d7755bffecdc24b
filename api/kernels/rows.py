"""The kernel that maps another over an axis: in batches, and then one by one for the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from gradalog.emit.entries import Entry
from gradalog.extract.declared import Source
from gradalog.extract.requests.request import Argument, Request
from gradalog.ir.types import VOID
from gradalog.ir.values import Value, integer
from gradalog.kernels.interface import Settings
from gradalog.kernels.kernel import Kernel, Writer
from gradalog.kernels.requests import LAYOUTS, entry_of, source_of
from gradalog.kernels.trees import Leaf, mapped

_LANES = 8


def _batch(inner: Kernel, axes: Mapping[str, int], settings: Settings) -> Entry:
    arguments = [Argument(Source(name), "scalar") for name in inner.lengths]
    for leaf in inner.inputs:
        is_array, varies = bool(leaf.shape), leaf.name in axes
        source, activity = source_of(leaf, is_array), "vector" if varies else "scalar"
        arguments.append(Argument(source, activity, is_array, lanes_apart=is_array and varies))
    for leaf in inner.outputs:
        arguments.append(Argument(source_of(leaf, True), "vector", True, lanes_apart=True))
    request = Request(
        inner.name,
        "batch",
        tuple(arguments),
        "const",
        LAYOUTS,
        width=_LANES,
        discards_on_failure=True,
    )
    return entry_of(inner, request, settings)


def _with_axis(leaf: Leaf, axis: int, rows: str) -> Leaf:
    return replace(leaf, shape=(*leaf.shape[:axis], rows, *leaf.shape[axis:]))


def _call_at(
    writer: Writer,
    inner: Kernel,
    starts: Mapping[str, Value],
    ends: list[Value],
    row: Value,
    batch: Entry | None = None,
) -> None:
    """For one row, or for a batch from there on. `starts` and `ends` are the mapped inputs and
    the outputs, with their rows first."""

    def address(leaf: Leaf, base: Value) -> Value:
        first = writer.row(leaf, base, row)
        return writer.row_addresses(leaf, first, _LANES) if batch else first

    def passed(leaf: Leaf, base: Value) -> Value:
        if leaf.shape:
            return address(leaf, base)
        first = writer.row(leaf, base, row)
        return first if batch else writer.load(leaf, first)

    inputs = {x.name: passed(x, starts[x.name]) for x in inner.inputs if x.name in starts}
    operands = writer.operands(inner, list(map(address, inner.outputs, ends)), inputs)
    writer.builder.call((batch or inner).name, VOID, *operands)


def over_rows(
    inner: Kernel, axes: Mapping[str, int], out_axis: int, rows: str, settings: Settings
) -> Kernel:
    """`axes` has the mapped axis of each input that has one. `rows` names their length."""

    def position(leaf: Leaf) -> int:
        rank = len(leaf.shape) + 1
        if not -rank <= out_axis < rank:
            raise ValueError(f"out_axes is {out_axis}, but a result has {rank} dimension(s)")
        return out_axis % rank

    def whole(leaf: Leaf) -> Leaf:
        return _with_axis(leaf, axes[leaf.name], rows) if leaf.name in axes else leaf

    result = mapped(lambda leaf: _with_axis(leaf, position(leaf), rows), inner.result)
    entry = None if settings.nested else _batch(inner, axes, settings)
    arguments = tuple(mapped(whole, each) for each in inner.arguments)
    writer = Writer(replace(inner, arguments=arguments, result=result), "rows")
    builder, starts = writer.builder, {}
    for leaf in (each for each in writer.kernel.inputs if each.name in axes):
        starts[leaf.name], axis = writer.inputs[leaf.name], axes[leaf.name]
        if axis:
            order = [axis, *(each for each in range(len(leaf.shape)) if each != axis)]
            copy = writer.scratch(leaf)
            starts[leaf.name] = writer.transpose(leaf, copy, starts[leaf.name], order)
    ends = [
        writer.scratch(_with_axis(leaf, 0, rows)) if position(leaf) else place
        for leaf, place in zip(inner.outputs, writer.outputs, strict=True)
    ]
    call_at, count = partial(_call_at, writer, inner, starts, ends), writer.lengths[rows]
    done: Value = integer(0)
    if entry:
        with builder.repeat(builder.binary("udiv", count, _LANES)) as number:
            call_at(builder.binary("mul", number, _LANES), entry)
        done = builder.binary("and", count, -_LANES)
    with builder.repeat(builder.binary("sub", count, done)) as number:
        call_at(builder.binary("add", done, number))
    for leaf, end, place in zip(inner.outputs, ends, writer.outputs, strict=True):
        if axis := position(leaf):
            order = [*range(1, axis + 1), 0, *range(axis + 1, len(leaf.shape) + 1)]
            writer.transpose(_with_axis(leaf, 0, rows), place, end, order)
    return writer.finish()
