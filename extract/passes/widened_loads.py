"""Finds the pointers that come out of vectors of floats. The optimiser widens the load of a float
to a vector, over the members behind it, and then takes those from the vector too."""

from collections import defaultdict
from collections.abc import Mapping

from gradalog.extract.facts.contents import moves
from gradalog.ir.code import Instruction
from gradalog.ir.layout import POINTER_BYTES, Layout
from gradalog.ir.types import PTR, Float, Vector, scalar_of
from gradalog.ir.values import Value


def _origin(
    made: Mapping[Value, Instruction], layout: Layout, value: Value
) -> tuple[Instruction | None, int]:
    """The instruction that a pointer's bytes are moved from, and their offset there."""
    offset = 0
    while source := made.get(value):
        for start, operand, operand_start, size in moves(source, layout):
            if start <= offset and offset + POINTER_BYTES <= start + size:
                value, offset = operand, operand_start + offset - start
                break
        else:
            break
    return source, offset


def addresses_among_floats(
    made: Mapping[Value, Instruction], layout: Layout
) -> dict[Value, list[tuple[Value, int]]]:
    """For each such load, its pointers and their offsets. `made` has the function's instructions
    by their results."""
    found: dict[Value, list[tuple[Value, int]]] = defaultdict(list)
    for pointer in (
        each for each in made.values() if each.opcode == "inttoptr" and each.type == PTR
    ):
        source, offset = _origin(made, layout, pointer.value)
        is_vector = source and source.opcode == "load" and isinstance(source.type, Vector)
        if source and is_vector and scalar_of(source.type) == Float("float"):
            found[source.value].append((pointer.value, offset))
    return found
