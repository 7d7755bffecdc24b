"""Calls a function on arrays that have canaries around and between their lines, and guard pages."""

import ctypes
import mmap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gradalog.driver.differences import Array
from gradalog.driver.grad import scalar_type
from gradalog.ir.types import VOID, Signature
from gradalog.workbench.summaries.claims import Summary
from gradalog.workbench.summaries.points import Point

FUNCTION = "function"
"""Stands beside the relations that name a helper, for the summarised function itself."""
_MARGIN, _PAGE = 4096, mmap.PAGESIZE


def caller_name(role: str) -> str:
    return f"gradalog_calls_{role}"


def differing(one: Array, other: Array) -> Array:
    """Element by element. NaN is the same as NaN."""
    return np.asarray((one != other) & ((one == one) | (other == other)))


class Block:
    """An array in pages of its own. It has wide margins, unless it touches the page "before" or
    "after" it."""

    def __init__(self, values: Array, offsets: Array, side: str = "", scale: float = 1) -> None:
        self.span, size = int(offsets.max(initial=-1)) + 1, values.itemsize
        margin = 0 if side else _MARGIN * (1 + self.span // _MARGIN * 2)
        self._bytes = ((self.span + 2 * margin) * size // _PAGE + 1) * _PAGE
        self.cells = np.frombuffer(mmap.mmap(-1, self._bytes + 2 * _PAGE), np.uint8)[_PAGE:-_PAGE]
        self.cells = self.cells.view(values.dtype)
        self.start = len(self.cells) - self.span if side == "after" else margin
        self.inside = self.start + offsets
        self.outside = np.ones(len(self.cells), bool)
        self.outside[self.inside] = False
        canaries = np.random.default_rng(0).uniform(0.2, 0.9, len(self.cells)) * scale
        self.initial = np.where(values.dtype.kind == "f", canaries, 1).astype(values.dtype)
        self.initial[self.inside] = values
        self.cells[:] = self.initial

    @property
    def address(self) -> int:
        return int(self.cells.ctypes.data + self.start * self.cells.itemsize)

    @property
    def values(self) -> Array:
        return np.asarray(self.cells[self.inside])

    def _protect(self, offset: int, size: int, access: int) -> None:
        start = ctypes.c_void_p(self.cells.ctypes.data + offset)
        if ctypes.CDLL(None, use_errno=True).mprotect(start, ctypes.c_size_t(size), access):
            raise OSError(ctypes.get_errno(), "a guard page cannot be set up")

    def guard(self) -> None:
        self._protect(-_PAGE, _PAGE, 0)
        self._protect(self._bytes, _PAGE, 0)

    def freeze(self) -> None:
        self._protect(0, self._bytes, mmap.PROT_READ)

    def changed(self, where: Array, before: Array | None = None) -> list[int]:
        """The offsets, nearest first, at which these cells no longer hold what they did."""
        is_changed = differing(self.cells, self.initial if before is None else before) & where
        return sorted((int(at) - self.start for at in np.flatnonzero(is_changed)), key=abs)


@dataclass
class Bench:
    """A library with a caller for the function and for each helper. Only a child loads it."""

    summary: Summary
    signature: Signature
    names: Sequence[str]
    points: Sequence[Point]
    path: Path

    @cached_property
    def library(self) -> ctypes.CDLL:
        return ctypes.CDLL(str(self.path))

    def call(self, role: str, arguments: Sequence[Block | Array | None]) -> Array:
        """Gives the result as an array, which is empty if there is none."""
        table = (ctypes.c_void_p * len(arguments))()
        for index, each in enumerate(arguments):
            if each is not None:
                table[index] = each.address if isinstance(each, Block) else each.ctypes.data
        result = np.zeros(1, scalar_type(self.signature.result, None))
        self.library[caller_name(role)](table, ctypes.c_void_p(result.ctypes.data))
        return result[: int(self.signature.result != VOID)]


class Outcome(NamedTuple):
    result: Array
    arrays: dict[int, Array]
    """The described elements of each, after the call."""


class Room:
    """The memory for calls at one point."""

    def __init__(self, bench: Bench, point: Point) -> None:
        self.bench, self.point = bench, point
        self.blocks = {i: Block(point.values[i], each) for i, each in point.offsets.items()}

    def call(self, role: str = FUNCTION, scalars: Mapping[int, Array] | None = None) -> Outcome:
        """On the blocks as they are."""
        arguments: list[Any] = [
            self.blocks.get(index) or (values if len(values) else None)
            for index, values in (dict(enumerate(self.point.values)) | dict(scalars or {})).items()
        ]
        result = self.bench.call(role, arguments)
        return Outcome(result, {index: block.values for index, block in self.blocks.items()})

    def reset(self) -> None:
        for block in self.blocks.values():
            block.cells[:] = block.initial

    def run(self, role: str = FUNCTION, inputs: Mapping[int, Array] | None = None) -> Outcome:
        """From the point, or with other `inputs` for some of its arguments."""
        self.reset()
        for index in self.blocks.keys() & (inputs or {}).keys():
            self.blocks[index].cells[self.blocks[index].inside] = (inputs or {})[index]
        return self.call(role, inputs)

    def differ(self, one: Outcome, other: Outcome) -> bool:
        """In what the function is said to give."""
        shapes = self.bench.summary.shapes
        outputs = (i for i in one.arrays if i not in shapes or shapes[i].is_output)
        pairs = (one.result, other.result), *((one.arrays[i], other.arrays[i]) for i in outputs)
        return any(differing(*pair).any() for pair in pairs)
