"""All that decides what Numba makes of a function, found without compiling it: its bytecode, and
the globals, closure variables and attributes of modules that this names."""

import dis
import enum
import hashlib
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numba
import numpy as np
from numba.core import config
from numba.core.ccallback import CFunc
from numba.extending import is_jitted

from gradalog.kernels.interface import table
from gradalog.numba.scipy_symbols import special_name

_MOST_COPIED = 10**6
_PLAIN = (bool, int, float, complex, str, bytes, type(None), type(...), range, slice, np.dtype)
_UNKNOWN = object()
"""For something whose meaning to Numba may change unseen, such as a function with an overload."""


def is_compiled(value: object) -> bool:
    return is_jitted(value) or isinstance(value, CFunc)


def python_function(compiled: Any) -> Any:
    return compiled._pyfunc if isinstance(compiled, CFunc) else compiled.py_func


def is_inline(value: Any) -> bool:
    """It is a jitted function that Numba may put into its callers before it types them."""
    return bool(is_jitted(value) and value.targetoptions.get("inline", "never") != "never")


def is_known(module: object) -> bool:
    return (str(module).partition(".")[0],) in table("known_module")


def _is_copied(value: object) -> bool:
    """It is an array that Numba copies into its code. Any other it reads in place."""
    return isinstance(value, np.ndarray) and value.flags.forc and value.nbytes <= _MOST_COPIED


def _names_in(code: types.CodeType) -> set[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*map(_names_in, inner))


@dataclass(frozen=True, eq=False)
class Binding:
    name: str
    line: int
    """Of the function's first use of it, or of what leads to it."""
    read: Callable[[], object]
    value: Any
    """What `read` gave when this was made."""
    contents: tuple[tuple[Any, bytes], ...]
    """The arrays in the value that Numba would copy, each with its bytes at that time."""
    is_direct: bool
    """The function names it itself, and not through a module or code that goes inline."""

    @property
    def callees(self) -> list[Any]:
        return list(filter(is_compiled, _items_of(self.value)))

    def holds(self) -> bool:
        if self.read() is not self.value:
            return False
        return not self.contents or all(x.tobytes() == old for x, old in self.contents)


def _items_of(value: Any) -> list[Any]:
    return [x for each in value for x in _items_of(each)] if isinstance(value, tuple) else [value]


def _uses(code: types.CodeType) -> Iterator[tuple[str, str, int]]:
    for each in dis.get_instructions(code):
        line = each.positions.lineno if each.positions else None
        yield each.opname, each.argval, line or code.co_firstlineno
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _uses(inner)


def _in_cell(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # it is still empty
        return None


def _inline_body(value: Any) -> Any:
    """The Python function whose globals Numba may read when it compiles a caller of `value`."""
    if is_jitted(value):
        return value.py_func if is_inline(value) else None
    is_users = isinstance(value, types.FunctionType) and not is_known(value.__module__)
    return value if is_users and not special_name(value) else None


def bindings_of(function: Any, seen: tuple[object, ...] = ()) -> list[Binding]:
    code, found = function.__code__, list[Binding]()
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    attributes = sorted(_names_in(code))

    def add(name: str, line: int, read: Callable[[], object], within: tuple[object, ...]) -> None:
        items = _items_of(value := read())
        copied = tuple((x, x.tobytes()) for x in items if isinstance(x, np.void) or _is_copied(x))
        found.append(Binding(name, line, read, value, copied, not within))
        for item in (each for each in items if all(each is not other for other in within)):
            if isinstance(item, types.ModuleType) and not is_known(item.__name__):
                for key in filter(vars(item).__contains__, attributes):
                    add(f"{name}.{key}", line, partial(vars(item).get, key), (*within, item))
            elif body := _inline_body(item):
                inner = bindings_of(body, (*within, item))
                found.extend(replace(each, line=line, is_direct=False) for each in inner)

    places: dict[str, tuple[int, Callable[[], object]]] = {}
    for operation, name, line in _uses(code):
        if operation == "LOAD_GLOBAL" and name in function.__globals__:
            places.setdefault(name, (line, partial(function.__globals__.get, name)))
        elif operation in ("LOAD_DEREF", "LOAD_CLOSURE") and name in cells:
            places.setdefault(name, (line, partial(_in_cell, cells[name])))
    for name, (line, read) in places.items():
        add(name, line, read, seen)
    return found


def names_called(functions: Iterable[Any]) -> set[str]:
    """All by which these compiled functions may call something, their inner functions too."""
    codes, found = [python_function(each).__code__ for each in functions], set[str]()
    for code in codes:
        codes += (inner := [each for each in code.co_consts if isinstance(each, types.CodeType)])
        found.update(code.co_names, code.co_freevars, (each.co_name for each in inner))
    return found


def known_as(functions: Iterable[Any]) -> dict[Any, set[str]]:
    """These compiled functions and those that they call, with the names that they are called by."""
    found: dict[Any, set[str]] = {each: set() for each in functions}
    for caller in (pending := list(found)):
        for binding in bindings_of(python_function(caller)):
            pending += [each for each in binding.callees if each not in found]
            for each in binding.callees:
                found.setdefault(each, set())
            if is_compiled(binding.value):
                found[binding.value] |= {binding.name, binding.name.rpartition(".")[2]}
    return found


def names_used(dispatcher: Any) -> set[str]:
    """By it and by the jitted functions that it calls."""
    reached = [dispatcher]
    for each in reached:
        callees = (x for binding in bindings_of(each.py_func) for x in binding.callees)
        reached += [x for x in callees if is_jitted(x) and x not in reached]
    return set[str]().union(*(_names_in(each.py_func.__code__) for each in reached))


def _function_parts(dispatcher: Any, seen: list[object]) -> Iterator[object]:
    function = dispatcher.py_func
    if dispatcher._compiler.pipeline_class.__module__ != "numba.core.compiler":
        yield _UNKNOWN
    declared = () if dispatcher._can_compile else dispatcher.nopython_signatures
    yield sorted(dispatcher.targetoptions.items()), sorted(dispatcher.locals.items()), declared
    defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
    yield from _parts((function.__code__, defaults), seen)
    for each in bindings_of(function):  # A module's attributes are bindings of their own.
        is_module = isinstance(each.value, types.ModuleType)
        yield from _parts((each.name, each.value.__name__ if is_module else each.value), seen)


def _is_exported(value: Any) -> bool:
    """By a known module, and so no instance of one of that module's classes."""
    module, name = (getattr(value, each, None) or "" for each in ("__module__", "__name__"))
    return is_known(module) and getattr(sys.modules.get(module), name, None) is value


def _parts(value: Any, seen: list[object]) -> Iterator[object]:
    """`seen` has the jitted functions so far."""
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
            yield from _parts(each, seen)
    elif _is_copied(value) and value.dtype != object:
        yield value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, types.CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable
        yield value.co_filename, value.co_name, value.co_firstlineno, value.co_linetable
        yield value.co_freevars, value.co_argcount
        yield from _parts(value.co_consts, seen)
    elif is_jitted(value) and value in seen:
        yield seen.index(value)
    elif is_jitted(value):
        seen.append(value)
        yield from _function_parts(value, seen)
    elif isinstance(value, type) and issubclass(value, BaseException | tuple):
        yield value.__module__, value.__qualname__, getattr(value, "_fields", ())
        yield from _parts(tuple(getattr(value, "_field_defaults", {}).items()), seen)
    elif type(value) is np.ufunc and getattr(np, value.__name__, None) is value:
        yield repr(value)
    elif type(value).__module__.startswith("gradalog.") and hasattr(value, "_digest"):
        yield value._digest() or _UNKNOWN
    elif name := special_name(value):
        yield name
    elif _is_exported(value):
        yield [getattr(value, each) for each in ("__module__", "__name__")]
    else:
        yield _UNKNOWN


def fingerprint(*values: object) -> str | None:
    """Of jitted functions and their constant arguments. None where it cannot be sure."""
    parts = [numba.__version__, np.__version__, config.BOUNDSCHECK, *_parts(values, [])]
    if any(part is _UNKNOWN for part in parts):
        return None
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
