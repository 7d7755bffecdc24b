"""Writes the formula of a partial derivative as instructions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gradalog.emit.plan import Plan
from gradalog.emit.rounding import as_pure
from gradalog.emit.runtime.variants import PURE
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.formula import Call, Formula, Number, Operation, Variable, parse_formula
from gradalog.ir.types import I32, PTR, Float, mangled
from gradalog.ir.values import Global, Value

Scalars = list[Value]
"""One for a real number, and two for a complex one."""
_OPCODES = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_PREDICATES = {"==": "oeq", "!=": "une", "<": "olt", "<=": "ole", ">": "ogt", ">=": "oge"}
_PRECISIONS = {"half": "float", "bfloat": "float", "float": "float", "double": "double"}


@dataclass(frozen=True)
class FormulaWriter:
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
        zero = self._call_function("copysign", [self._number(0), value])  # so that -0 stays
        blank = self.builder.select(self.chosen, zero, self._number(math.nan))
        return self._apply("+", value, blank)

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
        builder.declare(callee, type_, [value.type for value in values], PURE)
        call = Instruction("call", type_, values, callee=Global(PTR, callee))
        call = as_pure(builder.module, self.plan, builder.function, call, name)
        return builder.convert(builder.add(call), self.type)
