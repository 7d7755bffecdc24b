"""Takes the reference counts off the arrays that a time loop hands from step to step.

Each release in a loop might free an older array for all that the rules can tell, so the loop could
have no checkpoints. LLVM removes most counts by itself. Two kinds of array are left, which here go
without an owner, as an argument does, and are freed when the function returns:

- One that is made before the loop, as for `old, new = new, old`.
- One that each step makes for the next, as in `u = u + du`. It is dead a known number of steps
  later, so it takes its turn in a ring of blocks that are as large as the first `u`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow, Loop
from gradalog.ir.types import I64, PTR, VOID
from gradalog.ir.values import NULL, Value, integer
from gradalog.kernels.interface import Fault
from gradalog.kernels.kernel import Kernel

_NEW, _DATA = "NRT_MemInfo_alloc_aligned", "NRT_MemInfo_data_fast"
_COUNTS = ("NRT_incref", "NRT_decref")
_REQUIRE_ROOM = "python.require_room"


def _takes_block(user: Instruction) -> bool:
    """Asks for the data, or whether the allocation failed."""
    return user.callee_name == _DATA or (user.opcode == "icmp" and NULL in user.operands)


@dataclass(frozen=True)
class _Ring:
    before: Block
    length: int
    first: Value
    """The owner of the array that the loop starts with, or else the address of an argument."""


class _Survey:
    def __init__(self, function: Function) -> None:
        self.flow, self.users = Flow(function), defaultdict[Value, list[Instruction]](list)
        for instruction in function.instructions():
            for operand in instruction.operands:
                self.users[operand].append(instruction)
        self.blocks = {x.name: x for x in function.blocks if x.name in self.flow.loop_of}
        placed = [
            (each, self.flow.loop_of[name])
            for name, block in self.blocks.items()
            for each in block.instructions
        ]
        self.in_loops = {each.value for each, loop in placed if loop and each.opcode == "phi"}
        self.made: dict[Value, tuple[Instruction, Loop | None]] = {
            each.value: (each, loop) for each, loop in placed if each.callee_name == _NEW
        }
        self.parameters = [parameter.value for parameter in function.parameters]

    def holders(self, owner: Value) -> list[Value]:
        """The registers that it may be in. None at all, if more is done with it than counting."""
        found = [owner]
        for holder in found:
            for user in self.users[holder]:
                if user.opcode in ("phi", "select"):
                    found += [user.value] * (user.value not in found)
                elif not (user.callee_name in _COUNTS or (holder == owner and _takes_block(user))):
                    return []
        return found

    def is_handed_round(self, owner: Value) -> bool:
        return not (self.made[owner][1] or self.in_loops.isdisjoint(self.holders(owner)))

    def _ends(self, loop: Loop) -> tuple[Block, dict[Value, tuple[Value, Value]]] | None:
        """The block before an outermost loop, and the first and the next value of each phi."""
        before = [x for x in self.flow.predecessors[loop.header] if x not in loop.blocks]
        if loop.parent or len(loop.entries) != 1 or len(before) != 1:
            return None
        phis = self.blocks[loop.header].phis
        if self.flow.loop_of[before[0]] or any(len(phi.labels) != 2 for phi in phis):
            return None
        sides = ((phi, phi.labels.index(before[0])) for phi in phis)
        return self.blocks[before[0]], {
            phi.value: (phi.operands[side], phi.operands[1 - side]) for phi, side in sides
        }

    def ring(self, owner: Value) -> _Ring | None:
        loop = self.made[owner][1]
        if not (loop and (ends := self._ends(loop))):
            return None
        (before, phis), chain = ends, [owner]
        for link in chain:
            chain += [phi for phi, (_, following) in phis.items() if following == link]
        if len(chain) == 1 or phis.keys() & self.holders(owner) != set(chain[1:]):
            return None
        data = [user.value for user in self.users[owner] if user.callee_name == _DATA]
        starts = [phis[chain[1]][0], *(start for start, then in phis.values() if then in data)]
        first = next((x for x in starts if x in self.made or x in self.parameters), None)
        return _Ring(before, len(chain), first) if first else None


def _argument_bytes(builder: Builder, kernel: Kernel, address: Value) -> Value:
    values: list[Value] = [parameter.value for parameter in builder.function.parameters]
    leaf = kernel.inputs[values.index(address) - len(kernel.lengths)]
    size: Value = integer(np.dtype(leaf.dtype).itemsize)
    for axis in leaf.shape:
        size = builder.binary("mul", size, values[kernel.lengths.index(axis)])
    return size


def _define_check(kernel: Kernel) -> None:
    module = kernel.program.module
    builder, (size, room) = Builder.define(module, _REQUIRE_ROOM, VOID, [I64] * 2, "alwaysinline")
    text = (
        f"an array grows in the time loop of `{kernel.label}`, so the loop cannot have "
        "checkpoints; give the array its full size before the loop, or leave out tape_budget"
    )
    with builder.when(builder.compare("ugt", size, room)):
        builder.call("gradalog_fail", VOID, integer(Fault.VALUE), builder.string(text))
    builder.ret()


class _Rewriter:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, module = kernel, kernel.program.module
        self.builder = Builder(module, module.function(kernel.name))
        self.sources: dict[Value, Callable[[Value], Value]] = {}
        """For each owner, what gives a block of some size in its place."""
        self.held: list[Value] = []
        self.current: dict[Value, Value] = {}

    def _allocator(self) -> Callable[[Value], Value]:
        self.held.append(place := self.builder.variable(PTR, "held"))

        def allocate(size: Value) -> Value:
            self.builder.store(block := self.builder.call("NRT_Allocate", PTR, size), place)
            return block

        return allocate

    def keep(self, owner: Value) -> None:
        self.sources[owner] = self._allocator()

    def circulate(self, owner: Value, ring: _Ring, size: Value | None) -> None:
        builder = self.builder
        places = [builder.variable(PTR, "ring") for _ in range(ring.length)]
        allocators = [self._allocator() for _ in places]
        with builder.before_end_of(ring.before):
            room = size or _argument_bytes(builder, self.kernel, ring.first)
            for place, allocate in zip(places, allocators, strict=True):
                builder.store(allocate(room), place)

        def next_block(size: Value) -> Value:
            builder.call(_REQUIRE_ROOM, VOID, size, room)
            first, *others = (builder.load(PTR, place) for place in places)
            for block, place in zip((*others, first), places, strict=True):
                builder.store(block, place)
            return first

        self.sources[owner] = next_block

    def _visit(self, instruction: Instruction) -> Value | bool:
        builder = self.builder
        if source := self.sources.get(instruction.value):
            builder.store(source(instruction.operands[0]), self.current[instruction.value])
            return NULL
        if instruction.value in self.held:
            builder.store(NULL, builder.add(instruction))
        elif instruction.callee_name in _COUNTS:  # without any promise that the owner is not null
            builder.call(instruction.callee_name, VOID, *instruction.operands)
        elif _takes_block(instruction) and (own := self.sources.keys() & instruction.operands):
            block = builder.load(PTR, self.current[own.pop()])
            if instruction.callee:
                return block
            builder.add(replace(instruction, operands=(block, NULL)))
        else:
            for place in self.held if instruction.opcode == "ret" else ():
                builder.call("NRT_Free", VOID, builder.load(PTR, place))
            return False
        return True

    def finish(self) -> None:
        self.current = {owner: self.builder.variable(PTR, "block") for owner in self.sources}
        self.builder.rewrite(self._visit)


def drop_counts(kernel: Kernel, with_rings: bool) -> None:
    """The kernel has its callees inline, but for Numba's runtime. An array that outgrows its ring
    is an error, so rings are only for those who ask for checkpoints."""
    if _NEW not in kernel.program.module:
        return
    rewriter = _Rewriter(kernel)
    survey = _Survey(rewriter.builder.function)
    for owner in survey.made:
        if survey.is_handed_round(owner):
            rewriter.keep(owner)
        elif with_rings and (ring := survey.ring(owner)):
            start = survey.made.get(ring.first)
            rewriter.circulate(owner, ring, start[0].operands[0] if start else None)
    if rewriter.sources:
        _define_check(kernel)
        rewriter.finish()
