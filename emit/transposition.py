"""Runs a summary's body the other way. A body is linear in the derivatives, so its own derivative
in reverse mode is the body of the other mode."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gradalog.base.errors import Refusal
from gradalog.emit.context import Context
from gradalog.emit.extents import Extent
from gradalog.extract.frontends.source_names import readable
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.metadata import PLACE
from gradalog.ir.targets import call_of
from gradalog.ir.types import I32, PTR, VOID, Type
from gradalog.ir.values import NULL, Global, Value, spell, symbol

_PREFIX = "gradalog.transposed"


class Argument(NamedTuple):
    """Of a body. A pointer to derivatives comes with their type and extent."""

    value: Value
    element: Type | None = None
    extent: Extent | None = None
    is_fixed: bool = False
    """It is a function that the body is always given, so its calls are direct."""


def marker(builder: Builder, name: str) -> Value:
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


def _linear_function(
    context: Context, call: Instruction, body: str, fixed: Mapping[int, Value]
) -> Function:
    """It only calls the body. Its name lists the bodies that are being transposed, since one whose
    transpose needs itself has none."""
    module, root, own = context.module, context.plan.root, f"({symbol(body)})"
    outer = root if root.startswith(_PREFIX) else _PREFIX
    if own in outer:
        place = module.metadata.place(call.attached(PLACE))
        raise Refusal(
            f"{place or 'a summary'}: `{readable(symbol(body))}` passes derivatives through "
            f"`{readable(symbol(call.callee_name or ''))}`, whose tangent body it is, so it "
            "cannot be transposed; add an `adjoint_body` row"
        )
    own += "".join(f"[{index}{value.text}]".replace('"', "") for index, value in fixed.items())
    if (name := spell(outer + own)) not in module:
        header, suffix = module.header(body), " ".join(context.attributes)
        builder, given = Builder.define(module, name, VOID, header.signature.parameters, suffix)
        builder.add(call_of(header, [fixed.get(i, value) for i, value in enumerate(given)]))
        builder.ret()
    return module.function(name)


def call_transposed(
    context: Context, builder: Builder, call: Instruction, body: str, arguments: Sequence[Argument]
) -> None:
    """Writes a request, which the driver resolves like the program's own."""
    fixed = {index: each.value for index, each in enumerate(arguments) if each.is_fixed}
    linear = _linear_function(context, call, body, fixed)
    operands: list[Value] = [Global(PTR, linear.name)]
    blocks, parameters = [], linear.parameters
    for number, (value, element, extent, _) in enumerate(arguments):
        if element and extent:
            parameters[number] = replace(parameters[number], attributes=("noalias",))
            blocks.append(block := _point(builder, element, extent, number))
            point = builder.select(builder.compare("eq", value, NULL), NULL, block)
            operands += [marker(builder, "enzyme_dup"), point, value]
        else:
            operands += [marker(builder, "enzyme_const"), value]
    builder.call(builder.module.fresh_name("gradalog.__enzyme_autodiff"), VOID, *operands)
    for block in blocks:
        builder.call("gradalog.buffer.free", VOID, block)
