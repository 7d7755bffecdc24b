"""Which rules could go on for ever? Only those that compute new numbers in a recursion."""

from gradalog.engine.language.checks import equations, looked_up
from gradalog.engine.language.strata import reachable
from gradalog.engine.language.syntax import Clause, Operation, find, variable_names
from gradalog.engine.program import Program


def _computes_its_head(clause: Clause) -> bool:
    is_looked_up = variable_names([clause.head]) <= looked_up(clause.body)
    return bool(find(Operation, [clause.head, *([] if is_looked_up else equations(clause.body))]))


def counting_rules(program: Program) -> list[Clause]:
    computing = filter(_computes_its_head, program.clauses)
    return [c for c in computing if c.head.relation in reachable(program.dependencies, c.reads)]
