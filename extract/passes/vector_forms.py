"""Plain IR with the same bits as a processor's vector intrinsics. The rules name the forms."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I8, I32, I64, PTR, VOID, Integer, Type, Vector, mangled
from gradalog.ir.values import Aggregate, Expression, Value, integer, integer_of, zero

Form = Callable[..., Value | None]
"""From a builder, the result's type and the arguments. It gives None if the call must stay."""

_QUARTER = 16
"""Many instructions work on each 16 bytes apart."""
_CURRENT_ROUNDING = 4


def count(value: Value) -> int:
    assert isinstance(value.type, Vector)
    return value.type.count


def shuffle(builder: Builder, first: Value, second: Value, lanes: Iterable[int]) -> Value:
    assert isinstance(first.type, Vector)
    chosen = tuple(integer(lane, I32) for lane in lanes)
    mask = Aggregate(Vector(len(chosen), I32), chosen, "<>")
    return builder.emit(
        "shufflevector", Vector(len(chosen), first.type.element), first, second, mask
    )


def resized(builder: Builder, value: Value, lanes: int) -> Value:
    """Its first lanes, and zeros after them."""
    return shuffle(builder, value, zero(value.type), (min(i, count(value)) for i in range(lanes)))


def _splat(number: int, like: Value) -> Value:
    assert isinstance(like.type, Vector)
    return Expression(like.type, "splat", (), (integer(number, like.type.element),))


def _in_quarter(builder: Builder, value: Value) -> int:
    return _QUARTER * count(value) // builder.layout.size(value.type)


def _signs(builder: Builder, mask: Value) -> Value:
    """The highest bit of each lane."""
    bits = Integer(8 * _QUARTER // _in_quarter(builder, mask))
    words = builder.emit("bitcast", Vector(count(mask), bits), mask)
    return builder.compare("slt", words, zero(words.type))


def _extreme(predicate: str, builder: Builder, _: Type, a: Value, b: Value, *__: Value) -> Value:
    """On a tie or a NaN, the second."""
    return builder.select(builder.compare(predicate, a, b), a, b)


def _pairs(opcode: str, builder: Builder, _: Type, a: Value, b: Value) -> Value:
    size, lanes = _in_quarter(builder, a), count(a)
    starts = [start + side for start in range(0, lanes, size) for side in (0, lanes)]
    even = [start + lane for start in starts for lane in range(0, size, 2)]
    left, right = (shuffle(builder, a, b, (i + k for i in even)) for k in (0, 1))
    return builder.binary(opcode, left, right)


def _alternating(builder: Builder, value: Value) -> Value:
    """With its even lanes negated."""
    negated, lanes = builder.emit("fneg", value.type, value), count(value)
    return shuffle(builder, negated, value, (i + i % 2 * lanes for i in range(lanes)))


def _alternating_sum(builder: Builder, _: Type, a: Value, b: Value) -> Value:
    return builder.binary("fadd", a, _alternating(builder, b))


def _fma(builder: Builder, type_: Type, *given: Value) -> Value:
    return builder.call(f"llvm.fma.{mangled(type_)}", type_, *given)


def _alternating_fma(builder: Builder, type_: Type, *given: Value) -> Value | None:
    a, b, c, *rounding = given
    if any(integer_of(each) != _CURRENT_ROUNDING for each in rounding):
        return None
    return _fma(builder, type_, a, b, _alternating(builder, c))


def _dot_product(builder: Builder, _: Type, a: Value, b: Value, control: Value) -> Value:
    size, lanes, bits = _in_quarter(builder, a), range(count(a)), integer_of(control) or 0

    def kept(value: Value, chosen: int) -> Value:
        taken = (i if chosen >> i % size & 1 else len(lanes) for i in lanes)
        return shuffle(builder, value, zero(value.type), taken)

    total = kept(builder.binary("fmul", a, b), bits >> 4)
    for distance in (1, 2)[: size // 2]:
        other = shuffle(builder, total, total, (i ^ distance for i in lanes))
        total = builder.binary("fadd", total, other)
    return kept(total, bits)


def _blend(builder: Builder, _: Type, a: Value, b: Value, mask: Value) -> Value:
    return builder.select(_signs(builder, mask), b, a)


def _insertion(builder: Builder, _: Type, a: Value, b: Value, control: Value) -> Value:
    bits = integer_of(control) or 0
    whole = builder.insert(a, builder.extract(b, bits >> 6 & 3), bits >> 4 & 3)
    return shuffle(builder, whole, zero(a.type), (4 if bits >> i & 1 else i for i in range(4)))


def _looked_up(builder: Builder, indices: Value, choices: list[Value]) -> Value:
    """In each lane, the choice that its index names by its low bits."""
    indices = builder.binary("and", indices, _splat(len(choices) - 1, indices))
    result = choices[0]
    for index, choice in enumerate(choices[1:], 1):
        is_named = builder.compare("eq", indices, _splat(index, indices))
        result = builder.select(is_named, choice, result)
    return result


def _permutation_in_quarters(builder: Builder, _: Type, table: Value, indices: Value) -> Value:
    size, lanes = _in_quarter(builder, table), range(count(table))
    if size == 2:  # a double is chosen by the second bit
        indices = builder.binary("lshr", indices, _splat(1, indices))
    rows = ([i - i % size + choice for i in lanes] for choice in range(size))
    return _looked_up(builder, indices, [shuffle(builder, table, table, row) for row in rows])


def _permutation(builder: Builder, _: Type, table: Value, indices: Value, *more: Value) -> Value:
    lanes = count(table)
    choices = [shuffle(builder, t, t, [i] * lanes) for t in (table, *more) for i in range(lanes)]
    return _looked_up(builder, indices, choices)


def _narrowing(builder: Builder, type_: Vector, *given: Value) -> Value:
    narrow = builder.convert(given[-1], Vector(count(given[-1]), type_.element))
    return resized(builder, narrow, type_.count)


def _load(builder: Builder, type_: Type, address: Value) -> Value:
    return builder.load(type_, address, 1)


def _masked_load(builder: Builder, type_: Type, address: Value, mask: Value) -> Value:
    name = f"llvm.masked.load.{mangled(type_)}.p0"
    return builder.call(name, type_, address, _signs(builder, mask), zero(type_))


def _masked_store(builder: Builder, _: Type, address: Value, mask: Value, data: Value) -> Value:
    name = f"llvm.masked.store.{mangled(data.type)}.p0"
    return builder.call(name, VOID, data, address, _signs(builder, mask))


def _indexed(
    builder: Builder, data: Value, base: Value, indices: Value, mask: Value, scale: Value
) -> tuple[str, Value, Value, Value]:
    """An intrinsic's suffix, and the data, addresses and switches of the lanes that take part."""
    assert isinstance(data.type, Vector) and isinstance(mask.type, Vector)
    lanes, step = min(count(data), count(indices)), integer_of(scale) or 1
    offsets = builder.convert(resized(builder, indices, lanes), Vector(lanes, I64))
    unit: Type = data.type.element
    if step != builder.layout.size(unit):
        offsets, unit = builder.binary("mul", offsets, _splat(step, offsets)), I8
    address = Instruction("getelementptr", Vector(lanes, PTR), (base, offsets))
    addresses = builder.add(replace(address, element=unit))
    switches = mask if mask.type.element == I1 else _signs(builder, mask)
    data, switches = resized(builder, data, lanes), resized(builder, switches, lanes)
    return f"{mangled(data.type)}.{mangled(addresses.type)}", data, addresses, switches


def _gather(builder: Builder, type_: Vector, *given: Value) -> Value:
    suffix, others, addresses, switches = _indexed(builder, *given)
    found = builder.call(f"llvm.masked.gather.{suffix}", others.type, addresses, switches, others)
    return resized(builder, found, type_.count)


def _scatter(builder: Builder, _: Type, *given: Value) -> Value:
    base, mask, indices, data, scale = given
    suffix, *operands = _indexed(builder, data, base, indices, mask, scale)
    return builder.call(f"llvm.masked.scatter.{suffix}", VOID, *operands)


FORMS: dict[str, Form] = {
    "greater": partial(_extreme, "ogt"),
    "lesser": partial(_extreme, "olt"),
    "pair_sums": partial(_pairs, "fadd"),
    "pair_differences": partial(_pairs, "fsub"),
    "alternating_sum": _alternating_sum,
    "fma": _fma,
    "alternating_fma": _alternating_fma,
    "dot_product": _dot_product,
    "blend": _blend,
    "insertion": _insertion,
    "permutation_in_quarters": _permutation_in_quarters,
    "permutation": _permutation,
    "narrowing": _narrowing,
    "load": _load,
    "masked_load": _masked_load,
    "masked_store": _masked_store,
    "gather": _gather,
    "scatter": _scatter,
}
