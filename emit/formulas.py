"""Writes a formula as instructions in one float type."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gradalog.emit.plan import Plan
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.formula import Call, Formula, Number, Operation, Variable, parse_formula
from gradalog.ir.types import I32, PTR, Float, Type, mangled
from gradalog.ir.values import Global, Value

PURE = "memory(none) nounwind willreturn"

Complex = tuple[Value, Value]
Lookup = Callable[[Variable], Value]

_OPCODES = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_PREDICATES = {"==": "oeq", "!=": "une", "<": "olt", "<=": "ole", ">": "ogt", ">=": "oge"}
_PRECISIONS = {"half": "float", "bfloat": "float", "float": "float", "double": "double"}


@dataclass(frozen=True)
class _Scope:
    lookup: Lookup
    chosen: Value | None = None
    """Inside the arms of choices: whether all of those arms are the chosen ones."""


class FormulaWriter:
    def __init__(self, builder: Builder, plan: Plan, type_: Type) -> None:
        assert isinstance(type_, Float)
        self.builder, self.plan, self.type = builder, plan, type_

    def part(self, formula: Formula, part: str, lookup: Lookup) -> Value:
        """The "real", "imaginary" or "negated_imaginary" part of a formula's value."""
        value = self._write(formula, _Scope(lookup))
        if part == "real":
            return value[0] if isinstance(value, tuple) else value
        imaginary = self._complex(value)[1]
        return imaginary if part == "imaginary" else self._negate(imaginary)

    def _number(self, number: float) -> Value:
        return self.builder.real(number, self.type)

    def _complex(self, value: Value | Complex) -> Complex:
        return value if isinstance(value, tuple) else (value, self._number(0))

    def _negate(self, value: Value) -> Value:
        return self.builder.emit("fneg", self.type, value)

    def _apply(self, operator: str, left: Value, right: Value) -> Value:
        return self.builder.binary(_OPCODES[operator], left, right, "contract")

    def _scalars(self, operands: Sequence[Formula], scope: _Scope) -> list[Value]:
        values = (self._write(operand, scope) for operand in operands)
        return [each for v in values for each in (v if isinstance(v, tuple) else (v,))]

    def _quietened(self, value: Value, scope: _Scope) -> Value:
        """Both arms of a choice are computed. In the one that is not chosen, products, quotients
        and calls get a quiet NaN, which raises no exception and sets no errno. It is added, since
        LLVM would move a select past the operation."""
        if scope.chosen is None:
            return value
        blank = self.builder.select(scope.chosen, self._number(0), self._number(math.nan))
        return self._call_function("copysign", [self._apply("+", value, blank), value])

    def _write(self, formula: Formula, scope: _Scope) -> Value | Complex:
        match formula:
            case Number(number):
                return self._number(number)
            case Variable():
                return self.builder.convert(scope.lookup(formula), self.type)
            case Call(name, operands):
                # To convert a NaN to an integer is an invalid operation.
                converts = name in self.plan.integer_argument
                inner = replace(scope, chosen=None) if converts else scope
                return self._call(name, self._scalars(operands, inner), scope)
            case Operation("negate", operands):
                parts = [self._negate(each) for each in self._scalars(operands, scope)]
                return parts[0] if len(parts) == 1 else (parts[0], parts[1])
            case Operation(operator, operands) if operator in _PREDICATES:
                return self._choose(_PREDICATES[operator], operands, scope)
        first, second = (self._write(operand, scope) for operand in formula.operands)
        if isinstance(first, tuple) or isinstance(second, tuple):
            left, right = self._complex(first), self._complex(second)
            return self._apply_complex(formula.operator, left, right, scope)
        if formula.operator in "+-":
            return self._apply(formula.operator, first, second)
        if isinstance(formula.operands[1], Number):
            return self._apply(formula.operator, self._quietened(first, scope), second)
        return self._apply(formula.operator, first, self._quietened(second, scope))

    def _choose(
        self, predicate: str, operands: Sequence[Formula], scope: _Scope
    ) -> Value | Complex:
        builder = self.builder
        holds = builder.compare(predicate, *self._scalars(operands[:2], scope))
        sides = [holds, builder.binary("xor", holds, 1)]
        if scope.chosen is not None:
            sides = [builder.binary("and", scope.chosen, side) for side in sides]
        first, second = (
            self._write(arm, replace(scope, chosen=side))
            for arm, side in zip(operands[2:], sides, strict=True)
        )
        if isinstance(first, tuple) or isinstance(second, tuple):
            (a, b), (c, d) = self._complex(first), self._complex(second)
            return builder.select(holds, a, c), builder.select(holds, b, d)
        return builder.select(holds, first, second)

    def _apply_complex(
        self, operator: str, left: Complex, right: Complex, scope: _Scope
    ) -> Value | Complex:
        if operator == "/":
            return self._call("complex_quotient", [*left, *right], scope)
        (a, b), (c, d), apply = left, right, self._apply
        if operator in "+-":
            return apply(operator, a, c), apply(operator, b, d)
        c, d = (self._quietened(each, scope) for each in right)
        return (
            apply("-", apply("*", a, c), apply("*", b, d)),
            apply("+", apply("*", a, d), apply("*", b, c)),
        )

    def _call(self, name: str, arguments: list[Value], scope: _Scope) -> Value | Complex:
        if name == "complex":
            return arguments[0], arguments[1]
        if macro := self.plan.formula_macro.get(name):
            inner = replace(scope, lookup=lambda variable: arguments[variable.index])
            return self._write(parse_formula(macro), inner)
        whole = self.plan.integer_argument[name]
        quiet = [x if i in whole else self._quietened(x, scope) for i, x in enumerate(arguments)]
        return self._call_function(name, quiet)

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
        call = Instruction("call", type_, values, callee=Global(PTR, callee), suffix=PURE)
        return builder.convert(builder.add(call), self.type)
