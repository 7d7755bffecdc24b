"""How a kernel is asked for, and what Python must know of a finished one."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from gradalog.kernels.trees import Leaf, Tree

ENTRY = "gradalog_enter"
"""`int (const int64_t *words, int indirect)`, which gives 0 or a `Fault`. The words are the
kernel's parameters, each at the start of its 8 bytes. With `indirect`, an array's word is the
address of its address."""
UNKNOWN = "?"
"""The prefix of a length that only running the function tells. Its number follows."""


def import_symbol(name: str) -> str:
    """Of the variable that the loader sets to the address of something of Numba's."""
    return "gradalog.import." + re.sub(r"\W", ".", name)


class Fault(IntEnum):
    """guard.c has the same numbers."""

    STOP = 1
    MEMORY = 2
    VALUE = 3
    SHAPES = 4
    """A result has other lengths than its caller made room for. The notes are the right ones."""
    PYTHON = 5
    """The notes are Numba's status and its record of the exception."""
    TYPE = 6
    DIVISION = 7


@dataclass(frozen=True)
class Settings:
    nested: bool = False
    """A further transformation is built on this one."""
    tape_budget: int | None = None


@dataclass(frozen=True)
class Linkage:
    """How a kernel's code is tied to what lies outside it."""

    shared: Collection[str] = ()
    """The definitions that all kernels of a library share, from its `state_code`."""
    suffix: str = ""
    """It makes their names differ from those of any other library."""
    imports: Collection[str] = ()
    """The functions whose addresses the loader supplies."""
    owns_heap: bool = False
    """Nothing that it allocates outlives the call, so a failure frees all of it."""
    generators: Mapping[str, int] = field(default_factory=dict)
    """Functions that give the state of random numbers, with its bytes. A run that only finds the
    lengths of the results leaves those as they were."""


@dataclass(frozen=True)
class Build:
    """All that the cache holds of a kernel."""

    code: bytes
    """An object file."""
    inputs: tuple[Leaf, ...]
    result: Tree
    lengths: tuple[str, ...]
    imports: tuple[str, ...]
    warnings: tuple[str, ...]
