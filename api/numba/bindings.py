"""The globals, closure variables and attributes of modules that a function's bytecode names."""

from __future__ import annotations

import dis
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numba.extending import is_jitted

from gradalog.numba.fingerprint import is_copied, is_known, names_in

_SEE_LAYOUT = {"asfortranarray", "ctypes", "flags", "from_buffer", "nditer", "strides"}
_VIEW_OR_COPY = {"ascontiguousarray", "ravel"}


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

    def holds(self) -> bool:
        if self.read() is not self.value:
            return False
        return not self.contents or all(x.tobytes() == old for x, old in self.contents)


def items_of(value: Any) -> list[Any]:
    return [x for each in value for x in items_of(each)] if isinstance(value, tuple) else [value]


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
        return value.py_func if value.targetoptions.get("inline", "never") != "never" else None
    is_users = isinstance(value, types.FunctionType) and not is_known(value.__module__)
    return value if is_users else None


def bindings_of(function: Any, seen: tuple[object, ...] = ()) -> list[Binding]:
    code, found = function.__code__, list[Binding]()
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    attributes = sorted(names_in(code))

    def add(name: str, line: int, read: Callable[[], object], within: tuple[object, ...]) -> None:
        items = items_of(value := read())
        copied = tuple((x, x.tobytes()) for x in items if isinstance(x, np.void) or is_copied(x))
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


def layout_users(dispatcher: Any, is_written: bool) -> list[str]:
    """What the functions use that could tell an argument from its copy in C's order."""
    reached = [dispatcher]
    for each in reached:
        values = (x for binding in bindings_of(each.py_func) for x in items_of(binding.value))
        reached += [x for x in values if is_jitted(x) and x not in reached]
    names = set[str]().union(*(names_in(each.py_func.__code__) for each in reached))
    return sorted(names & (_SEE_LAYOUT | (_VIEW_OR_COPY if is_written else set())))
