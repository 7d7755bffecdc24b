"""Stops the reverse sweep where an array has run over a scalar of another type."""

from __future__ import annotations

from gradalog.emit.recall import Recall
from gradalog.ir.code import Instruction
from gradalog.ir.layout import POINTER_BYTES


def check_overrun(recall: Recall, name: str, access: Instruction) -> None:
    builder = recall.builder
    for first, distance in recall.decisions.rows("must_not_reach", name):
        address = access.operands[-1]
        operands = recall.counting.instructions[recall.names.value(address)].operands
        start = next(each for each in operands if recall.names.value(each) == first)
        place, origin = (recall.sides(each)[0].shadow for each in (address, start))
        is_past = builder.compare("uge", place, builder.offset(origin, distance))
        is_short = builder.compare("ult", place, builder.offset(origin, distance + POINTER_BYTES))
        reaches = builder.binary("and", is_past, is_short)
        recall.context.stop_if(builder, access, reaches, "retyped")
