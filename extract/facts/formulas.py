"""Facts about the formulas that a module's derivative may use."""

from __future__ import annotations

import math
from collections.abc import Iterable

from gradalog.engine import Database, unescape_symbol
from gradalog.extract.facts.rows import Rows
from gradalog.extract.rule_set import Rules
from gradalog.ir.formula import Call, Formula, Number, Operation, Variable, parse_formula, walk

RELATIONS = ("formula_input", "formula_output", "formula_shape")


def _is_finite(formula: Formula) -> bool:
    if isinstance(formula, Operation) and len(formula.operands) == 4:
        return all(map(_is_finite, formula.operands[2:]))
    return isinstance(formula, Number) and math.isfinite(formula.value)


def _shapes(formula: Formula) -> Iterable[str]:
    if formula == Number(0):
        yield "zero"
    if _is_finite(formula):
        yield "finite"
    if isinstance(formula, Variable) and formula.side == "x":
        yield "input"
    if isinstance(formula, Call) and formula.name == "in_turn":
        yield "in_turn"


def formula_facts(facts: Database, rules: Rules) -> Database:
    """For the operators and the callees that the other facts name."""
    stems = {
        row[1] for relation in ("opcode", "direct_call", "external") for row in facts[relation]
    }
    rows = Rows()
    for stem in stems:
        for text in rules.formulas.get(unescape_symbol(str(stem)), ()):
            formula = parse_formula(text)
            for shape in _shapes(formula):
                rows.add("formula_shape", text, shape)
            for node in walk(formula):
                if isinstance(node, Variable):
                    relation = "formula_input" if node.side == "x" else "formula_output"
                    rows.add(relation, text, node.index)
    return rows.database(RELATIONS)
