"""Spells the prototype of a summary's tangent or adjoint body in C."""

from collections.abc import Collection, Mapping, Sequence

from gradalog.ir.types import PTR, Float, Integer, Signature, Type

_FLOATS = {"half": "_Float16", "bfloat": "__bf16", "x86_fp80": "long double", "fp128": "_Float128"}
_INTEGERS = {1: "bool", 8: "char", 16: "short", 32: "int", 64: "long", 128: "__int128"}
_ELEMENTS = {"integer": "int", "byte": "char"}


def _c_type(type_: Type) -> str:
    if isinstance(type_, Float):
        return _FLOATS.get(type_.name, type_.name)
    return _INTEGERS.get(type_.bits, str(type_)) if isinstance(type_, Integer) else str(type_)


def body_prototype(
    body: str,
    call: Signature,
    kinds: Mapping[int, str],
    paired: Collection[int],
    names: Sequence[str] = (),
) -> str:
    """`kinds` are those of the arrays, and the `paired` ones have derivatives."""
    parameters = []
    for index, type_ in enumerate(call.parameters):
        name, kind = names[index] if names else f"x{index}", kinds.get(index, "void")
        own = _ELEMENTS.get(kind, kind) if type_ == PTR else _c_type(type_)
        parameters.append(f"const {own} *{name}" if type_ == PTR else f"{own} {name}")
        if isinstance(type_, Float) or (type_ == PTR and index in paired):
            parameters.append(f"{own} *d_{name}")
    if isinstance(call.result, Float):
        parameters += [f"{_c_type(call.result)} result", f"{_c_type(call.result)} *d_result"]
    return f"void {body}({', '.join(parameters) or 'void'})"
