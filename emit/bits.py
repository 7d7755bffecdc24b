"""The slopes of integer work on a float's bits."""

from gradalog.emit.arithmetic import signed_like
from gradalog.emit.context import Context
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import Integer, Type, scalar_of
from gradalog.ir.values import Value, integer, zero

Place = tuple[Value, int]
"""A register, and the offset of a float in it."""

_MANTISSA_BITS = {32: 23, 64: 52}


def _bits_type(builder: Builder, derivative: Value) -> Integer:
    return Integer(8 * builder.layout.stored_size(scalar_of(derivative.type)))


def _power_of_two(builder: Builder, exponent: Value, type_: Type) -> Value:
    assert isinstance(exponent.type, Integer)
    shift = _MANTISSA_BITS[exponent.type.bits]
    biased = builder.binary("add", exponent, (1 << exponent.type.bits - shift - 2) - 1)
    return builder.reinterpret(builder.binary("shl", biased, shift), type_)


def scaled(
    context: Context, builder: Builder, derivative: Value, source: Place, result: Place
) -> Value:
    """The derivative times the ratio of the result's last place to the source's, signs included."""
    type_ = _bits_type(builder, derivative)
    shift, words = _MANTISSA_BITS[type_.bits], [builder.piece(*x, type_) for x in (source, result)]
    ones, exponents = (1 << type_.bits - 1 - shift) - 1, []
    for word in words:
        field = builder.binary("and", builder.binary("lshr", word, shift), ones)
        # A subnormal has the last place of the least normal number.
        least = builder.call(f"llvm.umax.{type_}", type_, field, integer(1, type_))
        exponents.append(builder.call(f"llvm.umin.{type_}", type_, least, integer(ones - 1, type_)))
    difference = builder.binary("sub", exponents[1], exponents[0])
    # The ratio itself may overflow, but neither half of it.
    half = builder.binary("sdiv", difference, 2)
    for exponent in (half, builder.binary("sub", difference, half)):
        factor = _power_of_two(builder, exponent, scalar_of(derivative.type))
        derivative = builder.binary("fmul", derivative, context.width.splat(builder, factor))
    return signed_like(builder, derivative, 0, *words)


def masked(
    context: Context, builder: Builder, work: Instruction, derivative: Value, *operands: Place
) -> Value:
    """The derivative if the mask, which is the second operand, keeps the first one's magnitude."""
    type_ = _bits_type(builder, derivative)
    words, ones = [builder.piece(*each, type_) for each in operands], (1 << type_.bits - 1) - 1
    magnitudes = [builder.binary("and", word, ones) for word in words]
    (is_zero, clears), (is_full, fills) = (
        [builder.compare("eq", each, number) for each in magnitudes] for number in (0, ones)
    )
    keeps, drops = (fills, clears) if work.opcode == "and" else (clears, fills)
    # The first may be the mask itself, or the side of a blend that is masked off.
    is_whole = builder.binary("or", keeps, builder.binary("or", is_zero, is_full))
    is_whole = is_whole if work.opcode == "xor" else builder.binary("or", is_whole, drops)
    nothing = zero(derivative.type)
    context.expect_zero(builder, work, builder.select(is_whole, nothing, derivative))
    result = builder.binary(work.opcode, words[0], words[1])
    signed = signed_like(builder, derivative, 0, words[0], result)
    return builder.select(keeps, signed, nothing)
