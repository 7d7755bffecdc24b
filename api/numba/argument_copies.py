"""Finds where a function could tell an argument from the copy that gradalog gives it."""

from __future__ import annotations

from typing import Any

from numba.extending import is_jitted

from gradalog.kernels.trees import Leaf
from gradalog.numba.bindings import bindings_of, items_of
from gradalog.numba.fingerprint import names_in

_SEE_LAYOUT = {"asfortranarray", "ctypes", "flags", "from_buffer", "nditer", "strides"}
_VIEW_OR_COPY = {"ascontiguousarray", "ravel"}


def layout_users(dispatcher: Any, leaf: Leaf) -> list[str]:
    """What the functions use that could tell an argument from its copy in C's order."""
    reached = [dispatcher]
    for each in reached:
        values = (x for binding in bindings_of(each.py_func) for x in items_of(binding.value))
        reached += [x for x in values if is_jitted(x) and x not in reached]
    names = set[str]().union(*(names_in(each.py_func.__code__) for each in reached))
    return sorted(names & (_SEE_LAYOUT | (_VIEW_OR_COPY if leaf.written else set())))
