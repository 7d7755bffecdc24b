"""What the rows say of one function, and the elements that their formulas stand for."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gradalog.driver.differences import Array
from gradalog.engine import unescape_symbol
from gradalog.extract.rule_set import Rules
from gradalog.extract.summaries import FLOAT_KINDS
from gradalog.ir.formula import Call, Formula, Number, Operation, Variable, parse_formula
from gradalog.workbench.trials import Untestable

DTYPES = {"double": "f8", "float": "f4", "integer": "i4", "long": "i8", "byte": "i1"}
_MOST_ELEMENTS = 1 << 22
_OPERATIONS: dict[str, Callable[..., int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": lambda a, b: math.trunc(a / b),
    "negate": operator.neg, "min": min, "max": max, "abs": abs, "letter": lambda code: code | 32,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge,
}  # fmt: skip
_RELATIONS = (
    "tested_summary", "array_shape", "derivative_reads", "inactive_argument", "takes_shadows",
)  # fmt: skip


def _value(formula: Formula, integers: Mapping[int, int]) -> int:
    if isinstance(formula, Number):
        return int(formula.value)
    if isinstance(formula, Variable):
        return integers[formula.index]
    values = [_value(each, integers) for each in formula.operands]
    if isinstance(formula, Operation) and len(values) == 4:
        return values[2] if _OPERATIONS[formula.operator](*values[:2]) else values[3]
    return _OPERATIONS[formula.name if isinstance(formula, Call) else formula.operator](*values)


class Shape(NamedTuple):
    use: str
    kind: str
    lines: str
    stride: str
    length: str

    @property
    def has_derivative(self) -> bool:
        return self.kind in FLOAT_KINDS and self.use != "scratch"

    @property
    def is_input(self) -> bool:
        return self.use in ("reads", "updates")

    @property
    def is_output(self) -> bool:
        return self.use in ("updates", "overwrites")

    def counts(self, integers: Mapping[int, int]) -> tuple[int, int, int]:
        lines, stride, length = (_value(parse_formula(text), integers) for text in self[2:])
        return max(lines, 0), abs(stride), max(length, 0)

    def offsets(self, integers: Mapping[int, int]) -> Array:
        lines, stride, length = self.counts(integers)
        if max(lines, 1) * max(stride, length) > _MOST_ELEMENTS:
            raise Untestable("an array would have millions of elements; give sizes with --at")
        return np.unique(np.arange(lines)[:, None] * stride + np.arange(length))


@dataclass(frozen=True)
class Summary:
    function: str
    named: str
    """What the rows call it: its symbol, or its stem."""
    tested: dict[str, str]
    """The relations in which the user's rows claim something, with the function that they name."""
    shapes: dict[int, Shape]
    reads: list[tuple[int, str, int]]
    inactive: frozenset[int]
    takes_shadows: bool


class Finding(NamedTuple):
    """Its text goes on from the function's name, and its `topic` leads up to that."""

    text: str
    row: tuple[str | int, ...]
    """The relation of the row that it is about, and any index in that row."""
    is_failure: bool = True
    topic: str = ""


def summaries(rules: Rules, functions: set[str]) -> Iterator[Summary]:
    """Those that the user's files add to. Rows about a stem hold for each of these `functions`."""
    derived: dict[str, list[list[Any]]] = {
        name: [[unescape_symbol(c) if isinstance(c, str) else c for c in row] for row in rows]
        for name, rows in rules.derive({}, _RELATIONS).items()
    }
    own = {(relation, row[0]) for relation, rows in rules.user_rows.items() for row in rows}
    for named in sorted({name for name, relation, _ in derived["tested_summary"]}):
        tested, shapes, reads, inactive, shadows = (
            [row[1:] for row in derived[relation] if row[0] == named] for relation in _RELATIONS
        )
        if not (claims := {r: helper for r, helper in tested if (r, named) in own}):
            continue
        of_stem = sorted(each for each in functions if rules.stem(each) == named)
        for function in of_stem or [named]:
            yield Summary(
                function,
                named,
                {relation: helper.replace("*", function) for relation, helper in claims.items()},
                {index: Shape(use, kind, *texts) for index, use, kind, _, *texts in shapes},
                [(index, when, subject) for index, when, subject in reads],
                frozenset(index for (index,) in inactive),
                bool(shadows),
            )
