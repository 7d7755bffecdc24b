"""Writes a blend by `xor` as one whose every step keeps a float or clears it."""

from collections.abc import Iterator, Mapping

from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import Vector, scalar_of
from gradalog.ir.values import Expression, Local, Value, integer


def _both_ways(made: Instruction | None, opcode: str) -> Iterator[tuple[Value, ...]]:
    if made and made.opcode == opcode:
        yield from (made.operands, made.operands[::-1])


def _is_zero(value: Value) -> bool:
    return value.text in ("0", "zeroinitializer")


def _inverted(builder: Builder, mask: Value) -> Value:
    ones: Value = integer(-1, scalar_of(mask.type))
    if isinstance(mask.type, Vector):
        ones = Expression(mask.type, "splat", (), (ones,))
    return builder.binary("xor", mask, ones)


def plain_blend(
    builder: Builder, made: Mapping[Value, Instruction], xor: Instruction
) -> Value | bool:
    """`a ^ ((a ^ b) & mask)` is `b` where the mask is set, and else `a`. `made` has the function's
    instructions by their results."""
    for a, masked in _both_ways(xor, "xor"):

        def partner(difference: Value, a: Value = a) -> Value | None:
            return next((b for x, b in _both_ways(made.get(difference), "xor") if x == a), None)

        for difference, mask in _both_ways(source := made.get(masked), "and"):
            if isinstance(mask, Local) and (b := partner(difference)):
                kept = builder.binary("and", a, _inverted(builder, mask))
                return builder.binary("or", kept, builder.binary("and", b, mask))
        if source and source.opcode == "select":
            condition, *arms = source.operands
            first, second = (a if _is_zero(arm) else partner(arm) for arm in arms)
            if first and second:
                return builder.select(condition, first, second)
    return False
