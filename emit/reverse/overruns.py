"""Stops the reverse sweep where an array has run over a scalar of another type."""

from __future__ import annotations

from gradalog.emit.reverse.primal_lookup import Recall
from gradalog.ir.code import Instruction
from gradalog.ir.types import I64
from gradalog.ir.values import Value


def _origin(recall: Recall, address: Value, start: str) -> Value:
    """The value called `start`, from which steps and loops lead to `address`."""
    while (name := recall.names.value(address)) != start:
        first = next((row[0] for row in recall.decisions.rows("induction", name)), None)
        operands = recall.counting.instructions[name].operands
        address = next(each for each in operands if first in (None, recall.names.value(each)))
    return address


def check_overrun(recall: Recall, name: str, access: Instruction) -> None:
    builder, address = recall.builder, access.operands[-1]
    for start, distance, period, span in recall.decisions.rows("must_not_reach", name):
        place, origin = (
            builder.reinterpret(recall.sides(each)[0].shadow, I64)
            for each in (address, _origin(recall, address, start))
        )
        beyond = builder.binary("sub", place, builder.binary("add", origin, distance))
        if period:
            beyond = builder.binary("add", builder.binary("srem", beyond, period), period)
            beyond = builder.binary("urem", beyond, period)
        recall.context.stop_if(builder, access, builder.compare("ult", beyond, span), "retyped")
