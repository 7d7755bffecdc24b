"""The arithmetic of derivatives: their shapes, sums, and the products that `term` lists."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from gradalog.emit.loops import ValueOf
from gradalog.emit.plan import Plan
from gradalog.emit.runtime import FLAGS
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.formula import Call, Formula, Number, Operation, Variable, parse_formula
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
from gradalog.ir.values import Global, Value, elements_of, integer, poison, zero

_NAN_OR_INFINITE = 0b1000000111
_PURE = "memory(none) nounwind willreturn"

Scalars = list[Value]
"""One for a real number, and two for a complex one."""

_OPCODES = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_PREDICATES = {"==": "oeq", "!=": "une", "<": "olt", "<=": "ole", ">": "ogt", ">=": "oge"}
_PRECISIONS = {"half": "float", "bfloat": "float", "float": "float", "double": "double"}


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


def is_not_finite(builder: Builder, value: Value) -> Value:
    """Tests the class, since the user's flags may let a comparison assume that there is no NaN."""
    type_ = value.type
    answer = Vector(type_.count, I1) if isinstance(type_, Vector) else I1
    classes = integer(_NAN_OR_INFINITE, I32)
    return builder.call(f"llvm.is.fpclass.{mangled(type_)}", answer, value, classes)


def add(builder: Builder, total: Value | None, value: Value) -> Value:
    return value if total is None else builder.binary("fadd", total, value, *FLAGS)


def _strong_product(builder: Builder, stem: str, *factors: Value) -> Value:
    type_ = factors[0].type
    name = f"gradalog.{stem}.{mangled(type_)}"
    return builder.call(name, type_, *factors, traits=f"{_PURE} speculatable")


@dataclass(frozen=True)
class _FormulaWriter:
    """Writes a formula as instructions in one float type."""

    builder: Builder
    plan: Plan
    type: Float
    lookup: Callable[[Variable], Value]
    chosen: Value | None = None
    """Inside the arms of choices: whether all of those arms are the chosen ones."""

    def part(self, formula: Formula, part: str) -> Value:
        """The "real", "imaginary" or "negated_imaginary" part of a formula's value."""
        value = self._write(formula)
        if part == "real":
            return value[0]
        imaginary = self._complex(value)[1]
        return imaginary if part == "imaginary" else self.builder.emit("fneg", self.type, imaginary)

    def _number(self, number: float) -> Value:
        return self.builder.real(number, self.type)

    def _complex(self, value: Scalars) -> Scalars:
        return value if len(value) == 2 else [*value, self._number(0)]

    def _alike(self, first: Scalars, second: Scalars) -> tuple[Scalars, Scalars]:
        if len(first) == len(second):
            return first, second
        return self._complex(first), self._complex(second)

    def _apply(self, operator: str, left: Value, right: Value) -> Value:
        return self.builder.binary(_OPCODES[operator], left, right, "contract")

    def _quietened(self, value: Value) -> Value:
        """Both arms of a choice are computed. In the one that is not chosen, products, quotients
        and calls get a quiet NaN, which raises no exception and sets no errno. It is added, since
        LLVM would move a select past the operation."""
        if self.chosen is None:
            return value
        blank = self.builder.select(self.chosen, self._number(0), self._number(math.nan))
        return self._call_function("copysign", [self._apply("+", value, blank), value])

    def _scalars(self, operands: Sequence[Formula]) -> Scalars:
        return [each for operand in operands for each in self._write(operand)]

    def _write(self, formula: Formula) -> Scalars:
        match formula:
            case Number(number):
                return [self._number(number)]
            case Variable():
                return [self.builder.convert(self.lookup(formula), self.type)]
            case Call(name, operands):
                # To convert a NaN to an integer is an invalid operation.
                inner = replace(self, chosen=None) if name in self.plan.integer_argument else self
                return self._call(name, inner._scalars(operands))
            case Operation("negate", operands):
                return [self.builder.emit("fneg", self.type, x) for x in self._scalars(operands)]
            case Operation(operator, operands) if operator in _PREDICATES:
                return self._choose(_PREDICATES[operator], operands)
        operator, (left, right) = formula.operator, self._alike(*map(self._write, formula.operands))
        if operator in "+-":
            return [self._apply(operator, *pair) for pair in zip(left, right, strict=True)]
        if len(left) == 2 and operator == "/":
            return self._call("complex_quotient", [*left, *right])
        if len(left) == 2:
            return self._complex_product(*left, *map(self._quietened, right))
        if isinstance(formula.operands[1], Number):
            return [self._apply(operator, self._quietened(*left), *right)]
        return [self._apply(operator, left[0], self._quietened(*right))]

    def _choose(self, predicate: str, operands: Sequence[Formula]) -> Scalars:
        builder = self.builder
        holds = builder.compare(predicate, *self._scalars(operands[:2]))
        sides = [holds, builder.binary("xor", holds, 1)]
        if self.chosen is not None:
            sides = [builder.binary("and", self.chosen, side) for side in sides]
        arms = zip(operands[2:], sides, strict=True)
        first, second = self._alike(*(replace(self, chosen=side)._write(arm) for arm, side in arms))
        return [builder.select(holds, *pair) for pair in zip(first, second, strict=True)]

    def _complex_product(self, a: Value, b: Value, c: Value, d: Value) -> Scalars:
        real = self._apply("-", self._apply("*", a, c), self._apply("*", b, d))
        return [real, self._apply("+", self._apply("*", a, d), self._apply("*", b, c))]

    def _call(self, name: str, arguments: Scalars) -> Scalars:
        if name == "complex":
            return arguments[:2]
        if macro := self.plan.formula_macro.get(name):
            inner = replace(self, lookup=lambda variable: arguments[variable.index])
            return inner._write(parse_formula(macro))
        whole = self.plan.integer_argument[name]
        quiet = [x if i in whole else self._quietened(x) for i, x in enumerate(arguments)]
        return [self._call_function(name, quiet)]

    def _call_function(self, name: str, arguments: list[Value]) -> Value:
        builder, type_ = self.builder, self.type
        if stem := self.plan.formula_callee.get((name, "any")):
            callee = f"{stem}.{mangled(type_)}"
        else:
            precision = _PRECISIONS.get(type_.name, "long")
            callee = self.plan.formula_callee[name, precision]
            if precision == "float":
                type_ = Float("float")
            elif precision == "long" and builder.module.triple.startswith("x86"):
                type_ = Float("x86_fp80")
        whole = self.plan.integer_argument[name]
        values = tuple(
            builder.convert(x, I32 if i in whole else type_) for i, x in enumerate(arguments)
        )
        builder.declare(callee, type_, [value.type for value in values], _PURE)
        call = Instruction("call", type_, values, callee=Global(PTR, callee), suffix=_PURE)
        return builder.convert(builder.add(call), self.type)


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
            return builder.emit("fneg", derivative.type, derivative, flags=FLAGS)
        assert isinstance(type_, Float)
        writer = _FormulaWriter(builder, width.plan, type_, lookup)
        if isinstance(formula, Call) and formula.name == "in_turn":
            first, second = (writer.part(each, self.part) for each in formula.operands)
            return self._in_turn(builder, width, derivative, first, second)
        partial = width.splat(builder, writer.part(formula, self.part))
        if self.guard is None:
            return builder.binary("fmul", derivative, partial, *FLAGS)
        factors = (partial, derivative) if self.guard == "partial" else (derivative, partial)
        return _strong_product(builder, "product" if self.guard == "either" else "scale", *factors)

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
            return _strong_product(builder, "triple_product", kept, *factors)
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
