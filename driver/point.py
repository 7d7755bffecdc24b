"""Reads `--at name=1,2,3` into arrays of the parameters' own types."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradalog.base.errors import InputError
from gradalog.extract.requests.request import Argument, Request, require_parameters
from gradalog.ir.code import Function
from gradalog.ir.types import Float, Integer, Pointer, Type

Array = NDArray[Any]

_FLOATS = {"half": "float16", "float": "float32", "double": "float64"}


def scalar_type(type_: Type, declared: str | None) -> np.dtype[Any]:
    """Of a number, or of what a pointer leads to: doubles, unless the source says otherwise."""
    name = declared or (type_.name if isinstance(type_, Float) else "double")
    if declared is None and isinstance(type_, Integer):
        name = f"int{max(type_.bits, 8)}"
    return np.dtype(name.removesuffix("_t") if "int" in name else _FLOATS.get(name, "longdouble"))


def _numbers(name: str, text: str, type_: np.dtype[Any]) -> Array:
    """`0*5` is five zeros."""
    items: list[str] = []
    try:
        for item in filter(None, map(str.strip, text.split(","))):
            number, _, count = item.partition("*")
            items += [number] * int(count or 1)
        parse = int if type_.kind in "iu" else float
        return np.array([parse(item) for item in items], dtype=type_)
    except (ValueError, OverflowError, MemoryError):
        raise InputError(f"--at {name}={text}: these are not numbers of type {type_}") from None


def _argument(argument: Argument, type_: Type, text: str | None) -> Array:
    source = argument.source
    is_structured = source.layout is not None and source.scalar is None
    is_wide = isinstance(type_, Integer) and type_.bits > 64
    if is_structured or is_wide or not isinstance(type_, Float | Integer | Pointer):
        raise InputError(
            f"the parameter `{source.name}` is not a plain number or an array of those; "
            "wrap the function in one that takes those, or use `gradalog cc`"
        )
    if text is None:
        raise InputError(f"the parameter `{source.name}` has no value; add --at {source.name}=...")
    values = _numbers(source.name, text, scalar_type(type_, source.scalar))
    if not isinstance(type_, Pointer) and len(values) != 1:
        raise InputError(f"--at {source.name}={text}: this parameter is one number")
    return values


def read_point(assignments: Sequence[str], request: Request, header: Function) -> list[Array]:
    names = [argument.source.name for argument in request.arguments]
    given: dict[str, str] = {}
    for assignment in (a for text in assignments for a in re.split(r"[ ;,]+(?=[^ ;,=]+=)", text)):
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--at {assignment}: write name=value, or name=1,2,3 for an array")
        require_parameters([name], request.function, names)
        if given.setdefault(name, text) != text:
            raise InputError(f"--at gives `{name}` two values; keep one")
    return [
        _argument(argument, parameter.type, given.get(argument.source.name))
        for argument, parameter in zip(request.arguments, header.parameters, strict=True)
    ]
