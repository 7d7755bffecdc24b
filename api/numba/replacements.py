"""Code that takes the place of Numba's own. It gives the same values, but hides less."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.runtime.context import NRTContext
from numba.np import arrayobj, npyimpl

_copy_source = arrayobj.maybe_copy_source


def _update_indices(helper: Any, loop_indices: Any, name: str) -> None:
    """Numba leaves a broadcast index as it was, which makes it state that a loop carries."""
    builder = helper.array.builder
    indices = loop_indices[len(loop_indices) - len(helper.indices) :]
    for index, place, length in zip(indices, helper.indices, helper.array.shape, strict=False):
        is_long = builder.icmp_unsigned(">", length, length.type(1))
        builder.store(builder.select(is_long, index, index.type(0)), place)


class _NotingAllocations:
    def __init__(self, context: Any, place: Any) -> None:
        self._context, self._place = context, place
        self.nrt = SimpleNamespace(allocate=self._allocate)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def _allocate(self, builder: Any, size: Any) -> Any:
        builder.store(block := self._context.nrt.allocate(builder, size), self._place)
        return block


def _maybe_copy_source(context: Any, builder: Any, use_copy: Any, *rest: Any) -> tuple[Any, Any]:
    """For `a[i:j] = b`. Numba frees its copy of `b` through a variable that may also hold `b`."""
    place = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
    item, _ = _copy_source(_NotingAllocations(context, place), builder, use_copy, *rest)

    def clean_up() -> None:
        with builder.if_then(use_copy, likely=False):
            context.nrt.free(builder, builder.load(place))

    return item, clean_up


class PatientRuntime(NRTContext):  # type: ignore[misc]
    """A record is an address in its array, and holds no reference. Numba may release the array
    and then read the record, which an optimiser that sees the `free` does not let pass."""

    def decref(self, builder: Any, type_: Any, value: Any) -> None:
        """An array of records stays until this release comes round again, or the call ends."""
        for kind, owner in self.get_meminfos(builder, type_, value):
            if isinstance(getattr(kind, "dtype", None), types.Record):
                place = cgutils.alloca_once(builder, owner.type)  # null on entry
                earlier = builder.load(place)
                builder.store(owner, place)
                owner = earlier
            super().decref(builder, types.MemInfoPointer(types.voidptr), owner)


def _determinant(a: Any) -> Any:
    """Numba's is a constant where a pivot is zero. Bird's method is slow, but needs no pivots."""
    sign, logarithm = np.linalg.slogdet(a)
    if sign != 0:
        return sign * np.exp(logarithm)
    n, x = len(a), a.copy()
    for _ in range(n - 1):
        following, trace = np.zeros_like(x), x.dtype.type(0)
        for i in range(n - 1, -1, -1):
            for k in range(i, n):
                for j in range(n):
                    following[i, j] -= (x[i, k] if k > i else -trace) * a[k, j]
            trace += x[i, i]
        x = following
    return x[0, 0]


def stand_in(function: Any) -> Any:
    """For one of the Python functions that Numba compiles."""
    is_determinant = (function.__module__, function.__name__) == ("numba.np.linalg", "det_impl")
    return _determinant if is_determinant else function


@contextmanager
def plainer_idioms() -> Iterator[None]:
    """The caller holds Numba's compiler lock."""
    helper = npyimpl._ArrayIndexingHelper
    usual = helper.update_indices, arrayobj.maybe_copy_source
    helper.update_indices, arrayobj.maybe_copy_source = _update_indices, _maybe_copy_source
    try:
        yield
    finally:
        helper.update_indices, arrayobj.maybe_copy_source = usual
