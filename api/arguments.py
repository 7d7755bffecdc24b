"""Python's values as flat lists of numbers and arrays with their types, and back."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gradalog.kernels.trees import DTYPES, Leaf, Node, Static, Tree

_NUMBERS = {float: "float64", int: "int64", bool: "bool"}
_named_tuples: dict[tuple[str, tuple[str, ...]], Any] = {}


def _is_static(value: object) -> bool:
    return isinstance(value, str) or callable(value)


def _as_array(value: object) -> np.ndarray[Any, Any]:
    """Of objects, if it holds anything but numbers."""
    if type(value) is np.ndarray:
        return value
    try:
        is_odd = isinstance(value, np.ma.MaskedArray | Mapping)
        return np.empty(0, object) if is_odd else np.asarray(value)
    except ValueError:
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
        if keys := getattr(value, "_fields", ()):
            kind = f"{type(value).__module__}.{type(value).__qualname__}"
            remember(kind, type(value))
            return Node(kind, tuple(map(type_of, value, (f"{name}.{k}" for k in keys))), keys)
        return Node("tuple", tuple(type_of(v, f"{name}[{i}]") for i, v in enumerate(value)))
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


def remember(kind: str, named_tuple: Any) -> None:
    """Results of this kind get this class."""
    _named_tuples[kind, named_tuple._fields] = named_tuple


def container(node: Node) -> Callable[[list[Any]], Any]:
    if node.kind != "dict" and not node.keys:
        return tuple
    if node.kind == "dict":
        return lambda children: dict(zip(node.keys, children, strict=True))
    made = named_tuple(node)
    return lambda children: made(*children)


def named_tuple(node: Node) -> Any:
    """The class that was last seen under this name, or one like it."""
    if (node.kind, node.keys) not in _named_tuples:
        remember(node.kind, namedtuple(node.kind.rpartition(".")[2], node.keys))
    return _named_tuples[node.kind, node.keys]


def assembler(tree: Tree) -> Callable[[Iterator[Any]], Any]:
    """A function that makes a result from an array for each leaf."""
    if isinstance(tree, Node):
        make, children = container(tree), list(map(assembler, tree.children))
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
