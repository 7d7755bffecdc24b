"""The plan agrees with the rules' declarations, and reads rows as its annotations say."""

import pytest

from gradalog.emit.plan import BatchPlan, BoundsPlan, Plan
from gradalog.emit.tables import columns
from gradalog.engine import escape_symbol
from gradalog.extract.rule_set import load_rules


@pytest.mark.parametrize("plan", [Plan, BatchPlan, BoundsPlan])
def test_each_field_has_the_columns_of_its_relation(plan):
    program = load_rules()
    for name, shape in plan.shapes.items():
        declared = [int if c.is_number else str for c in program.declaration(name).columns]
        assert columns(shape) == declared, name


def test_rows_are_sorted_and_unescaped():
    plan = Plan(
        {
            "root": [(escape_symbol('"f"'),)],
            "nested": [()],
            "speculates": [],
            "measured": [("b",), ("a",)],
            "passes": [("i", 0, "y", 8), ("i", 0, "x", 0)],
            "loop": [("header", "before", "last")],
        }
    )
    assert (plan.root, plan.nested, plan.speculates) == ('"f"', True, False)
    assert list(plan.measured) == ["a", "b"]
    assert plan.passes["i", 0] == [("x", 0), ("y", 8)]
    assert plan.passes["i", 8] == []
    assert ("i", 8) not in plan.passes
    assert plan.loop["header"].latch == "last"
