"""An operation on vectors or aggregates, seen as operations on numbered scalars."""

from dataclasses import dataclass

from gradalog.ir.code import Instruction
from gradalog.ir.layout import Layout, Leaf
from gradalog.ir.types import Struct, Vector
from gradalog.ir.values import Value


@dataclass(frozen=True)
class Lane:
    inputs: list[tuple[Value, Leaf]]
    outputs: list[Leaf]


def lanes(instruction: Instruction, layout: Layout) -> list[Lane]:
    """Operators and intrinsics have a lane per element. Other calls have one, of all scalars."""
    inputs = [(v, leaf) for v in instruction.operands for leaf in layout.leaves(v.type)]
    outputs = layout.leaves(instruction.type)
    shape = instruction.type
    shape = shape.fields[0] if isinstance(shape, Struct) and shape.fields else shape
    is_built_in = (instruction.callee_name or "").startswith(("llvm.", "gradalog."))
    elementwise = instruction.callee is None or is_built_in
    if not (elementwise and isinstance(shape, Vector)):
        return [Lane(inputs, outputs)]
    return [
        Lane(
            [(value, leaf) for value, leaf in inputs if leaf.path in ((), (lane,))],
            [leaf for leaf in outputs if leaf.path[-1] == lane],
        )
        for lane in range(shape.count)
    ]
