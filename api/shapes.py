"""Reads the shapes that users declare for array parameters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral

from gradalog.driver.kernels.extents import is_extent
from gradalog.driver.kernels.trees import FLOATS
from gradalog.extract.prototypes import Formal, Prototype

Shape = int | str | Sequence[int | str | None]
Declared = tuple[str, str, tuple[str | None, ...]]
"""A function's symbol, the name of one of its arrays, and the length of each axis."""


def _named(formals: Sequence[Formal], prefix: str = "") -> Iterator[tuple[str, Formal]]:
    for formal in formals:
        yield prefix + formal.name, formal
        yield from _named(formal.members, f"{prefix}{formal.name}.")


def _arrays(prototype: Prototype) -> list[str]:
    kinds = ("pointer", "slice", "vector", "descriptor")
    return [name for name, formal in _named(prototype.parameters) if formal.passing in kinds]


def _extents(prototype: Prototype, name: str, shape: object) -> tuple[str | None, ...]:
    formals = dict(_named(prototype.parameters))
    integers = [
        own
        for own, formal in formals.items()
        if formal.passing in ("value", "reference") and formal.dtype not in FLOATS
    ]
    extents = []
    for length in shape if isinstance(shape, tuple | list) else [shape]:
        text = str(length).strip() if isinstance(length, str | int | Integral) else ""
        is_new = text.isidentifier() and text not in formals
        if not (length is None or is_new or is_extent(text, integers)):
            raise ValueError(
                f"shapes: {length!r} is no length for `{name}` of `{prototype.name}`; write it "
                f"with whole numbers, +, -, * and its integers ({', '.join(integers) or 'none'})"
            )
        extents.append(text or None)
    if not extents:
        raise ValueError(f"shapes: `{name}` of `{prototype.name}` needs at least one axis")
    return tuple(extents)


def declared_shapes(
    shapes: Mapping[str, Shape | Mapping[str, Shape]], prototypes: Sequence[Prototype]
) -> tuple[Declared, ...]:
    """An entry for one function overrides one for all."""
    found: dict[tuple[Prototype, str], object] = {}
    for key, entry in sorted(shapes.items(), key=lambda item: isinstance(item[1], Mapping)):
        is_function = isinstance(entry, Mapping)
        owners = [each for each in prototypes if not is_function or key in (each.name, each.symbol)]
        if not owners:
            raise ValueError(f"shapes: there is no function `{key}`")
        for name, shape in entry.items() if isinstance(entry, Mapping) else [(key, entry)]:
            having = [each for each in owners if name in _arrays(each)]
            if not having:
                whose = f"`{key}` has no" if is_function else "no function has an"
                raise ValueError(f"shapes: {whose} array parameter `{name}`")
            found |= {(each, name): shape for each in having}
    return tuple(
        (prototype.symbol, name, _extents(prototype, name, shape))
        for (prototype, name), shape in found.items()
    )
