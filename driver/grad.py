"""Builds a library in which a function and its derivative can be called at a point."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gradalog.base.errors import InputError
from gradalog.base.timings import stage
from gradalog.driver.differences import Estimate, estimate, rounding_of
from gradalog.driver.point import Array
from gradalog.driver.program import Program
from gradalog.emit.entries import Entry
from gradalog.extract.requests.request import Request
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, VOID, Pointer
from gradalog.ir.values import Global, spell

VALUE, GRADIENT = "gradalog_value", "gradalog_gradient"


def _add_caller(module: Module, name: str, callee: str) -> None:
    """`void name(void **arguments, R *result)`, which spares ctypes all knowledge of the ABI."""
    header = module.header(callee)
    builder, (table, result) = Builder.define(module, name, VOID, [PTR, PTR])
    builder.function.prefix = ()
    cells = [
        builder.load(PTR, builder.offset(table, i, PTR)) for i in range(len(header.parameters))
    ]
    values = tuple(
        cell if isinstance(parameter.type, Pointer) else builder.load(parameter.type, cell)
        for parameter, cell in zip(header.parameters, cells, strict=True)
    )
    attributes = tuple(parameter.attributes for parameter in header.parameters)
    call = Instruction(
        "call", header.result, values, callee=Global(PTR, callee), attributes=attributes
    )
    builder.store(builder.add(call), result)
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

    def gradient(self, entry: Entry, point: list[Array]) -> tuple[Any, dict[int, Array]]:
        shadows = {
            s.index: np.zeros_like(point[s.index])
            for s in entry.slots
            if s.role in ("shadow", "adjoint")
        }
        given = {"seed": np.ones(1, self._result)}
        arguments = [
            point[s.index].copy() if s.role == "value" else given.get(s.role, shadows.get(s.index))
            for s in entry.slots
        ]
        return self.call(GRADIENT, [each for each in arguments if each is not None]), shadows

    def slope(self, point: list[Array], index: int, element: int) -> Estimate:
        def moved(distance: float) -> Array:
            copies = [each.copy() for each in point]
            copies[index][element] += distance
            return np.array([self.call(VALUE, copies)], float)

        size, rounding = (
            abs(float(point[index][element])),
            rounding_of(point[index].dtype, self._result),
        )
        return estimate(moved, 1 if size <= 1e-12 else size, rounding, np.ones(1))


def build_code(program: Program, request: Request, place: str, cpu: str) -> tuple[Entry, bytes]:
    (entry,) = program.differentiate(request, place)
    program.link()
    module = program.module
    _add_caller(module, VALUE, spell(request.function))
    _add_caller(module, GRADIENT, entry.name)
    module.keep_reachable(
        [VALUE, GRADIENT, *(n for n in module.variables if n.startswith("llvm.global_"))]
    )
    module.hide_all_but([VALUE, GRADIENT])
    native = program.finish(2, cpu, False)
    with stage("code generation"):
        return entry, native.object_code(2, cpu)
