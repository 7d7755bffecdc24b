"""The global variables of a loaded library, as NumPy's arrays."""

import ctypes
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from gradalog.extract.declared import DebugNode
from gradalog.ir.module import Module
from gradalog.ir.values import symbol

_DTYPES = {"double": "float64", "float": "float32"}


@dataclass(frozen=True)
class Variable:
    name: str
    symbol: str
    order: Literal["C", "F"]
    is_per_thread: bool
    dtype: str = ""
    shape: tuple[int, ...] = ()
    obstacle: str = ""
    """Why Python cannot have it."""


def _laid_out(module: Module, node: str, variable: Variable) -> Variable:
    type_, shape = DebugNode(module.metadata, node), list[str]()
    while type_.tag == "array":
        shape += [axis.fields.get("count", "") for axis in type_.listed()]
        type_ = type_.linked()
    scalar = "bool" if type_.encoding == "boolean" else type_.scalar or ""
    with suppress(TypeError, ValueError):
        dtype = np.dtype(_DTYPES.get(scalar, scalar.removesuffix("_t")))
        lengths = tuple(map(int, shape))
        size = module.layout.size(module.variable(variable.symbol).type)
        if math.prod(lengths) * dtype.itemsize == size:
            return replace(variable, dtype=dtype.name, shape=lengths)
    return replace(variable, obstacle="is not a number or an array of numbers")


def variables(module: Module) -> tuple[Variable, ...]:
    """Those that debug info describes, less the static variables of functions."""
    found, metadata = [], module.metadata
    for name in filter(module.is_defined, module.variables):
        definition = module.variable(name)
        nodes = re.findall(r", !dbg (!\d+)", definition.rest)
        about = metadata.fields(metadata.fields(nodes[0])["var"]) if len(nodes) == 1 else {}
        scope = metadata.fields(about.get("scope", ""))
        if "name" not in about or scope.get("class") in ("DISubprogram", "DILexicalBlock"):
            continue
        is_fortran, is_local = symbol(name).startswith("_Q"), "thread_local" in definition.placement
        variable = Variable(about["name"], name, "F" if is_fortran else "C", is_local)
        if definition.keyword == "constant" or DebugNode(metadata, about["type"]).is_constant:
            found.append(replace(variable, obstacle="is a constant"))
        else:
            found.append(_laid_out(module, about["type"], variable))
    return tuple(found)


def view_of(variable: Variable, library: ctypes.CDLL, name: str) -> np.ndarray[Any, Any]:
    size = math.prod(variable.shape) * np.dtype(variable.dtype).itemsize
    memory = memoryview((ctypes.c_char * size).in_dll(library, name))
    return np.ndarray(variable.shape, variable.dtype, memory, order=variable.order)


def assign(variable: Variable, memory: np.ndarray[Any, Any], value: object) -> None:
    given, is_float = np.asarray(value), memory.dtype.kind == "f"
    if given.dtype.kind not in ("biuf" if is_float else "biu"):
        raise TypeError(f"`{variable.name}` is of type {variable.dtype}, and cannot hold {value!r}")
    if given.shape != memory.shape:
        raise ValueError(f"`{variable.name}` has the shape {memory.shape}, and not {given.shape}")
    if not (is_float or np.array_equal(given.astype(memory.dtype), given)):
        raise ValueError(f"`{variable.name}` is of type {variable.dtype}, and {value} does not fit")
    memory[...] = given
