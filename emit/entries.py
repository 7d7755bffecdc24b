"""The signatures that a derivative or a batch is called by."""

from dataclasses import dataclass

from gradalog.ir.types import Type
from gradalog.ir.values import symbol


@dataclass(frozen=True)
class Slot:
    """A parameter of an entry."""

    role: str
    """For an argument: its "value", its "shadow" (a pointer or a tangent), or where its "adjoint"
    is added. For the result: its "seed", where the "result" or the "result_shadow" is stored. Or
    the "tape"."""
    type: Type
    index: int = -1
    """Of the argument that it belongs to."""
    pointee: Type | None = None
    lanes: int = 1
    """Above 1, it points to an array with a `pointee` for each lane."""


@dataclass(frozen=True)
class Entry:
    name: str
    half: str
    """One of "whole", and in split mode "forward" and "reverse"."""
    slots: tuple[Slot, ...]
    result: Type
    measures_arguments: bool = False
    """It asks LLVM how long their arrays are, which that can tell only inside the caller."""

    @property
    def symbol(self) -> str:
        return symbol(self.name)
