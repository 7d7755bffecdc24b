"""Plainer code for two of Numba's idioms. It does the same, but the rules can see that."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from numba.core import cgutils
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
