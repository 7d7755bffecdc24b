"""Which rules could go on for ever? Only those that compute new numbers in a recursion."""

from gradalog.engine.language.binding import equations, looked_up
from gradalog.engine.language.strata import reachable
from gradalog.engine.language.syntax import Atom, Clause, Operation, variable_names, walk
from gradalog.engine.program import Program


def _computes_its_head(clause: Clause) -> bool:
    if any(isinstance(node, Operation) for node in walk(clause.head.arguments)):
        return True
    computes = any(isinstance(node, Operation) for node in walk(equations(clause.body)))
    return computes and not variable_names([clause.head]) <= looked_up(clause.body)


def counting_rules(program: Program) -> list[Clause]:
    found = []
    for clause in filter(_computes_its_head, program.clauses):
        read = (node.relation for node in walk(clause.body) if isinstance(node, Atom))
        if clause.head.relation in reachable(program.dependencies, read):
            found.append(clause)
    return found
