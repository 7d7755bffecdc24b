"""Calls a function and its derivative at a point, such as `--at name=1,2,3` gives."""

import ctypes
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gradalog.base.errors import InputError
from gradalog.driver.differences import Array, Estimate, estimate, rounding_of
from gradalog.driver.native.back_end import compiled
from gradalog.driver.program import Program
from gradalog.emit.entries import Entry
from gradalog.extract.requests.request import Argument, Request, require_parameters
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function
from gradalog.ir.module import Module
from gradalog.ir.targets import call_of
from gradalog.ir.types import PTR, VOID, Float, Integer, Pointer, Type
from gradalog.ir.values import spell

VALUE, GRADIENT = "gradalog_value", "gradalog_gradient"
_FLOATS = {"half": "float16", "float": "float32", "double": "float64"}


def scalar_type(type_: Type, declared: str | None) -> np.dtype[Any]:
    """Of a number, or of what a pointer leads to: doubles, unless the source says otherwise."""
    name = declared or (type_.name if isinstance(type_, Float) else "double")
    if declared is None and isinstance(type_, Integer):
        name = f"int{max(type_.bits, 8)}"
    return np.dtype(name.removesuffix("_t") if "int" in name else _FLOATS.get(name, "longdouble"))


def read_numbers(name: str, text: str, type_: np.dtype[Any]) -> Array:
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
    values = read_numbers(source.name, text, scalar_type(type_, source.scalar))
    if not isinstance(type_, Pointer) and len(values) != 1:
        raise InputError(f"--at {source.name}={text}: this parameter is one number")
    return values


def read_assignments(assignments: Sequence[str], function: str, names: list[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for assignment in (a for text in assignments for a in re.split(r"[ ;,]+(?=[^ ;,=]+=)", text)):
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--at {assignment}: write name=value, or name=1,2,3 for an array")
        require_parameters([name], function, names)
        if given.setdefault(name, text) != text:
            raise InputError(f"--at gives `{name}` two values; keep one")
    return given


def read_point(assignments: Sequence[str], request: Request, header: Function) -> list[Array]:
    names = [argument.source.name for argument in request.arguments]
    given = read_assignments(assignments, request.function, names)
    return [
        _argument(argument, parameter.type, given.get(argument.source.name))
        for argument, parameter in zip(request.arguments, header.parameters, strict=True)
    ]


def add_caller(module: Module, name: str, callee: str) -> None:
    """`void name(void **arguments, R *result)`, which spares ctypes all knowledge of the ABI."""
    header = module.header(callee)
    builder, (table, result) = Builder.define(module, name, VOID, [PTR, PTR])
    builder.function.prefix = ()
    values = []
    for index, parameter in enumerate(header.parameters):
        cell, type_ = builder.load(PTR, builder.offset(table, index, PTR)), parameter.type
        values.append(cell if isinstance(type_, Pointer) else builder.load(type_, cell))
    returned = builder.add(call_of(header, values))
    if header.result != VOID:
        builder.store(returned, result)
    builder.ret()


class Library:
    def __init__(self, path: Path, result: np.dtype[Any]) -> None:
        try:
            self._library = ctypes.CDLL(str(path))
        except OSError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise InputError(f"{cause}; add the file or the -l flag that defines it") from None
        self._result = result

    def call(self, name: str, arguments: Sequence[Array]) -> Any:
        table = (ctypes.c_void_p * len(arguments))(*(each.ctypes.data for each in arguments))
        result = np.zeros(1, self._result)
        self._library[name](table, ctypes.c_void_p(result.ctypes.data))
        return result[0]

    def gradient(self, entry: Entry, point: list[Array]) -> tuple[Any, list[Array]]:
        values, shadows = [each.copy() for each in point], [np.zeros_like(each) for each in point]
        seeds = [np.ones(1, self._result)]
        given = {"value": values, "shadow": shadows, "adjoint": shadows, "seed": seeds}
        return self.call(GRADIENT, [given[slot.role][slot.index] for slot in entry.slots]), shadows

    def slope(self, point: list[Array], index: int, element: int) -> Estimate:
        def moved(distance: float) -> Array:
            copies = [each.copy() for each in point]
            copies[index][element] += distance
            return np.array([self.call(VALUE, copies)], float)

        size = abs(float(point[index][element]))
        rounding = rounding_of(point[index].dtype, self._result)
        return estimate(moved, 1 if size <= 1e-12 else size, rounding, np.ones(1))


def build_code(program: Program, request: Request, place: str, cpu: str) -> tuple[Entry, bytes]:
    (entry,) = program.differentiate(request, place)
    program.link()
    module = program.module
    add_caller(module, VALUE, spell(request.function))
    add_caller(module, GRADIENT, entry.name)
    return entry, code_of_callers(program, [VALUE, GRADIENT], cpu)


def code_of_callers(program: Program, callers: list[str], cpu: str) -> bytes:
    """An object with just what these need."""
    module = program.module
    constructors = [name for name in module.variables if name.startswith("llvm.global_")]
    module.keep_reachable([*callers, *constructors])
    module.hide_all_but(callers)
    return compiled(program.finish(), ".o", 2, cpu)
