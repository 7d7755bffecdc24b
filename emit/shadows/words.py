"""Words of a shadow that are told to be pointers or doubles only at run time."""

from gradalog.emit.context import Context
from gradalog.emit.shadows.memory import Side
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I64, PTR
from gradalog.ir.values import NULL, Value

ADDRESS_LIMIT = 1 << 48
"""A double with bits below this is smaller than 1.4e-309."""

LOW_ADDRESSES = 1 << 32
"""An address below this has the bits of a `float` beside a zero."""


def is_between(builder: Builder, word: Value, least: int, limit: int) -> Value:
    bits = builder.reinterpret(word, I64)
    above, below = builder.compare("uge", bits, least), builder.compare("ult", bits, limit)
    return builder.binary("and", above, below)


def is_pointer(builder: Builder, word: Value) -> Value:
    """Null counts as a double."""
    return is_between(builder, word, 1, ADDRESS_LIMIT)


def is_derivative(builder: Builder, word: Value) -> Value:
    """Zero counts as a pointer."""
    return builder.compare("uge", builder.reinterpret(word, I64), ADDRESS_LIMIT)


def pointer_in(builder: Builder, word: Value) -> Value:
    return builder.select(is_derivative(builder, word), NULL, word)


def store_beside_seed(
    context: Context, builder: Builder, at: Instruction, pointer: Value, place: Side
) -> None:
    """Stores a shadow pointer, but leaves a seed alone, for which null is no rival."""
    old = builder.load(PTR, place.shadow, 1)
    is_seed = builder.binary("and", is_derivative(builder, old), place.present)
    rivals = builder.binary("and", is_seed, is_pointer(builder, pointer))
    context.stop_if(builder, at, rivals, "retyped")
    builder.store(builder.select(is_seed, old, pointer), place.shadow, 1)


def unless_pointer(builder: Builder, side: Side, offset: int) -> Side:
    """The side counts as absent if it has a pointer at `offset`."""
    word = builder.load(PTR, builder.offset(side.shadow, offset), 1)
    is_double = builder.binary("xor", is_pointer(builder, word), 1)
    return Side(side.shadow, builder.binary("and", side.present, is_double))


def expect_no_pointer(
    context: Context, builder: Builder, at: Instruction, side: Side, offset: int
) -> None:
    """In the aligned word around a `float`."""
    place = builder.offset(side.shadow, offset)
    astray = builder.binary("and", builder.reinterpret(place, I64), 7)
    word = builder.load(I64, builder.offset(place, builder.binary("mul", astray, -1)), 8)
    found = is_between(builder, word, LOW_ADDRESSES, ADDRESS_LIMIT)
    context.stop_if(builder, at, builder.binary("and", found, side.present), "retyped")


def expect_high_address(
    context: Context, builder: Builder, at: Instruction, pointer: Value, place: Side
) -> None:
    is_low = is_between(builder, pointer, 1, LOW_ADDRESSES)
    context.stop_if(builder, at, builder.binary("and", is_low, place.present), "retyped")
