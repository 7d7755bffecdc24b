"""Writes the derivative of a callback as a summary's body calls it: each float and each pointer is
followed by a pointer to its derivative, and one to that of a float result comes last."""

from gradalog.emit.context import Context
from gradalog.emit.transposition import marker
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function
from gradalog.ir.targets import call_of
from gradalog.ir.types import PTR, VOID, Float, Type
from gradalog.ir.values import NULL, Global, Value, spell, symbol, zero


def _slot(builder: Builder, value: Value) -> Value:
    builder.store(value, place := builder.variable(value.type, "slot"))
    return place


def _or_else(builder: Builder, pointer: Value, otherwise: Value) -> Value:
    return builder.select(builder.compare("eq", pointer, NULL), otherwise, pointer)


def _by_address(context: Context, callback: Function) -> str:
    """The callback with its floats and its result in memory, so one request fits both modes."""
    types = callback.signature.parameters
    taken = [PTR if isinstance(each, Float) else each for each in types]
    builder, (*given, result) = context.helper("by_address", VOID, [*taken, PTR])
    pairs = zip(types, given, strict=True)
    values = [builder.load(t, each) if isinstance(t, Float) else each for t, each in pairs]
    returned = builder.add(call_of(callback, values))
    if callback.result != VOID:
        builder.store(returned, result)
    builder.ret()
    return builder.function.name


def _has_derivative(type_: Type) -> bool:
    return isinstance(type_, Float) or type_ == PTR


def callback_derivative(context: Context, callback: str, is_tangent: bool) -> Value:
    """It holds a request, which the driver resolves like the program's own. A null in place of a
    pointer to derivatives says that there are none."""
    module, role = context.module, "tangent" if is_tangent else "adjoint"
    header = module.header(spell(callback))
    name = spell(f"gradalog.callback.{role}({symbol(header.name)})")
    if name in module:
        return Global(PTR, name)
    result, types = header.result, header.signature.parameters
    taken = [each for own in types for each in ((own, PTR) if _has_derivative(own) else (own,))]
    taken += [PTR] if isinstance(result, Float) else []
    builder, values = Builder.define(module, name, result, taken, " ".join(context.attributes))
    given, dup, const = iter(values), marker(builder, "enzyme_dup"), marker(builder, "enzyme_const")

    def with_derivative(value: Value) -> list[Value]:
        if value.type == PTR:
            return [dup, value, _or_else(builder, next(given), value)]
        spare = _slot(builder, zero(value.type))
        return [dup, _slot(builder, value), _or_else(builder, next(given), spare)]

    operands = [
        Global(PTR, _by_address(context, header)),
        marker(builder, "enzyme_runtime_activity"),
    ]
    for type_ in types:
        operands += with_derivative(next(given)) if _has_derivative(type_) else [const, next(given)]
    if isinstance(result, Float):
        last = with_derivative(zero(result))
    else:
        last = [const, NULL if result == VOID else builder.variable(result, "result")]
    entry = "gradalog.__enzyme_fwddiff" if is_tangent else "gradalog.__enzyme_autodiff"
    builder.call(module.fresh_name(entry), VOID, *operands, *last)
    builder.ret(None if result == VOID else builder.load(result, last[1]))
    return Global(PTR, name)
