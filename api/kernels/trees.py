"""The types of arguments and results: numbers and arrays, in tuples and dicts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

FLOATS = ("float32", "float64")
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
DTYPES = (*FLOATS, *INTEGERS, "bool")
_WITH_SET = "with set"


@dataclass(frozen=True)
class Leaf:
    """A number, or an array in C's order."""

    name: str
    """As messages call it: `x`, `p[0]` or `p.mass`."""
    dtype: str
    shape: tuple[str, ...] = ()
    """The name of each axis's length. Axes with one name have one length."""
    weak: bool = False
    """It was given as Python numbers, which take any precision."""
    written: bool = False
    """The user's function may write to it."""
    miswritten: bool = False
    """It is declared const, and the function may write to it all the same."""
    exposed: bool = False
    """The function must not have the caller's own, as when it hands that to code that we cannot
    see."""
    layout_user: str = ""
    """What the function uses that could tell the argument from its copy in C's order."""

    @classmethod
    def of_rank(cls, name: str, dtype: str, rank: int, weak: bool = False) -> Self:
        return cls(name, dtype, tuple(f"{name}:{axis}" for axis in range(rank)), weak)

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def is_stored_to(self) -> bool:
        return self.written or self.miswritten

    @property
    def kind(self) -> str:
        """For messages."""
        if self.shape:
            return f"an array of {self.dtype} with {len(self.shape)} dimension(s)"
        return "a float" if self.is_float else "an integer"

    def fits(self, dtype: str) -> bool:
        """No float would change its precision, or become an integer."""
        return not self.is_float or self.dtype == dtype or (self.weak and dtype in FLOATS)

    def fixed(self, dtype: str) -> Self:
        return replace(self, dtype=dtype, weak=False)


@dataclass(frozen=True)
class Node:
    kind: str
    """"tuple", "dict", or the qualified name of a named tuple."""
    children: tuple["Tree", ...]
    keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Static:
    """An argument that is compiled in: a string or a function."""

    value: object = field(repr=False)
    """A cache key has its digest instead."""

    def __reduce__(self) -> tuple[object, ...]:
        return Static, (None,)


Tree = Leaf | Node | Static | None


def group(*children: Tree) -> Node:
    return Node("tuple", children)


def leaves(*trees: Tree) -> list[Leaf]:
    found = []
    for tree in trees:
        if isinstance(tree, Node):
            found += leaves(*tree.children)
        elif isinstance(tree, Leaf):
            found.append(tree)
    return found


def with_set(returned: Tree, numbers: list[Leaf]) -> Tree:
    """The result of a function that also sets some numbers which it takes by reference."""
    return Node(_WITH_SET, (returned, *numbers)) if numbers else returned


def returned_and_set(result: Tree) -> tuple[Tree, list[Leaf]]:
    if isinstance(result, Node) and result.kind == _WITH_SET:
        return result.children[0], leaves(*result.children[1:])
    return result, []


def floats(*trees: Tree) -> list[Leaf]:
    return [leaf for leaf in leaves(*trees) if leaf.is_float]


def mapped(change: Callable[[Leaf], Tree], tree: Tree) -> Tree:
    if isinstance(tree, Node):
        return replace(tree, children=mapped_all(change, tree.children))
    return change(tree) if isinstance(tree, Leaf) else tree


def mapped_all(change: Callable[[Leaf], Tree], trees: Iterable[Tree]) -> tuple[Tree, ...]:
    return tuple(mapped(change, tree) for tree in trees)


def over_floats(change: Callable[[Leaf], Tree], tree: Tree) -> Tree:
    """The same tuples, with None for all that has no derivative."""
    return mapped(lambda leaf: change(leaf) if leaf.is_float else None, tree)


def matched(tree: Tree, other: Tree, name: str) -> Iterator[tuple[Leaf, Leaf]]:
    """Each float leaf of `tree`, and what stands in its place in `other`, which is `name`."""
    if isinstance(tree, Node) and floats(tree):
        if not isinstance(other, Node) or len(other.children) != len(tree.children):
            raise TypeError(f"{name} must be a tuple or a dict of {len(tree.children)}")
        by_key = dict(zip(other.keys, other.children, strict=False))
        if by_key and set(by_key) != set(tree.keys):
            raise TypeError(f"{name} must have the fields of its value, in a {tree.kind}")
        children = [by_key[key] for key in tree.keys] if by_key else other.children
        for index, (child, theirs) in enumerate(zip(tree.children, children, strict=True)):
            yield from matched(child, theirs, f"item {index} of {name}")
    elif isinstance(tree, Leaf) and tree.is_float:
        if not isinstance(other, Leaf) or len(other.shape) != len(tree.shape):
            raise TypeError(f"{name} must be {tree.kind}")
        if not other.fits(tree.dtype):
            raise TypeError(f"{name} must have the dtype {tree.dtype}, not {other.dtype}")
        yield tree, other
