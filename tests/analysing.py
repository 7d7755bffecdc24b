"""Runs the rules on IR just as it is written, with no optimiser in between.

The IR must be canonical: named blocks and values, one return, and loops in loop-closed form with a
preheader and one latch. The function to differentiate is `f`, and nothing calls it.
"""

from functools import cache

from gradalog.driver.pipeline import Analysis
from gradalog.extract.prepare import Prepared
from gradalog.extract.requests.request import named_request
from gradalog.extract.rule_set import Rules
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module

built_in_rules = cache(Rules)


class Relations:
    """Every relation of the rules. Making one checks the invariants."""

    def __init__(self, facts, rules):
        self.all = rules.derive(facts, list(rules.program.declarations))
        invariants = {n: rows for n, rows in self.all.items() if n.startswith("violation_")}
        assert invariants
        broken = {name: rows for name, rows in invariants.items() if rows}
        assert not broken, broken

    def rows(self, relation, *start):
        """The rest of the rows that begin with `start`. Names lose their prefix `f:`."""
        rows = (
            tuple(cell.removeprefix("f:") if isinstance(cell, str) else cell for cell in row)
            for row in self.all[relation]
        )
        return {row[len(start) :] for row in rows if row[: len(start)] == start}

    def firsts(self, relation, *start):
        return {row[0] for row in self.rows(relation, *start)}


def extract(text, mode="reverse", wrt=None, rules=None):
    text, rules = str(Native(text)), rules or built_in_rules()
    module = Module(text)
    origins = {n: n for n in module.functions if module.has_body(n) and n not in rules.shielded}
    prepared = Prepared(text, "f", origins, frozenset(), frozenset())
    request = named_request(module, "f", mode, wrt, "module.ll")
    return Analysis.extract(prepared, request, "module.ll", rules)


def analyse(text, mode="reverse", wrt=None, rules=None, disabled=()):
    facts = extract(text, mode, wrt, rules).facts | {"switched_off": [(n,) for n in disabled]}
    return Relations(facts, rules or built_in_rules())
