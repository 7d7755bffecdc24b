"""Finds where the function that gradalog compiles would not be the one that Numba runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numba.core import ir
from numba.extending import is_jitted

from gradalog.driver.kernels.trees import Leaf
from gradalog.extract.errors import Refusal
from gradalog.jitted.fingerprint import names_in

_SEE_LAYOUT = {"asfortranarray", "ctypes", "flags", "nditer", "strides"}
_VIEW_OR_COPY = {"ascontiguousarray", "ravel"}


def _outer_values(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    found = {
        name: function.__globals__[name]
        for name in sorted(names_in(function.__code__) & function.__globals__.keys())
    }
    for name, cell in cells:
        try:
            found[name] = cell.cell_contents
        except ValueError:  # it is still empty
            continue
    return found


def _reached(values: Iterable[object]) -> list[Any]:
    found = list(filter(is_jitted, values))
    for dispatcher in found:
        callees = filter(is_jitted, _outer_values(dispatcher.py_func).values())
        found += [each for each in callees if each not in found]
    return found


def _frozen(dispatcher: Any) -> Iterator[Any]:
    """The globals and closure variables in its compiled code, which has none if it was cached."""
    for compiled in dispatcher.overloads.values():
        for block in getattr(compiled.type_annotation, "blocks", {}).values():
            for assignment in block.find_insts(ir.Assign):
                is_own = assignment.loc.filename == dispatcher.py_func.__code__.co_filename
                if is_own and isinstance(assignment.value, ir.Global | ir.FreeVar):
                    yield assignment.value


def _differ(old: Any, new: Any) -> bool:
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) != len(new) or any(map(_differ, old, new))
    if is_jitted(old) and is_jitted(new):
        return bool(old.py_func.__code__ != new.py_func.__code__)
    numbers = int | float | complex | np.number | np.bool_ | np.ndarray
    if old is new or not (isinstance(old, numbers) and isinstance(new, numbers)):
        return False
    return not np.array_equal(old, new, equal_nan=np.asarray(old).dtype.kind in "fc")


def refuse_stale(*values: object) -> None:
    """Numba keeps the globals as they were when it compiled, and we would take today's."""
    for dispatcher in _reached(values):
        now, name = _outer_values(dispatcher.py_func), dispatcher.py_func.__name__
        for each in _frozen(dispatcher):
            if _differ(each.value, now.get(each.name)):
                raise Refusal(
                    f"{each.loc.filename}:{each.loc.line}: in `{name}`: `{each.name}` has changed "
                    f"since Numba compiled this; make it an argument, or call {name}.recompile()",
                    each.loc.filename,
                    each.loc.line,
                )


def layout_users(values: Iterable[object], leaf: Leaf) -> list[str]:
    """What the functions use that could tell an argument from its copy in C's order."""
    names = set[str]().union(*(names_in(each.py_func.__code__) for each in _reached(values)))
    return sorted(names & (_SEE_LAYOUT | (_VIEW_OR_COPY if leaf.written else set())))
