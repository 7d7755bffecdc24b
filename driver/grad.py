"""`gradalog grad`: a function's value and gradient at a point."""

from __future__ import annotations

import ctypes
import math
import multiprocessing
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gradalog.base.errors import InputError
from gradalog.base.scratch import disown_child, own_child, scratch_folder, uninterrupted
from gradalog.base.timings import stage
from gradalog.cli.status import exit_status
from gradalog.driver.builds import cached_build
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.outputs import link_library
from gradalog.driver.point import Array, read_point, scalar_type
from gradalog.driver.program import Program
from gradalog.driver.stages import open_request
from gradalog.emit.entries import Entry
from gradalog.extract.requests.request import Request
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, VOID, Float, Pointer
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

    def slope(self, point: list[Array], index: int, element: int) -> tuple[float, float]:
        """A fourth-order central difference, and a bound on its error."""
        rounding = float(max(np.finfo(t).eps for t in (point[index].dtype, self._result, float)))
        centre = float(point[index][element])

        if not math.isfinite(centre):
            return math.nan, math.nan

        def difference(step: float) -> tuple[float, float]:
            values = []
            for multiple in (-2, -1, 1, 2):
                moved = [each.copy() for each in point]
                moved[index][element] += multiple * step
                values.append(float(self.call(VALUE, moved)))
            estimate = (values[0] - 8 * values[1] + 8 * values[2] - values[3]) / (12 * step)
            return estimate, 8 * rounding * max(map(abs, values)) / step

        step = 2.0 ** round(np.log2(rounding**0.25 * (abs(centre) if abs(centre) > 1e-12 else 1)))
        (fine, noise), (coarse, _) = difference(step), difference(2 * step)
        return fine, noise + min(abs(fine - coarse), 1e-3 * abs(fine)) + rounding**0.5 * abs(fine)


def _report(
    library: Library, entry: Entry, request: Request, point: list[Array], check: bool
) -> int:
    value, gradient = library.gradient(entry, point)
    rows, failures = [], 0
    for index, argument in enumerate(request.arguments):
        for element, slope in enumerate(
            gradient[index] if argument.activity in ("dup", "out") else ()
        ):
            name = argument.source.name + f"[{element}]" * (argument.activity == "dup")
            rows.append([f"d/d{name}", f"{slope:.12g}"])
            if check:
                estimate, error = library.slope(point, index, element)
                agrees = bool(abs(slope - estimate) <= error)
                failures += not agrees
                rows[-1] += [f"{estimate:.12g}", "ok" if agrees else "DIFFERS"]
    heading = [["", "gradient", "finite differences", ""]] if check else []
    print(f"{request.function} = {value:.12g}")
    widths = [max(map(len, column)) for column in zip(*heading, *rows, strict=True)]
    for row in heading + rows:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )
    if failures:
        print(
            f"gradalog: {failures} of {len(rows)} values differ from finite differences; "
            "is the function smooth at this point, and are its rules right?",
            file=sys.stderr,
        )
    elif check:
        print("The gradient agrees with finite differences.")
    return int(failures > 0)


def build_code(program: Program, request: Request, place: str, cpu: str) -> tuple[Entry, bytes]:
    (entry,) = program.differentiate(request, place)
    program.link()
    module = program.module
    _add_caller(module, VALUE, spell(request.function))
    _add_caller(module, GRADIENT, entry.name)
    module.keep_reachable(
        [VALUE, GRADIENT, *(n for n in module.variables if n.startswith("llvm.global_"))]
    )
    for name in [*module.variables, *module.functions]:
        # Else a function named as one in libc, `step` or `y1` say, would be bound to that.
        if (
            module.is_defined(name)
            and name not in (VALUE, GRADIENT)
            and not name.startswith("llvm.")
        ):
            module.set_linkage(name, "internal")
    native = program.finish(2, cpu, False)
    with stage("code generation"):
        return entry, native.object_code(2, cpu)


def grad(options: Namespace, line: CommandLine) -> int:
    program, request, place = open_request(options, line)
    header = program.module.header(spell(request.function))
    if not isinstance(header.result, Float):
        raise InputError(
            f"`{request.function}` does not return a float, so it has no gradient; "
            "use `gradalog emit` or `gradalog cc` for other functions"
        )
    point, result = read_point(options.at, request, header), scalar_type(header.result, None)
    request = replace(request, arguments=tuple(replace(a, apart=True) for a in request.arguments))
    with scratch_folder() as folder:
        path = Path(folder, "derivative.so")
        inputs = "grad", str(program.module), request, place, line.tuning, line.cpu
        build = partial(build_code, program, request, place, line.cpu)
        entry, code = cached_build(inputs, program.rules, line.use_cache, build)
        link_library(code, path, line.linker_flags)

        def report() -> int:
            return _report(Library(path, result), entry, request, point, options.check)

        # The user's code runs in a process of its own, so that its crash can be explained.
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(exit_status(report)), daemon=True
        )
        with uninterrupted():
            child.start()
            own_child(process := child.pid or 0)
        child.join()
        disown_child(process)
    if child.exitcode is not None and child.exitcode < 0:
        cause = signal.Signals(-child.exitcode)
        remedy = "check that each array in --at is as long as the function expects"
        remedy = "any message above says why" if cause == signal.SIGABRT else remedy
        raise InputError(f"`{request.function}` ended with {cause.name}; {remedy}")
    return child.exitcode or 0
