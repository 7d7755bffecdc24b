"""Calls a loaded kernel: Python's values go in as a flat list of numbers and arrays, and results
and exceptions come back."""

import ctypes
import struct
from collections import namedtuple
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from gradalog.kernels.interface import ENTRY, UNKNOWN, Build, Fault
from gradalog.kernels.trees import DTYPES, Leaf, Node, Static, Tree, group, leaves, returned_and_set

_NUMBERS = {float: "float64", int: "int64", bool: "bool"}
_named_tuples: dict[tuple[str, tuple[str, ...]], Any] = {}
_DATA = object.__basicsize__
"""Where an array's object has the address of its data. NumPy's C macros rely on that too."""
_Reader = Callable[[list[int]], BaseException] | None
"""Of the notes of a `Fault.PYTHON`, for code that can have one."""
_EXCEPTIONS = {
    Fault.STOP: RuntimeError,
    Fault.MEMORY: MemoryError,
    Fault.TYPE: TypeError,
    Fault.DIVISION: ZeroDivisionError,
}


def _is_static(value: object) -> bool:
    return isinstance(value, str) or callable(value)


def _as_array(value: object) -> np.ndarray[Any, Any]:
    """Of objects, if it holds anything but numbers."""
    with suppress(ValueError):
        if type(value) is np.ndarray or not isinstance(value, np.ma.MaskedArray | Mapping):
            return np.asarray(value)
    return np.empty(0, object)


def flatten(arguments: Sequence[Any], values: list[Any]) -> tuple[Hashable, ...]:
    """Adds the numbers and arrays to `values`, and gives a key that determines their types."""
    key: list[Any] = []
    for each in arguments:
        kind = type(each)
        if kind is np.ndarray:
            key.append((each.dtype, each.ndim))
            values.append(each)
        elif kind in _NUMBERS or isinstance(each, np.generic):
            key.append(kind)
            values.append(each)
        elif isinstance(each, tuple):
            key.append((kind, flatten(each, values)))
        elif isinstance(each, dict):
            key.append((tuple(each), dict, flatten(list(each.values()), values)))
        elif each is None or _is_static(each):
            key.append(each)
        else:
            values.append(array := _as_array(each))
            key.append((array.dtype, array.ndim, kind))
    return tuple(key)


def type_of(value: Any, name: str) -> Tree:
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError(f"`{name}` is a dict whose keys are not all strings")
        return Node("dict", tuple(type_of(v, f"{name}.{k}") for k, v in value.items()), (*value,))
    if isinstance(value, tuple):
        return tuple_of(type(value), value, name, type_of)
    if value is None or _is_static(value):
        return value if value is None else Static(value)
    if type(value) in _NUMBERS:
        return Leaf(name, _NUMBERS[type(value)], weak=True)
    array = _as_array(value)
    if array.dtype.name not in DTYPES:
        what = f"has the dtype {array.dtype}"
        if isinstance(value, list) and array.dtype == object:
            raise TypeError(f"`{name}` is a list that is no plain array of numbers; pass a tuple")
        if array.dtype == object:
            what = f"is a {type(value).__name__} that is no plain array of numbers"
        raise TypeError(f"`{name}` {what}; use float64, float32, integers or booleans")
    is_weak = isinstance(value, list | range) or not array.ndim
    return Leaf.of_rank(name, array.dtype.name, array.ndim, is_weak)


def tuple_of(kind: Any, items: Sequence[Any], name: str, each: Callable[[Any, str], Tree]) -> Node:
    """`each` gives an item's type. Results get the `kind`, if that is a named tuple."""
    if not (keys := getattr(kind, "_fields", ())):
        return group(*(each(item, f"{name}[{index}]") for index, item in enumerate(items)))
    _named_tuples[(label := f"{kind.__module__}.{kind.__qualname__}"), keys] = kind
    return Node(label, tuple(map(each, items, (f"{name}.{key}" for key in keys))), keys)


def named_tuple(node: Node) -> Any:
    """The class that was last seen under this name, or one like it."""
    if (node.kind, node.keys) not in _named_tuples:
        _named_tuples[node.kind, node.keys] = namedtuple(node.kind.rpartition(".")[2], node.keys)
    return _named_tuples[node.kind, node.keys]


def assembler(tree: Tree) -> Callable[[Iterator[Any]], Any]:
    """A function that makes a result from an array for each leaf."""
    if isinstance(tree, Node):
        children = list(map(assembler, tree.children))
        if tree.kind == "dict":
            return lambda arrays: {k: x(arrays) for k, x in zip(tree.keys, children, strict=True)}
        make = named_tuple(tree)._make if tree.keys else tuple
        return lambda arrays: make([child(arrays) for child in children])
    if not isinstance(tree, Leaf):
        return lambda arrays: None
    if tree.shape:
        return next
    return (lambda arrays: next(arrays)[()]) if tree.is_float else lambda x: next(x).item()


def each_array(change: Callable[..., Any], value: Any, *others: Any) -> Any:
    """The same tuples and dicts, with `change` applied to each number or array."""
    if isinstance(value, dict):
        return {key: each_array(change, value[key], *(x[key] for x in others)) for key in value}
    if isinstance(value, tuple):
        items = [each_array(change, *each) for each in zip(value, *others, strict=True)]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value if value is None or _is_static(value) else change(value, *others)


def arrays_of(value: Any) -> list[np.ndarray[Any, Any]]:
    values: list[Any] = []
    flatten([value], values)
    return list(map(np.asarray, values))


class _Report(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int64),
        ("notes", ctypes.c_int64 * 256),
        ("text", ctypes.c_char * 1024),
    )


def _format(leaf: Leaf) -> str:
    """Of its word, for `struct`, whose `l` is shorter than NumPy's."""
    letter = np.dtype(leaf.dtype).char.replace("l", "q").replace("L", "Q")
    return "Q" if leaf.shape else f"{letter}{8 - leaf.itemsize}x"


def require_free_layout(leaf: Leaf) -> None:
    if leaf.layout_user:
        raise ValueError(
            f"`{leaf.name}` is not in C's order, and what `{leaf.layout_user}` does depends on "
            f"that; pass np.ascontiguousarray({leaf.name})"
        )


def _converted(array: np.ndarray[Any, Any], leaf: Leaf) -> np.ndarray[Any, Any]:
    if not array.flags.c_contiguous:
        require_free_layout(leaf)
    result = np.array(array, leaf.dtype, order="C")
    if not leaf.is_float and not np.array_equal(result, array):
        raise ValueError(f"`{leaf.name}` has values that do not fit {leaf.dtype}")
    return result


def _overlaps(inputs: list[Leaf]) -> Iterator[tuple[int, int, str]]:
    """Each two that must be apart, and the message if they are not."""
    for (i, one), (j, other) in combinations(enumerate(inputs), 2):
        if one.shape and other.shape and (one.is_stored_to or other.is_stored_to):
            text = f"`{one.name}` and `{other.name}` overlap, and the function may write to"
            yield i, j, f"{text} `{one.name if one.is_stored_to else other.name}`; pass a copy"


class Call:
    """Of one kernel. It may be used by several threads at once."""

    def __init__(self, build: Build, library: ctypes.CDLL, exception_of: _Reader = None) -> None:
        self.build, self._library, self._exception_of = build, library, exception_of
        self.enter = library[ENTRY]
        library.gradalog_report.restype = ctypes.POINTER(_Report)
        inputs, outputs, lengths = build.inputs, leaves(build.result), build.lengths
        self._arrays = [(i, np.dtype(x.dtype)) for i, x in enumerate(inputs) if x.shape]
        self.overlaps = list(_overlaps(inputs))
        self._guess = [0] * len(build.unknown)
        self._outputs = [([*map(lengths.index, x.shape)], np.dtype(x.dtype)) for x in outputs]
        formats = "".join(map(_format, inputs))
        self._pack = struct.Struct(f"={len(lengths)}q{formats}{len(outputs)}Q").pack
        self._assemble = assembler(build.result)

    def _require_apart(self, values: list[Any]) -> None:
        for i, j, problem in self.overlaps:
            if np.may_share_memory(values[i], values[j]) and np.shares_memory(values[i], values[j]):
                raise ValueError(problem)

    def __call__(self, values: list[Any], may_alias: bool = False) -> Any:
        """Puts a converted copy in the place of each value that the kernel cannot take."""
        if self.overlaps and not may_alias:
            self._require_apart(values)
        words, known = values.copy(), []
        for index, dtype in self._arrays:
            array = values[index]
            flags = array.flags
            if not (flags.c_contiguous and flags.aligned and array.dtype == dtype):
                if may_alias:  # but a copy would not
                    self._require_apart(values)
                values[index] = array = _converted(array, self.build.inputs[index])
            known += array.shape
            words[index] = id(array) + _DATA
        guess, retried = self._guess, False
        while True:
            lengths = known + guess
            outputs = [np.empty([lengths[at] for at in axes], t) for axes, t in self._outputs]
            try:
                table = self._pack(*lengths, *words, *[id(array) + _DATA for array in outputs])
            except (struct.error, OverflowError):
                raise self._range_error(words) from None
            if not (fault := self.enter(table)):
                return self._assemble(iter(outputs))
            self._guess = guess = self.recover(fault, retried)
            retried = True

    def _range_error(self, words: list[Any]) -> ValueError:
        for leaf, word in zip(self.build.inputs, words, strict=True):
            try:
                struct.pack(f"={_format(leaf)}", word)
            except (struct.error, OverflowError):
                return ValueError(f"`{leaf.name}` is {word}, which does not fit {leaf.dtype}")
        raise AssertionError("each value fits")

    def recover(self, fault: int, retried: bool) -> list[int]:
        """After a failure: the lengths of the results to try again with, or else the exception."""
        report = self._library.gradalog_report().contents
        notes, text = report.notes[: report.count], report.text.decode(errors="replace")
        try:
            if fault == Fault.PYTHON and self._exception_of:
                raise self._exception_of(notes)
            if fault == Fault.SHAPES and self.build.unknown and not retried:
                return [notes[int(name.removeprefix(UNKNOWN))] for name in self.build.unknown]
            for note in notes:
                text = text.replace("{}", str(note), 1)
            raise _EXCEPTIONS.get(Fault(fault), ValueError)(text.removeprefix("gradalog: ").strip())
        finally:
            self._library.gradalog_clear()


class InPlaceCall:
    """A plain call, after which the caller's arrays hold what the function wrote."""

    def __init__(self, call: Call, may_alias: bool, lists: Sequence[bool]) -> None:
        """`lists` says of each value whether it was given as a list."""
        self._call, self._may_alias, self._lists = call, may_alias, lists
        inputs = call.build.inputs
        self._stored = [(i, x, np.dtype(x.dtype)) for i, x in enumerate(inputs) if x.is_stored_to]
        self._set = list(map(inputs.index, returned_and_set(call.build.result)[1]))

    def __call__(self, values: list[Any]) -> Any:
        used, changed = values.copy(), []
        for index, leaf, dtype in self._stored:
            array, is_list = values[index], self._lists[index]
            fits = not is_list and (array.dtype == dtype or array.dtype.name == leaf.dtype)
            if fits and array.flags.writeable:
                changed.append(index)
            elif leaf.miswritten:  # const promises the caller that any array will do
                used[index] = array.copy()
            elif fits:
                raise ValueError(f"`{leaf.name}` is read-only, and the function may write to it")
            else:
                raise TypeError(
                    f"the function may write to `{leaf.name}`, "
                    f"so it must be a NumPy array of {leaf.dtype}"
                )
        result = self._call(used, self._may_alias)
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
