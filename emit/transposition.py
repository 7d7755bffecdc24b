"""Runs a summary's body the other way. A body is linear in the derivatives, so its own derivative
in reverse mode is the body of the other mode."""

from collections.abc import Sequence
from typing import NamedTuple

from gradalog.emit.context import Context
from gradalog.emit.extents import Extent
from gradalog.ir.builder import Builder
from gradalog.ir.targets import call_of
from gradalog.ir.types import I32, PTR, VOID, Type
from gradalog.ir.values import NULL, Global, Value


class Argument(NamedTuple):
    """Of a body. A pointer to derivatives comes with their type and extent."""

    value: Value
    element: Type | None = None
    extent: Extent | None = None


def _marker(builder: Builder, name: str) -> Value:
    """The program's own may be static."""
    name = f"gradalog.{name}"
    builder.module.variables.setdefault(name, f"@{name} = external global {I32}")
    return Global(PTR, name)


def _point(builder: Builder, element: Type, extent: Extent, number: int) -> Value:
    """Derivatives at which to run the body. Any would do, but that a body may skip zeros."""
    block = builder.call("gradalog.buffer.allocate", PTR, extent.span(builder))
    with extent.each_element(builder, builder.layout.size(element)) as offset:
        start = builder.real(2**0.5 + number * 3**0.5, element)
        divisor = builder.binary("fadd", builder.convert(offset, element), start)
        builder.store(builder.binary("fdiv", start, divisor), builder.offset(block, offset))
    return block


def call_transposed(
    context: Context, builder: Builder, body: str, arguments: Sequence[Argument]
) -> None:
    """Writes a request, which the driver resolves like the program's own."""
    module, types = builder.module, [each.value.type for each in arguments]
    linear, given = context.helper("linear", VOID, types)
    linear.add(call_of(module.header(body), given))
    linear.ret()
    operands: list[Value] = [Global(PTR, linear.function.name)]
    blocks = []
    for number, (value, element, extent) in enumerate(arguments):
        if element and extent:
            blocks.append(block := _point(builder, element, extent, number))
            point = builder.select(builder.compare("eq", value, NULL), NULL, block)
            operands += [_marker(builder, "enzyme_dup"), point, value]
        else:
            operands += [_marker(builder, "enzyme_const"), value]
    builder.call(module.fresh_name(f"__enzyme_autodiff.{linear.function.name}"), VOID, *operands)
    for block in blocks:
        builder.call("gradalog.buffer.free", VOID, block)
