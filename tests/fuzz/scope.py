"""What generated code may name at one place, with the bounds that keep its use defined."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from fuzz.syntax import Node, joined

LENGTH = 8  # of an array; also one more than any integer in memory
WINDOW = 4  # elements that can be reached from a pointer


@dataclass(frozen=True)
class Array:
    name: str
    length: int = LENGTH
    writable: bool = True
    lasting: bool = False  # lives as long as the kernel runs, so its address may be stored
    element: str = "double"


@dataclass(frozen=True)
class Layout:
    """A struct type. A member is a C type, a name and a length, which is 0 for a scalar."""

    name: str
    members: tuple[tuple[str, str, int], ...]


@dataclass(frozen=True)
class Records:
    """An array of structs or, with length 0, one struct."""

    name: str
    layout: Layout
    length: int


@dataclass
class Unit:
    """What the functions of one case share."""

    seed: int
    dice: random.Random
    single: bool
    weights: dict[Maker, float]
    layouts: list[Layout] = field(default_factory=list)
    definitions: list[Node] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=count)


@dataclass(frozen=True)
class Scope:
    unit: Unit
    depth: int = 0  # how many more statements may be nested
    scalars: tuple[str, ...] = ()
    arrays: tuple[Array, ...] = ()
    pointers: tuple[str, ...] = ()  # variables that may be set to any lasting window
    records: tuple[Records, ...] = ()
    counters: tuple[tuple[str, int], ...] = ()  # each with its greatest value
    integers: tuple[str, ...] = ()
    jumps: tuple[str, ...] = ()
    calls: tuple[Maker, ...] = ()

    @property
    def dice(self) -> random.Random:
        return self.unit.dice

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self.unit.numbers)}"

    def fresh_global(self, stem: str) -> str:
        return f"{self.fresh(stem)}_{self.unit.seed}"

    def plus(self, **added: Any) -> Scope:
        return replace(self, **{key: (*getattr(self, key), new) for key, new in added.items()})

    def recent(self, items: Any) -> Any:
        """Prefer what was declared last, so that inner declarations get used."""
        return self.dice.choice(items[-2:] if self.dice.random() < 0.5 else items)

    def block(self, least: int = 1, most: int = 3) -> Node:
        inner = replace(self, depth=self.depth - 1)
        return joined("statement", [inner.draw() for _ in range(self.dice.randint(least, most))])

    def draw(self) -> Node:
        makers = [each for each in self.unit.weights if self.depth > 0 or each not in NESTING]
        while True:
            (maker,) = self.dice.choices(makers, [self.unit.weights[each] for each in makers])
            if made := maker(self):
                return made


# Makes a statement, or nothing if the scope lacks what it needs.
Maker = Callable[[Scope], Node | None]
MAKERS: dict[Maker, float] = {}
"""The makers that every case may draw on, with their weights."""
NESTING: set[Maker] = set()


def nesting(function: Maker) -> Maker:
    NESTING.add(function)
    return function


def maker(weight: float, nests: bool = False) -> Callable[[Maker], Maker]:
    def register(function: Maker) -> Maker:
        MAKERS[function] = weight
        return nesting(function) if nests else function

    return register
