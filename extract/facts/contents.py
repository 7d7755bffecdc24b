"""What is inside a type, a constant or a formula, and what an instruction moves."""

import math
import re
from collections.abc import Iterator

from gradalog.extract.facts.rows import Rows
from gradalog.extract.rule_set import Rules
from gradalog.ir import values
from gradalog.ir.code import Instruction
from gradalog.ir.formula import Call, Formula, Number, Operation, Variable, parse_formula, walk
from gradalog.ir.layout import Layout
from gradalog.ir.types import VOID, Float, Integer, Pointer, Type, Vector, scalar_of
from gradalog.ir.values import Expression, Value, elements_of, integer_of

Move = tuple[int, Value, int, int]
"""The offset in the result, the operand, the offset in that, and the size."""

_FORMULA_SIDES = {"x": "formula_input", "y": "formula_output"}
FORMULA_RELATIONS = (*_FORMULA_SIDES.values(), "formula_shape")
_ADDRESSES = range(1 << 16, 1 << 57)
"""Where memory can be. Other numbers stand for an empty vector or a failure."""
_LEAST_RUN = 20
_PRECISIONS = {"float": 24, "double": 53, "x86_fp80": 64}
_PATTERNS = {
    0: "zero",
    0xFFFFFFFF: "ones",
    0x80000000: "sign",
    0x7FFFFFFF: "magnitude",
    **dict.fromkeys((0x7FF00000, 0xFFF00000, 0x7F800000, 0xFF800000), "exponent"),
}


def add_typed(rows: Rows, value: str, type_: Type, layout: Layout) -> None:
    if type_ == VOID:
        return
    rows.add("value_type", value, name := str(type_))
    if isinstance(type_, Pointer) and type_.space:
        rows.add("foreign_address_space", value)
    if (sized := (name, layout.stored_size(type_))) in rows["type_size"]:
        return
    rows.add("type_size", *sized)
    for leaf in layout.leaves(type_):
        size = layout.stored_size(leaf.type)
        kind = "pointer" if isinstance(leaf.type, Pointer) else "integer"
        kind = leaf.type.name if isinstance(leaf.type, Float) else kind
        rows.add("type_part", name, leaf.offset, kind, size)
        for word in range(0, size, 4):
            rows.add("type_word", name, leaf.offset + word, kind, size - word)


def _lane_numbers(value: Value) -> list[int | None]:
    count = value.type.count if isinstance(value.type, Vector) else 1
    lanes = elements_of(value) or (value,) * count
    return [integer_of(lane) for lane in lanes]


def _words(offset: int, size: int, bits: int, known: int = -1) -> Iterator[tuple[int, str]]:
    for word in range(0, size - 3, 4):
        pattern = _PATTERNS.get(bits >> 8 * word & 0xFFFFFFFF)
        if pattern and known >> 8 * word & 0xFFFFFFFF == 0xFFFFFFFF:
            yield offset + word, pattern


def _low_bits(offset: int, size: int, bits: int) -> Iterator[tuple[int, int, int]]:
    for start in range(0, size - 3, 4):
        word = bits >> 8 * start
        run = (~word if word & 1 else word) | 1 << 32
        if (count := (run & -run).bit_length() - 1) >= _LEAST_RUN:
            yield offset + start, word & 1, count


def _coarse(value: Value) -> tuple[str, int, int] | None:
    """The magnitude of a float literal, the exponent of its last place, and its first bits."""
    real = abs(values.finite_float_of(value) or 0)
    if long := re.fullmatch(r"0xK[4C](0[0-9A-F]{2})([0-9A-F]{16})", value.text):
        real = math.ldexp(int(long[2], 16), int(long[1], 16) - 62)
    fraction, exponent = math.frexp(real)
    place = exponent - _PRECISIONS.get(str(value.type), 1 << 16)
    return (real.hex(), place, int(512 * fraction) - 256) if real and place >= -20 else None


def add_constant(rows: Rows, name: str, value: Value, layout: Layout) -> None:
    real = values.finite_float_of(value)
    rows.add("constant", name)
    add_typed(rows, name, value.type, layout)
    rows.add_those(name, finite_constant=real is not None)
    rows.add_those(name, integer_in_disguise=values.looks_like_integer(value))
    if real:
        rows.add("constant_exponent", name, math.frexp(real)[1])
    if (number := integer_of(value)) is not None and abs(number) < 1 << 30:
        rows.add("integer_constant", name, number)
    if isinstance(value, Expression) and value.opcode == "inttoptr":
        rows.add_those(name, fixed_address=(integer_of(value.operands[0]) or 0) in _ADDRESSES)
    for leaf, bits in zip(layout.leaves(value.type), _lane_numbers(value), strict=False):
        if bits is not None:
            for offset, pattern in _words(leaf.offset, layout.stored_size(leaf.type), bits):
                rows.add("known_word", name, offset, pattern)
            for run in _low_bits(leaf.offset, layout.stored_size(leaf.type), bits):
                rows.add("low_bits", name, *run)
    lanes = set(elements_of(value) or ()) if isinstance(value.type, Vector) else {value}
    # The optimiser writes `poison` in the lanes that nothing uses.
    if len(lanes := {lane for lane in lanes if lane.text != "poison"}) == 1:
        if coarse := _coarse(lane := lanes.pop()):
            rows.add("coarse_constant", name, *coarse)
        elif lane != value and (number := integer_of(lane)) is not None and abs(number) < 1 << 30:
            rows.add("splat_constant", name, number)


def shifted_in(instruction: Instruction, layout: Layout) -> Iterator[tuple[int, int, int]]:
    """The rows of `low_bits` for a shift to the left by a constant."""
    if instruction.opcode == "shl":
        amounts = _lane_numbers(instruction.operands[1])
        for leaf, amount in zip(layout.leaves(instruction.type), amounts, strict=False):
            size = layout.stored_size(leaf.type)
            if amount is not None and _LEAST_RUN <= amount < 8 * size:
                runs = _low_bits(leaf.offset, size, -1 << amount)
                yield from (run for run in runs if run[1] == 0)


def cleared_words(instruction: Instruction, layout: Layout) -> Iterator[tuple[int, str]]:
    """The words that an extension or a shift leaves zero, or zero but for the sign."""
    if instruction.opcode not in ("zext", "shl", "lshr"):
        return
    last = instruction.operands[-1]
    source = scalar_of(last.type)
    for leaf, amount in zip(layout.leaves(instruction.type), _lane_numbers(last), strict=False):
        assert isinstance(leaf.type, Integer) and isinstance(source, Integer)
        bits = leaf.type.bits
        if instruction.opcode == "zext":
            known = -1 << source.bits
        elif amount is None or not 0 <= amount < bits:
            continue
        else:
            known = (1 << amount) - 1 if instruction.opcode == "shl" else -1 << bits - amount
            if instruction.opcode == "shl" and amount == bits - 1 >= 31:
                yield leaf.offset + bits // 8 - 4, "sign"
        yield from _words(leaf.offset, bits // 8, 0, known)


def _lane_moves(instruction: Instruction, layout: Layout) -> Iterator[Move]:
    source = instruction.operands[0]
    pairs = zip(layout.leaves(instruction.type), layout.leaves(source.type), strict=False)
    is_shift = len(instruction.operands) == 2
    amounts = _lane_numbers(instruction.operands[-1])
    for (to, origin), amount in zip(pairs, amounts, strict=False):
        size = min(layout.stored_size(to.type), layout.stored_size(origin.type))
        if not is_shift:
            yield to.offset, source, origin.offset, size
        elif amount and amount % 16 == 0 and 0 < amount < 8 * size:
            up, down = (amount // 8, 0) if instruction.opcode == "shl" else (0, amount // 8)
            yield to.offset + up, source, origin.offset + down, size - amount // 8


def _member_moves(instruction: Instruction, layout: Layout) -> Iterator[Move]:
    whole = instruction.operands[0]
    path = instruction.indices or (integer_of(instruction.operands[-1]) or 0,)
    if not 0 <= path[0] < len(layout.members(whole.type)):
        return
    offset, member = layout.member(whole.type, path)
    size = layout.stored_size(member)
    if instruction.opcode.startswith("extract"):
        yield 0, whole, offset, size
        return
    yield 0, whole, 0, offset
    yield offset, instruction.operands[1], 0, size
    yield offset + size, whole, offset + size, layout.stored_size(whole.type) - offset - size


def _shuffle_moves(instruction: Instruction, layout: Layout) -> Iterator[Move]:
    first, second, mask = instruction.operands
    lanes = [(value, leaf) for value in (first, second) for leaf in layout.leaves(value.type)]
    for to, chosen in zip(layout.leaves(instruction.type), _lane_numbers(mask), strict=False):
        if chosen is not None:
            value, leaf = lanes[chosen]
            yield to.offset, value, leaf.offset, layout.stored_size(leaf.type)


def moves(instruction: Instruction, layout: Layout) -> Iterator[Move]:
    match instruction.opcode:
        case "bitcast" | "freeze" | "addrspacecast":
            yield 0, instruction.operands[0], 0, layout.stored_size(instruction.type)
        case "trunc" | "zext" | "sext" | "ptrtoint" | "inttoptr" | "shl" | "lshr" | "ashr":
            yield from _lane_moves(instruction, layout)
        case "extractvalue" | "insertvalue" | "extractelement" | "insertelement":
            yield from _member_moves(instruction, layout)
        case "shufflevector":
            yield from _shuffle_moves(instruction, layout)


def _is_finite(formula: Formula) -> bool:
    if isinstance(formula, Operation) and len(formula.operands) == 4:
        return all(map(_is_finite, formula.operands[2:]))
    return isinstance(formula, Number) and math.isfinite(formula.value)


def _shapes(formula: Formula) -> dict[str, bool]:
    return {
        "zero": formula == Number(0),
        "finite": _is_finite(formula),
        "input": isinstance(formula, Variable) and formula.side == "x",
        "in_turn": isinstance(formula, Call) and formula.name == "in_turn",
    }


def add_formulas(rows: Rows, rules: Rules) -> None:
    """For the operators and the callees that the other facts name."""
    stems = {str(stem) for name in ("opcode", "direct_call", "external") for _, stem in rows[name]}
    for text in {text for stem in stems for text in rules.formulas.get(stem, ())}:
        formula = parse_formula(text)
        rows["formula_shape"].update((text, s) for s, fits in _shapes(formula).items() if fits)
        for node in walk(formula):
            if isinstance(node, Variable):
                rows.add(_FORMULA_SIDES[node.side], text, node.index)
