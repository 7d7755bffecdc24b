"""Stops the reverse sweep where an array has run over a scalar of another type."""

from __future__ import annotations

from gradalog.emit.reverse.primal_lookup import PrimalLookup
from gradalog.ir.code import Instruction
from gradalog.ir.types import I64
from gradalog.ir.values import Value


def _origin(lookup: PrimalLookup, address: Value, start: str) -> Value:
    """The value called `start`, from which steps and loops lead to `address`."""
    while (name := lookup.names.value(address)) != start:
        first = lookup.plan.induction[name][0] if name in lookup.plan.induction else None
        operands = lookup.counting.instructions[name].operands
        address = next(each for each in operands if first in (None, lookup.names.value(each)))
    return address


def check_overrun(lookup: PrimalLookup, name: str, access: Instruction) -> None:
    builder, address = lookup.builder, access.operands[-1]
    for start, distance, period, span in lookup.plan.must_not_reach[name]:
        place, origin = (
            builder.reinterpret(lookup.sides(each)[0].shadow, I64)
            for each in (address, _origin(lookup, address, start))
        )
        beyond = builder.binary("sub", place, builder.binary("add", origin, distance))
        if period:
            beyond = builder.binary("add", builder.binary("srem", beyond, period), period)
            beyond = builder.binary("urem", beyond, period)
        lookup.context.stop_if(builder, access, builder.compare("ult", beyond, span), "retyped")
