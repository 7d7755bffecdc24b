"""Facts about the formulas that a module's derivative may use."""

import math

from gradalog.extract.facts.rows import Rows
from gradalog.extract.rule_set import Rules
from gradalog.ir.formula import Call, Formula, Number, Operation, Variable, parse_formula, walk

RELATIONS = ("formula_input", "formula_output", "formula_shape")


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


def add_formula_facts(rows: Rows, rules: Rules) -> None:
    """For the operators and the callees that the other facts name."""
    stems = {str(stem) for name in ("opcode", "direct_call", "external") for _, stem in rows[name]}
    for text in {text for stem in stems for text in rules.formulas.get(stem, ())}:
        formula = parse_formula(text)
        rows["formula_shape"].update((text, s) for s, fits in _shapes(formula).items() if fits)
        for node in walk(formula):
            if isinstance(node, Variable):
                rows.add(
                    "formula_input" if node.side == "x" else "formula_output", text, node.index
                )
