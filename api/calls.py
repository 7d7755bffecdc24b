"""Calls a loaded kernel with NumPy's arrays, and turns its failures into exceptions."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from gradalog.arguments import assembler
from gradalog.kernels.interface import ENTRY, UNKNOWN, Build, Fault
from gradalog.kernels.trees import Leaf, leaves, returned_and_set

if TYPE_CHECKING:
    from gradalog.functions import Origin

_DATA = object.__basicsize__
"""Where an array's object has the address of its data. NumPy's C macros rely on that too."""
_EXCEPTIONS = {
    Fault.STOP: RuntimeError,
    Fault.MEMORY: MemoryError,
    Fault.TYPE: TypeError,
    Fault.DIVISION: ZeroDivisionError,
}
_FORMATS = {"float64": "d", "float32": "f4x", "bool": "?7x", "int64": "q", "uint64": "Q"} | {
    f"{sign}int{8 * size}": f"{letter.upper() if sign else letter}{8 - size}x"
    for letter, size in (("b", 1), ("h", 2), ("i", 4))
    for sign in ("", "u")
}


class _Report(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int64),
        ("notes", ctypes.c_int64 * 256),
        ("text", ctypes.c_char * 1024),
    )


def _converted(array: np.ndarray[Any, Any], leaf: Leaf) -> np.ndarray[Any, Any]:
    result = np.array(array, leaf.dtype, order="C")
    if not leaf.is_float and not np.array_equal(result, array):
        raise ValueError(f"`{leaf.name}` has values that do not fit {leaf.dtype}")
    return result


class Call:
    """Of one kernel. It may be used by several threads at once."""

    def __init__(self, build: Build, library: ctypes.CDLL, origin: Origin) -> None:
        self.build, self._library, self._origin = build, library, origin
        self._free_of_layout: set[str] = set()
        self.enter = library[ENTRY]
        library.gradalog_report.restype = ctypes.POINTER(_Report)
        inputs, outputs = build.inputs, leaves(build.result)
        self._arrays = [(i, np.dtype(x.dtype)) for i, x in enumerate(inputs) if x.shape]
        self.overlaps = [
            (i, j)
            for (i, _), (j, _) in combinations(self._arrays, 2)
            if any(inputs[at].written or inputs[at].miswritten for at in (i, j))
        ]
        self._axes = [(leaf, axis) for leaf in inputs for axis in range(len(leaf.shape))]
        names = [leaf.shape[axis] for leaf, axis in self._axes]
        self._twins = [(names.index(x), at) for at, x in enumerate(names) if names.index(x) != at]
        self.unknown = [name for name in build.lengths if name not in names]
        self._guess = [0] * len(self.unknown)
        names += self.unknown
        self._lengths = [names.index(name) for name in build.lengths]
        self._outputs = [([*map(names.index, x.shape)], np.dtype(x.dtype)) for x in outputs]
        formats = ["Q" if leaf.shape else _FORMATS[leaf.dtype] for leaf in inputs]
        self._pack = struct.Struct(f"={len(build.lengths)}q{''.join(formats)}{len(outputs)}Q").pack
        self._assemble = assembler(build.result)

    def overlap_error(self, first: int, second: int) -> ValueError:
        one, other = self.build.inputs[first], self.build.inputs[second]
        return ValueError(
            f"`{one.name}` and `{other.name}` overlap, and the function may write to "
            f"`{one.name if one.written or one.miswritten else other.name}`; pass a copy"
        )

    def require_free_layout(self, leaf: Leaf) -> None:
        if leaf.name not in self._free_of_layout and (users := self._origin.layout_users(leaf)):
            raise ValueError(
                f"`{leaf.name}` is not in C's order, and what `{users[0]}` does depends on that; "
                f"pass np.ascontiguousarray({leaf.name})"
            )
        self._free_of_layout.add(leaf.name)

    def require_apart(self, values: list[Any]) -> None:
        for i, j in self.overlaps:
            if np.may_share_memory(values[i], values[j]) and np.shares_memory(values[i], values[j]):
                raise self.overlap_error(i, j)

    def __call__(self, values: list[Any]) -> Any:
        if self.overlaps:
            self.require_apart(values)
        return self.run(values)

    def run(self, values: list[Any]) -> Any:
        """Puts a converted copy in the place of each value that the kernel cannot take."""
        words, known = values.copy(), []
        for index, dtype in self._arrays:
            array = values[index]
            flags = array.flags
            if not (flags.c_contiguous and flags.aligned and array.dtype == dtype):
                if not flags.c_contiguous:
                    self.require_free_layout(self.build.inputs[index])
                values[index] = array = _converted(array, self.build.inputs[index])
            known += array.shape
            words[index] = id(array) + _DATA
        for first, second in self._twins:
            if known[first] != known[second]:
                raise self._length_error(first, second, known)
        guess, retried = self._guess, False
        while True:
            lengths = known + guess
            outputs = [np.empty([lengths[at] for at in axes], t) for axes, t in self._outputs]
            try:
                table = self._pack(
                    *[lengths[at] for at in self._lengths],
                    *words,
                    *[id(array) + _DATA for array in outputs],
                )
            except (struct.error, OverflowError):
                raise self._range_error(values) from None
            if not (fault := self.enter(table, 1)):
                return self._assemble(iter(outputs))
            self._guess = guess = self.recover(fault, retried)
            retried = True

    def _length_error(self, first: int, second: int, known: list[int]) -> ValueError:
        (one, axis), (other, its_axis) = self._axes[first], self._axes[second]
        return ValueError(
            f"`{other.name}` has {known[second]} element(s) along axis {its_axis}, and must have "
            f"the {known[first]} that `{one.name}` has along axis {axis}"
        )

    def _range_error(self, values: list[Any]) -> ValueError:
        for leaf, value in zip(self.build.inputs, values, strict=True):
            try:
                struct.pack(f"={_FORMATS[leaf.dtype]}", 0 if leaf.shape else value)
            except (struct.error, OverflowError):
                return ValueError(f"`{leaf.name}` is {value}, which does not fit {leaf.dtype}")
        raise AssertionError("each value fits")

    def recover(self, fault: int, retried: bool) -> list[int]:
        """After a failure: the lengths of the results to try again with, or else the exception."""
        report = self._library.gradalog_report().contents
        notes, text = report.notes[: report.count], report.text.decode(errors="replace")
        try:
            if fault == Fault.PYTHON:
                raise self._origin.exception_of(notes)
            if fault == Fault.SHAPES and self.unknown and not retried:
                return [notes[int(name.removeprefix(UNKNOWN))] for name in self.unknown]
            for note in notes:
                text = text.replace("{}", str(note), 1)
            kind = _EXCEPTIONS.get(Fault(fault), ValueError)
            raise kind(text.removeprefix("gradalog: ").strip())
        finally:
            self._library.gradalog_clear()


class InPlaceCall:
    """A plain call, after which the caller's arrays hold what the function wrote."""

    def __init__(self, call: Call, may_alias: bool, lists: Sequence[bool]) -> None:
        """`lists` says of each value whether it was given as a list."""
        self.call, self._may_alias, self._lists = call, may_alias, lists
        self._written = [
            (i, x, np.dtype(x.dtype)) for i, x in enumerate(call.build.inputs) if x.written
        ]
        self._miswritten = [i for i, x in enumerate(call.build.inputs) if x.miswritten]
        names = [leaf.name for leaf in call.build.inputs]
        self._set = [names.index(leaf.name) for leaf in returned_and_set(call.build.result)[1]]

    def _takes_as_is(self, values: list[Any]) -> bool:
        return all(
            value.flags.c_contiguous and value.flags.aligned and value.dtype == leaf.dtype
            for leaf, value in zip(self.call.build.inputs, values, strict=True)
            if leaf.shape
        )

    def __call__(self, values: list[Any]) -> Any:
        for index, leaf, dtype in self._written:
            array = values[index]
            if self._lists[index] or (array.dtype != dtype and array.dtype.name != leaf.dtype):
                raise TypeError(
                    f"the function may write to `{leaf.name}`, "
                    f"so it must be a NumPy array of {leaf.dtype}"
                )
            if not array.flags.writeable:
                raise ValueError(f"`{leaf.name}` is read-only, and the function may write to it")
        try:
            self.call.require_apart(values)
        except ValueError:
            if not (self._may_alias and self._takes_as_is(values)):
                raise
        used, changed = values.copy(), [index for index, _, _ in self._written]
        for index in self._miswritten:  # const promises the caller that any array will do
            if not values[index].flags.writeable:
                used[index] = values[index].copy()
            elif values[index].dtype.name == self.call.build.inputs[index].dtype:
                changed.append(index)
        result = self.call.run(used)
        for index in changed:
            if used[index] is not values[index]:
                values[index][...] = used[index]
        if not self._set:
            return result
        returned, *numbers = result
        for index, number in zip(self._set, numbers, strict=True):
            if isinstance(values[index], np.ndarray):
                values[index][...] = number
        if returned is not None:
            return returned
        return tuple(numbers) if numbers[1:] else numbers[0]
