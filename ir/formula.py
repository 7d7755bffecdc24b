"""Arithmetic formulas, as rule files write them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from gradalog.base.grammars import build_parser


class FormulaError(Exception):
    """A formula that cannot be read."""


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Variable:
    """A scalar of the arguments (`x`) or of the result (`y`)."""

    side: str
    index: int


@dataclass(frozen=True)
class Operation:
    """`+`, `-`, `*`, `/`, `negate`, or a comparison of two operands that picks one of two more."""

    operator: str
    operands: "tuple[Formula, ...]"


@dataclass(frozen=True)
class Call:
    name: str
    operands: "tuple[Formula, ...]"


Formula = Number | Variable | Operation | Call


def _pair(side: str, first: int) -> Formula:
    return Call("complex", (Variable(side, first), Variable(side, first + 1)))


_SHORTHANDS = {"y": Variable("y", 0), "z0": _pair("x", 0), "z1": _pair("x", 2), "w": _pair("y", 0)}
_SHORTHANDS |= {"INFINITY": Number(math.inf), "NAN": Number(math.nan)}


@v_args(inline=True)
class _Build(Transformer[Token, Formula]):
    def number(self, token: Token) -> Formula:
        return Number(float(token))

    def character(self, token: Token) -> Formula:
        return Number(float(ord(token[1])))

    def variable(self, name: Token) -> Formula:
        if name in _SHORTHANDS:
            return _SHORTHANDS[name]
        if not re.fullmatch(r"[xy]\d{1,3}", name):
            raise FormulaError(f"`{name}` is unknown; the arguments are x0, x1... and the result y")
        return Variable(name[0], int(name[1:]))

    def negate(self, _: Token, operand: Formula) -> Formula:
        if isinstance(operand, Number):
            return Number(-operand.value)
        return Operation("negate", (operand,))

    def operation(self, left: Formula, operator: Token, *others: Formula) -> Formula:
        return Operation(str(operator), (left, *others))

    def call(self, name: Token, *operands: Formula) -> Formula:
        return Call(str(name), operands)


@cache
def _parser() -> Lark:
    return build_parser(Path(__file__).with_suffix(".lark"), start="choice", transformer=_Build())


@cache
def parse_formula(text: str) -> Formula:
    try:
        return cast(Formula, _parser().parse(text))
    except UnexpectedInput as error:
        raise FormulaError(
            f"it stops making sense at column {max(error.column, 1)}; "
            "use numbers, + - * /, calls such as pow(x0, 2), and `a < b ? c : d`"
        ) from None


def walk(formula: Formula) -> Iterator[Formula]:
    yield formula
    if isinstance(formula, Operation | Call):
        for operand in formula.operands:
            yield from walk(operand)
