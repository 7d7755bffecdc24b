"""Ties the symbols of rules/library/scipy_special.dl to the functions of `scipy.special`.

A symbol takes doubles, 64-bit integers, and complex numbers as two doubles. NumPy's codes for those
are `d`, `l` and `D`.
"""

import ctypes
import re
import sys
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, registry
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates
from numba.extending import get_cython_function_address

PREFIX = "scipy.special."
WRITTEN_IN_PYTHON = (
    "lambertw",
    "log_softmax",
    "logsumexp",
    "polygamma",
    "softmax",
    "softplus",
    "zeta",
)
"""scipy_special.py has a body for each."""
_UFUNCS, _CYTHON = "scipy.special._ufuncs", "scipy.special.cython_special"
_CODES = {"double": "d", "long": "l", "Py_ssize_t": "l", "float": "f"}
_REAL, _WORD = ir.DoubleType(), ir.IntType(64)
PARTS = {"d": [_REAL], "l": [_WORD], "D": [_REAL, _REAL]}


def symbol_of(name: str, codes: str) -> str:
    return f"{PREFIX}{name}" if set(codes) == {"d"} else f"{PREFIX}{name}.{codes}"


def function_type(codes: str, result: str) -> Any:
    returned = ir.LiteralStructType(PARTS[result]) if result == "D" else PARTS[result][0]
    return ir.FunctionType(returned, [part for code in codes for part in PARTS[code]])


def special_name(value: object) -> str | None:
    """Of a function that we give a meaning to in jitted code, since nobody else has."""
    name = getattr(value, "__name__", None) if callable(value) else None
    home = "scipy.special" if name in WRITTEN_IN_PYTHON else _UFUNCS
    if not isinstance(name, str) or getattr(sys.modules.get(home), name, None) is not value:
        return None
    is_overloaded = any(each is value for each, _ in templates.builtin_registry.globals)
    return None if is_overloaded or getattr(value, "nout", 1) > 1 else name


@cache
def _exports() -> dict[tuple[str, str, str], int]:
    """The addresses of Cython's functions from real numbers to one, by name, codes and key."""
    found = {}
    for key, capsule in import_module(_CYTHON).__pyx_capi__.items():
        typed = re.search(r'"(?:double|float) \((.*), int __pyx_skip_dispatch\)"', repr(capsule))
        if typed and "?" not in (
            codes := "".join(_CODES.get(x, "?") for x in typed[1].split(", "))
        ):
            name = re.sub(r"__pyx_fuse_\d+(_\d+)*", "", key)
            found[name, codes, key] = get_cython_function_address(_CYTHON, key)
    return found


def exported_at(address: int) -> tuple[str, str] | None:
    """The name and the codes of the function of `cython_special` that is there."""
    known = _exports() if _CYTHON in sys.modules else {}
    return next(((name, codes) for (name, codes, _), at in known.items() if at == address), None)


class _Ufunc(ctypes.Structure):
    """The start of NumPy's `PyUFuncObject`."""

    _fields_ = (
        ("head", ctypes.c_char * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("loops", ctypes.POINTER(ctypes.c_uint64)),
        ("data", ctypes.POINTER(ctypes.c_uint64)),
    )


def _through_loop(ufunc: np.ufunc, codes: str) -> int:
    """The address of new code that runs the ufunc's loop on one element."""
    index = [loop.partition("->")[0] for loop in ufunc.types].index(codes)
    record, result = _Ufunc.from_address(id(ufunc)), ufunc.types[index][-1]
    library = registry.cpu_target.target_context.codegen().create_library(ufunc.__name__)
    module, name = library.create_ir_module(""), f"gradalog.loop.{ufunc.__name__}.{codes}"
    function = ir.Function(module, function_type(codes, result), name)
    builder, given = ir.IRBuilder(function.append_basic_block()), iter(function.args)

    def stored(values: list[Any]) -> Any:
        whole = cgutils.make_anonymous_struct(builder, values)
        return builder.ptrtoint(cgutils.alloca_once_value(builder, whole), _WORD)

    cells = [stored([next(given) for _ in PARTS[code]]) for code in codes]
    cells.append(builder.ptrtoint(place := builder.alloca(function.ftype.return_type), _WORD))
    words = [stored(cells), stored([_WORD(1)]), stored([_WORD(0)] * len(cells))]
    words.append(_WORD(record.data[index] if record.data else 0))
    kind = ir.FunctionType(ir.VoidType(), [_WORD] * len(words)).as_pointer()
    builder.call(builder.inttoptr(_WORD(record.loops[index]), kind), words)
    builder.ret(builder.load(place))
    with global_compiler_lock:
        library.add_ir_module(module)
        return int(library.get_pointer_to_function(name))


@cache
def special_address(symbol: str) -> int:
    """Cython's function where there is one, since that is faster than a loop of one element."""
    name, _, codes = symbol.removeprefix(PREFIX).partition(".")
    ufunc = getattr(import_module(_UFUNCS), name)
    codes = codes or "d" * ufunc.nin
    exported = (at for key, at in _exports().items() if key[:2] == (name, codes))
    return next(exported, None) or _through_loop(ufunc, codes)
