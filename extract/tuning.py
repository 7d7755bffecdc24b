"""The user's choices that change a derivative's speed and memory, but not its values, and
those for batches."""

import difflib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Self

from gradalog.base.errors import InputError

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"did you mean `{close[0]}`?" if close else otherwise


def parse_size(text: str) -> int:
    """Bytes, from `65536`, `64K`, `1.5GiB` and the like."""
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?", text.strip().lower())
    size = int(float(parts[1]) * _UNITS[parts[2] or ""]) if parts else 0
    if not 0 < size < 1 << 62:
        raise InputError(f"`{text}` is no tape budget; give a positive size, such as 500K or 2G")
    return size


@dataclass(frozen=True)
class Tuning:
    disabled: tuple[str, ...] = ()
    """Rows of the relation `optimisation`, or "all"."""
    tape_budget: int | None = None
    """In bytes."""
    vector_math: bool = False
    """A batch may call libmvec, whose last bits differ from libm's."""
    remarks: bool = False
    """Say what a batch runs lane by lane."""

    def with_option(self, option: str, value: str) -> Self:
        if option == "--tape-budget":
            return replace(self, tape_budget=parse_size(value))
        return self | type(self)(tuple(name.strip() for name in value.split(",")))

    def __or__(self, other: Self) -> Self:
        """What either disables, and the later budget."""
        disabled = tuple(sorted({*self.disabled, *other.disabled}))
        switches = self.vector_math or other.vector_math, self.remarks or other.remarks
        return type(self)(disabled, other.tape_budget or self.tape_budget, *switches)

    def check(self, known: Collection[str]) -> None:
        for name in self.disabled:
            if name != "all" and name not in known:
                remedy = suggestion(name, known, f"use all, {', '.join(known)}")
                raise InputError(f"there is no optimisation `{name}`; {remedy}")
