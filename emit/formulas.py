"""Writes a formula as instructions in one float type."""

from __future__ import annotations

from collections.abc import Callable

from gradalog.emit.decisions import Decisions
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


class FormulaWriter:
    def __init__(self, builder: Builder, decisions: Decisions, type_: Type) -> None:
        assert isinstance(type_, Float)
        self.builder, self.decisions, self.type = builder, decisions, type_

    def part(self, text: str, part: str, lookup: Lookup) -> Value:
        """The "real", "imaginary" or "negated_imaginary" part of a formula's value."""
        value = self._write(parse_formula(text), lookup)
        if part == "real":
            return value[0] if isinstance(value, tuple) else value
        imaginary = self._complex(value)[1]
        return imaginary if part == "imaginary" else self._negate(imaginary)

    def _complex(self, value: Value | Complex) -> Complex:
        return value if isinstance(value, tuple) else (value, self.builder.real(0, self.type))

    def _negate(self, value: Value) -> Value:
        return self.builder.emit("fneg", self.type, value)

    def _apply(self, operator: str, left: Value, right: Value) -> Value:
        return self.builder.binary(_OPCODES[operator], left, right, "contract")

    def _scalars(self, operands: tuple[Formula, ...], lookup: Lookup) -> list[Value]:
        values = (self._write(operand, lookup) for operand in operands)
        return [each for v in values for each in (v if isinstance(v, tuple) else (v,))]

    def _write(self, formula: Formula, lookup: Lookup) -> Value | Complex:
        match formula:
            case Number(number):
                return self.builder.real(number, self.type)
            case Variable():
                return self.builder.convert(lookup(formula), self.type)
            case Call(name, operands):
                return self._call(name, self._scalars(operands, lookup))
            case Operation("negate", operands):
                parts = [self._negate(each) for each in self._scalars(operands, lookup)]
                return parts[0] if len(parts) == 1 else (parts[0], parts[1])
            case Operation(operator, operands) if operator in _PREDICATES:
                left, right, chosen, other = self._scalars(operands, lookup)
                condition = self.builder.compare(_PREDICATES[operator], left, right)
                return self.builder.select(condition, chosen, other)
        first, second = (self._write(operand, lookup) for operand in formula.operands)
        if isinstance(first, tuple) or isinstance(second, tuple):
            return self._apply_complex(
                formula.operator, self._complex(first), self._complex(second)
            )
        return self._apply(formula.operator, first, second)

    def _apply_complex(self, operator: str, left: Complex, right: Complex) -> Complex:
        (a, b), (c, d), apply = left, right, self._apply
        if operator in "+-":
            return apply(operator, a, c), apply(operator, b, d)
        if operator == "/":  # by way of the modulus, whose square could overflow
            modulus = self._call_function("hypot", [c, d])
            c, d = (apply("/", apply("/", x, modulus), modulus) for x in (c, self._negate(d)))
        return (
            apply("-", apply("*", a, c), apply("*", b, d)),
            apply("+", apply("*", a, d), apply("*", b, c)),
        )

    def _call(self, name: str, arguments: list[Value]) -> Value | Complex:
        if name == "complex":
            return arguments[0], arguments[1]
        if macro := self.decisions.one("formula_macro", name):
            return self._write(parse_formula(macro), lambda variable: arguments[variable.index])
        return self._call_function(name, arguments)

    def _call_function(self, name: str, arguments: list[Value]) -> Value:
        builder, type_ = self.builder, self.type
        if stem := self.decisions.one("formula_callee", name, "any"):
            callee = f"{stem}.{mangled(type_)}"
        else:
            precision = _PRECISIONS.get(type_.name, "long")
            callee = self.decisions.one("formula_callee", name, precision)
            if precision == "float":
                type_ = Float("float")
            elif precision == "long" and builder.module.triple.startswith("x86"):
                type_ = Float("x86_fp80")
        whole = self.decisions.column("integer_argument", name)
        values = tuple(
            builder.convert(x, I32 if i in whole else type_) for i, x in enumerate(arguments)
        )
        builder.declare(callee, type_, [value.type for value in values], PURE)
        call = Instruction("call", type_, values, callee=Global(PTR, callee), suffix=PURE)
        return builder.convert(builder.add(call), self.type)
