"""Reads the shapes that users declare for array parameters."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral

from gradalog.extract.frontends.prototypes import Formal, Prototype
from gradalog.ir.values import symbol
from gradalog.kernels.extents import is_extent
from gradalog.kernels.trees import FLOATS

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


def _require_known_names(extents: Mapping[tuple[Prototype, str], Sequence[str | None]]) -> None:
    """A name checks something only if it is a parameter, or if two axes of one function have it."""
    uses = Counter(
        (prototype, text)
        for (prototype, _), texts in extents.items()
        for text in texts
        if text and text.isidentifier()
    )
    known = {
        text
        for (prototype, text), count in uses.items()
        if count > 1 or text in dict(_named(prototype.parameters))
    }
    for prototype, text in (each for each in uses if each[1] not in known):
        close = difflib.get_close_matches(text, dict(_named(prototype.parameters)), n=1)
        remedy = f"did you mean `{close[0]}`?" if close else "write None for any length"
        raise ValueError(
            f"shapes: `{text}` is no parameter of `{prototype.name}`, and no other axis has that "
            f"length; {remedy}"
        )


def declared_shapes(
    shapes: Mapping[str, Shape | Mapping[str, Shape]], prototypes: Sequence[Prototype]
) -> tuple[Declared, ...]:
    """An entry for one function overrides one for all."""
    if not isinstance(shapes, Mapping):
        raise TypeError(f'shapes must be a dict, such as {{"x": "n"}}, and not {shapes!r}')
    found: dict[tuple[Prototype, str], object] = {}
    for key, entry in sorted(shapes.items(), key=lambda item: isinstance(item[1], Mapping)):
        is_function = isinstance(entry, Mapping)
        owners = [
            each
            for each in prototypes
            if not is_function or key in (each.name, symbol(each.symbol))
        ]
        if not owners:
            raise ValueError(f"shapes: there is no function `{key}`")
        for name, shape in entry.items() if isinstance(entry, Mapping) else [(key, entry)]:
            having = [each for each in owners if name in _arrays(each)]
            if not having:
                whose = f"`{key}` has no" if is_function else "no function has an"
                raise ValueError(f"shapes: {whose} array parameter `{name}`")
            found |= {(each, name): shape for each in having}
    extents = {key: _extents(*key, shape) for key, shape in found.items()}
    _require_known_names(extents)
    return tuple((prototype.symbol, name, each) for (prototype, name), each in extents.items())
