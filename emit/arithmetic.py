"""The arithmetic of derivatives: their shapes, sums, and the products that `term` lists."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gradalog.emit.formulas import FormulaWriter
from gradalog.emit.loops import ValueOf
from gradalog.emit.plan import Plan
from gradalog.emit.runtime import FLAGS
from gradalog.emit.runtime.variants import PURE
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.formula import Call, Number, Variable, parse_formula
from gradalog.ir.layout import Lane, Layout, Leaf, lanes
from gradalog.ir.types import (
    I1,
    I32,
    I64,
    PTR,
    Array,
    Float,
    Integer,
    Type,
    Vector,
    mangled,
    scalar_of,
)
from gradalog.ir.values import Value, elements_of, integer, poison, zero


@dataclass(frozen=True)
class Width:
    """In vector mode a float's derivative is a vector, and a pointer's shadow is an array of
    pointers, or one pointer where the lanes are interleaved. At width 1, each is the scalar."""

    count: int
    plan: Plan

    def of(self, type_: Type) -> Type:
        """The type of the derivative of a scalar."""
        return type_ if self.count == 1 else Vector(self.count, type_)

    def is_interleaved(self, name: str, part: int = 0) -> bool:
        return self.count > 1 and (name, part) in self.plan.interleaved_pointer

    def shadow_type(self, name: str, part: int = 0) -> Type:
        is_one = self.count == 1 or self.is_interleaved(name, part)
        return PTR if is_one else Array(self.count, PTR)

    def split(self, builder: Builder, whole: Value) -> list[Value]:
        """One value for each lane."""
        if self.count == 1 or whole.type == PTR:
            return [whole] * self.count
        if known := elements_of(whole):
            return list(known)
        return [builder.extract(whole, lane) for lane in range(self.count)]

    def join(self, builder: Builder, lanes: Sequence[Value], type_: Type | None = None) -> Value:
        """As a derivative, or as a shadow of this type."""
        type_ = type_ or self.of(lanes[0].type)
        if type_ == lanes[0].type:
            return lanes[0]
        whole: Value = poison(type_)
        for lane, value in enumerate(lanes):
            whole = builder.insert(whole, value, lane)
        return whole

    def splat(self, builder: Builder, scalar: Value) -> Value:
        if self.count == 1:
            return scalar
        empty = poison(self.of(scalar.type))
        first = builder.insert(empty, scalar, 0)
        return builder.emit("shufflevector", first.type, first, empty, zero(self.of(I32)))

    def moved(
        self, builder: Builder, name: str, shadow: Value, move: Callable[[Value], Value]
    ) -> Value:
        """The shadow of the pointer `name`, which `move` makes from one that has this shadow."""
        if not self.is_interleaved(name):
            moved = [move(each) for each in self.split(builder, shadow)]
            return self.join(builder, moved, self.shadow_type(name))
        start, end = (builder.reinterpret(each, I64) for each in (shadow, move(shadow)))
        distance = builder.binary("mul", builder.binary("sub", end, start), self.count)
        return builder.offset(shadow, distance)


def add(builder: Builder, total: Value | None, value: Value) -> Value:
    return value if total is None else builder.binary("fadd", total, value, *FLAGS)


def _strong_product(builder: Builder, stem: str, *factors: Value) -> Value:
    type_ = factors[0].type
    name = f"gradalog.{stem}.{mangled(type_)}"
    return builder.call(name, type_, *factors, traits=f"{PURE} speculatable")


def _rarely_cleared(builder: Builder, derivative: Value, slope: Value) -> Value:
    """The slope, or zero if it is not finite and the derivative is zero. A branch on the slope
    spares the usual case the wait for the derivative."""
    slot, nothing = builder.variable(slope.type), zero(slope.type)
    builder.store(slope, slot)
    is_odd = builder.call("llvm.expect.i1", I1, builder.is_not_finite(slope), integer(0, I1))
    with builder.when(is_odd):
        builder.store(
            builder.select(builder.compare("oeq", derivative, nothing), nothing, slope), slot
        )
    return builder.load(slope.type, slot)


@dataclass(frozen=True)
class Term:
    instruction: Instruction
    lane: Lane
    output: Leaf
    operand: Value
    input: Leaf
    formula: str
    part: str
    guard: str | None
    is_awaited: bool

    def times(self, builder: Builder, width: Width, derivative: Value, primal: ValueOf) -> Value:
        """The derivative times the partial, in the result's type."""

        def lookup(variable: Variable) -> Value:
            if variable.side == "x":
                whole, leaf = self.lane.inputs[variable.index]
            else:
                whole, leaf = self.instruction.value, self.lane.outputs[variable.index]
            return builder.extract(primal(whole), *leaf.path)

        type_, formula = self.output.type, parse_formula(self.formula)
        derivative = builder.convert(derivative, width.of(type_))
        if formula == Number(1):
            return derivative
        if formula == Number(-1):
            return builder.emit("fneg", derivative.type, derivative, flags=FLAGS)
        assert isinstance(type_, Float)
        writer = FormulaWriter(builder, width.plan, type_, lookup)
        if isinstance(formula, Call) and formula.name == "in_turn":
            pair = [writer.part(each, self.part) for each in formula.operands]
            return self._in_turn(builder, width, derivative, *pair)
        slope = width.splat(builder, writer.part(formula, self.part))
        if self.is_awaited and self.guard == "derivative":
            return builder.binary(
                "fmul", derivative, _rarely_cleared(builder, derivative, slope), *FLAGS
            )
        if self.guard is None:
            return builder.binary("fmul", derivative, slope, *FLAGS)
        factors = (slope, derivative) if self.guard == "partial" else (derivative, slope)
        return _strong_product(builder, "product" if self.guard == "either" else "scale", *factors)

    def _in_turn(self, builder: Builder, width: Width, derivative: Value, *pair: Value) -> Value:
        """The partial is the product of two factors, which may underflow though the whole does not.
        Against a derivative that has overflowed, such a partial counts as zero."""
        factors = [width.splat(builder, each) for each in pair]
        if self.guard is None:
            for factor in factors:
                derivative = builder.binary("fmul", derivative, factor, "contract")
            return derivative
        slope, nothing = builder.binary("fmul", pair[0], pair[1]), zero(derivative.type)
        kept = _strong_product(builder, "unless_lost", derivative, width.splat(builder, slope))
        if self.guard == "any":
            return _strong_product(builder, "triple_product", kept, *factors)
        # One test serves both products, and waits for neither.
        idle = builder.compare("oeq", derivative, nothing)
        for factor in factors:
            kept = builder.binary("fmul", kept, builder.select(idle, nothing, factor), "contract")
        return kept


def terms(name: str, instruction: Instruction, plan: Plan, layout: Layout) -> Iterator[Term]:
    rows = plan.term[name]
    shape = lanes(instruction, layout) if rows else []
    for number, output, index, formula, part in rows:
        lane, guard = shape[number], plan.guard.get((name, index))
        operand, leaf = lane.inputs[index]
        result, is_awaited = lane.outputs[output], (name, index) in plan.awaited_term
        yield Term(instruction, lane, result, operand, leaf, formula, part, guard, is_awaited)


def signed_like(builder: Builder, derivative: Value, offset: int, *pair: Value) -> Value:
    """The derivative, negated if the floats at `offset` of two integer registers differ in sign."""
    bits = Integer(8 * builder.layout.stored_size(scalar_of(derivative.type)))
    one, other = (builder.piece(each, offset, bits) for each in pair)
    differences = builder.binary("xor", one, other)
    negated = builder.emit("fneg", derivative.type, derivative)
    return builder.select(builder.compare("slt", differences, 0), negated, derivative)


def lane_condition(builder: Builder, condition: Value, type_: Type, offset: int) -> Value:
    """The part of a select's condition that governs the scalar at `offset`."""
    if isinstance(condition.type, Integer):
        return condition
    return builder.extract(condition, *builder.layout.leaf_at(type_, offset).path)
