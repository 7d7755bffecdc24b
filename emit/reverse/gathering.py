"""Turns the scatters of a stencil's reverse into gathers.

Iterations in lockstep would add vectors to shadows that lie a float or two apart, and each load
would wait for the store before it. So the vectors of one row are shifted into line, and added to
the shadow at once. The lanes that are shifted out are carried to the next, earlier iterations."""

from collections import defaultdict
from dataclasses import replace
from itertools import zip_longest

from gradalog.emit.arithmetic import add
from gradalog.emit.reverse.widening import Widening
from gradalog.ir.code import Instruction
from gradalog.ir.types import PTR
from gradalog.ir.values import Value, zero

Update = tuple[Instruction, Value]
"""The load of a shadow, at the first lane's address, and the vector to add there."""


class Gathering:
    def __init__(self, wide: Widening) -> None:
        self.wide, self.builder = wide, wide.builder
        self._rows: dict[str, dict[int, Update]] = defaultdict(dict)
        self._carries: list[tuple[Instruction, int, Value, Value]] = []

    def put_off(self, row: str, index: int, load: Instruction, adjoint: Value) -> None:
        """The load stands `index` floats along the row."""
        _, earlier = self._rows[row].get(index, (load, None))
        self._rows[row][index] = load, add(self.builder, earlier, adjoint)

    def _shifted(self, load: Instruction, adjoint: Value, shift: int) -> Value:
        builder = self.builder
        carry, place = builder.variable(adjoint.type, "carry"), builder.variable(PTR)
        later = builder.load(adjoint.type, carry)
        builder.store(adjoint, carry)
        builder.store(load.operands[0], place)
        self._carries.append((load, shift, carry, place))
        return self.wide.shuffle(adjoint, later, range(shift, shift + self.wide.width))

    def finish(self) -> None:
        """At the end of the iterations. Each row is added up from its lowest address on."""
        for updates in self._rows.values():
            indices, below = sorted(updates), None
            for index, following in zip_longest(indices, indices[1:]):
                load, adjoint = updates[index]
                total, below = add(self.builder, below, adjoint), None
                if following is not None and following - index <= self.wide.width:
                    below = self._shifted(load, total, following - index)
                else:
                    self.wide.add_to(load, total)
        self._rows.clear()

    def start(self) -> None:
        """Before the first iterations."""
        for load, _, carry, _ in self._carries:
            self.builder.store(self.wide.vector(zero(load.type)), carry)

    def end(self) -> None:
        """After the last."""
        builder = self.builder
        for load, shift, carry, place in self._carries:
            for lane in range(shift):
                left = builder.load(load.type, builder.offset(carry, lane, load.type))
                address = builder.offset(builder.load(PTR, place), lane, load.type)
                self.wide.add_to(replace(load, operands=(address,)), left)
