"""A digest of all that decides what Numba makes of a function, found without compiling it."""

from __future__ import annotations

import enum
import hashlib
import sys
import types
from collections.abc import Collection, Iterator
from typing import Any

import numba
import numpy as np
from numba.core import config
from numba.extending import is_jitted

_KNOWN = (
    "builtins",
    "cmath",
    "math",
    "numba",
    "numpy",
    "operator",
    "_operator",
    "random",
    "_random",
)
_PLAIN = (bool, int, float, complex, str, bytes, type(None), type(...), range, slice, np.dtype)
_MOST_COPIED = 10**6


class _Unknown(Exception):
    """Something whose meaning to Numba may change unseen, such as a function with an overload."""


def names_in(code: types.CodeType) -> set[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*map(names_in, inner))


def is_known(module: object) -> bool:
    return str(module).partition(".")[0] in _KNOWN


def is_copied(value: object) -> bool:
    """It is an array that Numba copies into its code. Any other it reads in place."""
    return isinstance(value, np.ndarray) and value.flags.forc and value.nbytes <= _MOST_COPIED


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[object, int] = {}

    def _function(self, dispatcher: Any) -> Iterator[object]:
        function = dispatcher.py_func
        if dispatcher._compiler.pipeline_class.__module__ != "numba.core.compiler":
            raise _Unknown
        names = sorted(names_in(function.__code__))
        declared = () if dispatcher._can_compile else dispatcher.nopython_signatures
        yield sorted(dispatcher.targetoptions.items()), sorted(dispatcher.locals.items()), declared
        yield from self.parts((function.__code__, function.__defaults__), names)
        yield from self.parts(tuple((function.__kwdefaults__ or {}).items()), names)
        yield from self.parts(
            tuple(cell.cell_contents for cell in function.__closure__ or ()), names
        )
        for name in filter(function.__globals__.__contains__, names):
            yield from self.parts((name, function.__globals__[name]), names)

    def parts(self, value: Any, names: Collection[str]) -> Iterator[object]:
        """`names` are all that the code around it uses, also as attributes."""
        yield type(value).__qualname__
        if isinstance(value, np.generic):  # whose `repr` follows NumPy's print options
            yield value.dtype, value.tobytes()
        elif isinstance(value, (*_PLAIN, numba.types.Number, numba.types.Boolean)):
            yield value
        elif isinstance(value, enum.Enum):
            yield value.name, value.value
        elif isinstance(value, tuple | frozenset):
            yield len(value), getattr(value, "_fields", ())
            for each in value if isinstance(value, tuple) else sorted(value, key=repr):
                yield from self.parts(each, names)
        elif is_copied(value) and value.dtype != object:
            yield value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
        elif isinstance(value, types.CodeType):
            yield value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable
            yield value.co_filename, value.co_name, value.co_firstlineno, value.co_linetable
            yield value.co_freevars, value.co_argcount
            yield from self.parts(value.co_consts, names)
        elif is_jitted(value) or isinstance(value, types.ModuleType):
            yield from self._once(value, names)
        elif isinstance(value, type) and issubclass(value, BaseException | tuple):
            yield value.__module__, value.__qualname__, getattr(value, "_fields", ())
            yield from self.parts(tuple(getattr(value, "_field_defaults", {}).items()), names)
        elif type(value) is np.ufunc and getattr(np, value.__name__, None) is value:
            yield repr(value)
        elif self._is_exported(value):
            yield [getattr(value, each) for each in ("__module__", "__name__")]
        else:
            raise _Unknown

    def _is_exported(self, value: Any) -> bool:
        """By a known module, and so no instance of one of that module's classes."""
        module, name = (getattr(value, each, None) or "" for each in ("__module__", "__name__"))
        return is_known(module) and getattr(sys.modules.get(module), name, None) is value

    def _once(self, value: Any, names: Collection[str]) -> Iterator[object]:
        key = value if is_jitted(value) else (value, tuple(names))
        if key in self._seen:
            yield self._seen[key]
            return
        self._seen[key] = len(self._seen)
        if is_jitted(value):
            yield from self._function(value)
            return
        yield value.__name__
        for name in () if is_known(value.__name__) else filter(vars(value).__contains__, names):
            yield from self.parts((name, getattr(value, name)), names)


def fingerprint(*values: object) -> str | None:
    """Of jitted functions and their constant arguments. None where it cannot be sure."""
    digest = hashlib.sha256(repr((numba.__version__, np.__version__, config.BOUNDSCHECK)).encode())
    try:
        for part in _Walk().parts(values, ()):
            digest.update(ascii(part).encode() + b"\0")
    except (_Unknown, ValueError):  # also a closure's cell that is still empty
        return None
    return digest.hexdigest()
