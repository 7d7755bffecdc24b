"""The arithmetic of derivatives: sums, and the products that the relation `term` lists."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gradalog.emit import runtime
from gradalog.emit.counting import ValueOf
from gradalog.emit.formulas import FormulaWriter
from gradalog.emit.plan import Plan
from gradalog.emit.widths import Width
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.formula import Call, Number, Variable, parse_formula
from gradalog.ir.layout import Lane, Layout, Leaf, lanes
from gradalog.ir.types import I1, I32, Integer, Type, Vector, mangled, scalar_of
from gradalog.ir.values import Value, integer, zero

_NAN_OR_INFINITE = 0b1000000111


def is_not_finite(builder: Builder, value: Value) -> Value:
    """Tests the class, since the user's flags may let a comparison assume that there is no NaN."""
    type_ = value.type
    answer = Vector(type_.count, I1) if isinstance(type_, Vector) else I1
    classes = integer(_NAN_OR_INFINITE, I32)
    return builder.call(f"llvm.is.fpclass.{mangled(type_)}", answer, value, classes)


def add(builder: Builder, total: Value | None, value: Value) -> Value:
    return value if total is None else builder.binary("fadd", total, value, *runtime.FLAGS)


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
            return builder.emit("fneg", derivative.type, derivative, flags=runtime.FLAGS)
        writer = FormulaWriter(builder, width.plan, type_)
        if isinstance(formula, Call) and formula.name == "in_turn":
            first, second = (writer.part(each, self.part, lookup) for each in formula.operands)
            return self._in_turn(builder, width, derivative, first, second)
        partial = writer.part(formula, self.part, lookup)
        return runtime.multiply(builder, derivative, width.splat(builder, partial), self.guard)

    def _in_turn(
        self, builder: Builder, width: Width, derivative: Value, first: Value, second: Value
    ) -> Value:
        """The partial is the product of two factors, which may underflow though the whole does not.
        Against a derivative that has overflowed, such a partial counts as zero."""
        factors = [width.splat(builder, each) for each in (first, second)]
        if self.guard is None:
            for factor in factors:
                derivative = builder.binary("fmul", derivative, factor, "contract")
            return derivative
        partial, nothing = builder.binary("fmul", first, second), zero(derivative.type)
        flat = width.splat(builder, builder.compare("oeq", partial, zero(partial.type)))
        lost = builder.binary("and", flat, is_not_finite(builder, derivative))
        kept = builder.select(lost, nothing, derivative)
        if self.guard == "any":
            return runtime.multiply_in_turn(builder, kept, *factors)
        # One test serves both products, and waits for neither.
        idle = builder.compare("oeq", derivative, nothing)
        for factor in factors:
            kept = builder.binary("fmul", kept, builder.select(idle, nothing, factor), "contract")
        return kept


def terms(
    name: str, instruction: Instruction, plan: Plan, layout: Layout, *siblings: Value
) -> Iterator[Term]:
    """A formula knows the siblings as further arguments."""
    rows = plan.term[name]
    if siblings:
        instruction = replace(instruction, operands=(*instruction.operands, *siblings))
    shape = lanes(instruction, layout) if rows else []
    for number, output, index, formula, part in rows:
        lane, guard = shape[number], plan.guard.get((name, index))
        operand, leaf = lane.inputs[index]
        yield Term(instruction, lane, lane.outputs[output], operand, leaf, formula, part, guard)


def signed_like(
    builder: Builder, derivative: Value, offset: int, one: Value, other: Value
) -> Value:
    """The derivative, negated if the floats at `offset` of two integer registers differ in sign."""
    bits = Integer(8 * builder.layout.stored_size(scalar_of(derivative.type)))
    signs = builder.piece(one, offset, bits), builder.piece(other, offset, bits)
    differences = builder.binary("xor", *signs)
    negated = builder.emit("fneg", derivative.type, derivative)
    return builder.select(builder.compare("slt", differences, 0), negated, derivative)


def lane_condition(builder: Builder, condition: Value, type_: Type, offset: int) -> Value:
    """The part of a select's condition that governs the scalar at `offset`."""
    if isinstance(condition.type, Integer):
        return condition
    return builder.extract(condition, *builder.layout.leaf_at(type_, offset).path)
