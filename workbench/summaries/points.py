"""Makes up the arguments with which a summarised function is called, as its formulas suggest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradalog.base.errors import InputError
from gradalog.driver.differences import Array
from gradalog.driver.grad import read_assignments, read_numbers, scalar_type
from gradalog.extract.declared import Source
from gradalog.extract.summaries import FLOAT_KINDS, extent_variables
from gradalog.ir.formula import Call, Formula, Number, Operation, Variable, parse_formula, walk
from gradalog.ir.types import I1, PTR, Integer, Type
from gradalog.workbench.summaries.claims import DTYPES, Summary
from gradalog.workbench.trials import Untestable

_RANGES = ((0.2, 0.9), (1.1, 2.6), (-2.5, 2.5), (0.2, 0.9))
_LOOSE_LENGTH = 512
"""Of an array that no row describes."""
_MOST_STEPS = 256


@dataclass(frozen=True)
class Point:
    values: list[Array]
    """Of an array, just the elements that are described."""
    offsets: dict[int, Array]
    """Where those stand. A null pointer has no entry."""
    text: str


def _variable(formula: Formula) -> int | None:
    match formula:
        case Variable(_, index) | Call("letter", (Variable(_, index),)):
            return index
    return None


def _shown(value: Any) -> str:
    return chr(value) if value.itemsize == 1 and value.tobytes().isalpha() else f"{value:.6g}"


class _Roles:
    """What the formulas show of the integers."""

    def __init__(self, summary: Summary) -> None:
        self.options: dict[int, list[int]] = {}
        """The numbers and the letters that each is compared with."""
        self.signed, self.used, self.strides = set[int](), set[int](), set[int]()
        sizes = set[int]()
        for index, shape in summary.shapes.items():
            lines, stride, length = map(extent_variables, shape[2:])
            # In "lda * n", the leading dimension is the one that follows the pointer.
            leading = {index + 1} & length if len(length) > 1 and "*" in shape.length else set()
            self.strides |= stride | leading
            self.used |= lines | stride | length
            sizes |= lines | (length - leading)
            for node in (node for text in shape[2:] for node in walk(parse_formula(text))):
                self._note(node)
        self.strides -= sizes | self.options.keys()

    def _note(self, node: Formula) -> None:
        match node:
            case Call("abs", (Variable(_, index),)):
                self.signed.add(index)
            case Operation("==" | "!=", (left, right, *_)):
                for one, other in (left, right), (right, left):
                    if (found := _variable(one)) is not None and isinstance(other, Number):
                        known = self.options.setdefault(found, [])
                        # Beside a letter or a constant of an enum, any other may be invalid.
                        values = [int(other.value), *[3] * (other.value < 10)]
                        known += [each for each in dict.fromkeys(values) if each not in known]


class Points:
    def __init__(
        self,
        summary: Summary,
        types: Sequence[Type],
        sources: Sequence[Source],
        options: Mapping[int, list[int]],
        at: Sequence[str],
    ) -> None:
        """The `options` are values that some arguments are known to accept."""
        self._summary, self._types, self._roles = summary, types, _Roles(summary)
        self._sources, self.names = sources, [source.name for source in sources]
        for index in filter(self._is_integer, options):
            known = [*self._roles.options.get(index, ()), *options[index]]
            self._roles.options[index] = list(dict.fromkeys(known))
        indices = {f"x{i}": i for i in range(len(types))} | {n: i for i, n in enumerate(self.names)}
        self._given = {
            indices[name]: self._read(name, text, indices[name])
            for name, text in read_assignments(at, summary.function, list(indices)).items()
        }
        for index in range(len(types)):
            is_known = "substitute" in summary.tested and sources[index].scalar
            if self._is_loose(index) and not (index in self._given or is_known):
                name = self.names[index]
                raise Untestable(
                    f"no `array_argument` row describes the pointer {name}; add one, or give its "
                    f"numbers with --function and --at {name}=..., or none for a null pointer"
                )

    def _is_loose(self, index: int) -> bool:
        return self._types[index] == PTR and index not in self._summary.shapes

    def _dtype(self, index: int) -> np.dtype[Any]:
        if shape := self._summary.shapes.get(index):
            return np.dtype(DTYPES[shape.kind])
        declared = self._sources[index].scalar if self._is_loose(index) else None
        return scalar_type(self._types[index], declared)

    def _read(self, name: str, text: str, index: int) -> Array:
        is_letter = self._dtype(index).kind in "iu" and len(text) == 1 and text.isalpha()
        values = read_numbers(name, str(ord(text)) if is_letter else text, self._dtype(index))
        if len(values) != 1 and (self._types[index] != PTR or index in self._roles.used):
            raise InputError(f"--at {name}={text}: this parameter is one number")
        return values

    def _is_integer(self, index: int) -> bool:
        """By value, or by reference as in Fortran."""
        if not (shape := self._summary.shapes.get(index)):
            return isinstance(self._types[index], Integer)
        is_one = shape.kind not in FLOAT_KINDS and shape.is_input and shape.length == "1"
        return index in self._roles.used or (is_one and shape.lines == "1")

    def _integers(self, number: int) -> dict[int, int]:
        """The sizes are equal, ascending, descending, and then past what a loop may unroll."""
        roles, found = self._roles, dict[int, int]()
        free = [
            i for i in filter(self._is_integer, range(len(self._types))) if i not in self._given
        ]
        for order, index in enumerate(free):
            found[index] = (3, 2 + order, 1 + len(free) - order, 17 + order % 3)[number]
        found |= {i: int(each[0]) for i, each in self._given.items() if self._is_integer(i)}
        strides = sorted(roles.strides.intersection(free))
        sizes = found.keys() - roles.options - {*strides}
        largest = max((found[i] for i in sizes if self._dtype(i).itemsize > 1), default=1)
        found |= {index: largest + 1 + order for order, index in enumerate(strides)}
        for index in (i for i in free if i not in roles.used and self._dtype(i).itemsize == 1):
            found[index] = number % 2 if self._types[index] == I1 else ord("N")
        for order, index in enumerate(i for i in free if i in roles.options):
            options = roles.options[index]
            found[index] = options[(number + (number // 2) * order) % len(options)]
        for shape in self._summary.shapes.values():  # so that there are gaps to watch
            for _ in range(_MOST_STEPS):
                if (counts := shape.counts(found))[1] > counts[2]:
                    break
                found |= {i: found[i] + 1 for i in extent_variables(shape.stride) & {*strides}}
        return found | {i: -found[i] for i in roles.signed.intersection(free) if number == 2}

    def _point(self, number: int) -> Point:
        integers, random = self._integers(number), np.random.default_rng(number)
        values, offsets, words = list[Array](), dict[int, Array](), list[str]()
        for index, name in enumerate(self.names):
            dtype, given = self._dtype(index), self._given.get(index)
            if shape := self._summary.shapes.get(index):
                offsets[index] = shape.offsets(integers)
            elif self._is_loose(index) and (given is None or len(given)):
                offsets[index] = np.arange(_LOOSE_LENGTH if given is None else len(given))
            own = offsets.get(index, np.arange(int(self._types[index] != PTR)))
            if index in integers:
                values.append(np.full(len(own), integers[index]).astype(dtype))
            elif given is not None and len(own) and len(given) <= own[-1]:
                raise InputError(f"--at {name}: its rows ask for {own[-1] + 1} number(s) here")
            elif given is not None:
                values.append(given[own])
            elif dtype.kind == "f":
                values.append(np.round(random.uniform(*_RANGES[number], len(own)), 3).astype(dtype))
            else:  # As an index, 1 is in range whether they count from 0 or from 1.
                values.append(np.ones(len(own), dtype))
            if index in integers or self._types[index] != PTR:
                words += [f"{name}={_shown(value)}" for value in values[-1][:1]]
        return Point(values, offsets, " ".join(words) or "made-up arguments")

    def __iter__(self) -> Iterator[Point]:
        shapes: Mapping[int, Any] = self._summary.shapes
        inputs = (i for i in range(len(self._types)) if i not in shapes or shapes[i].is_input)
        is_fixed = bool(self._given) and all(index in self._given for index in inputs)
        return map(self._point, range(1 if is_fixed else len(_RANGES)))
