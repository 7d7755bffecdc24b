"""Counts the time that this process spends inside LLVM."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

_spent = [0.0]


def llvm_seconds() -> float:
    return _spent[0]


@contextmanager
def in_llvm() -> Iterator[None]:
    start, before = time.perf_counter(), _spent[0]
    try:
        yield
    finally:
        _spent[0] = before + time.perf_counter() - start
