"""What both sweeps do with a shadow pointer, once they have it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from gradalog.emit.context import Context
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.names import Names
from gradalog.ir.types import I1, PTR
from gradalog.ir.values import NULL, Value, integer


@dataclass(frozen=True)
class Side:
    """The shadow of a block, and whether it really is one: a constant, or a run-time test."""

    shadow: Value
    present: Value

    @classmethod
    def absent(cls, primal: Value) -> Side:
        return cls(primal, integer(0, I1))


class Pointers(ABC):
    def __init__(self, context: Context, builder: Builder, names: Names) -> None:
        self.context, self.decisions = context, context.decisions
        self.builder, self.names = builder, names

    @abstractmethod
    def value(self, value: Value) -> Value:
        """A value of the original function, at the current place in the derivative."""

    @abstractmethod
    def shadow(self, value: Value, part: int = 0) -> Value:
        """The shadow of the pointer at byte `part` of such a value."""

    def address(self, value: Value) -> Value:
        """The shadow of a pointer that is about to be followed or moved."""
        builder, shadow = self.builder, self.shadow(value)
        if not self.decisions.holds("null_means_none", self.names.value(value)):
            return shadow
        own = builder.reinterpret(self.value(value), PTR)
        return builder.select(builder.compare("eq", shadow, NULL), own, shadow)

    def side(self, address: Value) -> Side:
        name = self.names.value(address)
        if not self.decisions.holds("has_shadow", name, 0):
            return Side.absent(NULL)
        shadow = self.address(address)
        if not self.decisions.holds("checked", name):
            return Side(shadow, integer(1, I1))
        return Side(shadow, self.builder.compare("ne", shadow, self.value(address)))

    def repeat_on_shadow(self, instruction: Instruction) -> Value:
        base, *rest = instruction.operands
        operands = (self.address(base), *map(self.value, rest))
        return self.builder.add(replace(instruction, name="", operands=operands, metadata=()))

    def load_shadow(self, load: Instruction, part: int) -> Value:
        place = self.builder.offset(self.address(load.operands[0]), part)
        return self.builder.load(PTR, place, alignment_at(load, part))


def alignment_at(access: Instruction, offset: int) -> int:
    """Of the shadow of a scalar in a load or a store. A shadow need not be aligned for vectors."""
    return min(access.alignment, offset & -offset or 8, 8)
