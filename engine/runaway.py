"""Which rules could go on for ever? Only those that compute new numbers in a recursion."""

from gradalog.engine.language.strata import reachable
from gradalog.engine.language.syntax import (
    Atom,
    Clause,
    Comparison,
    Operation,
    Variable,
    variable_names,
    walk,
    without_casts,
)
from gradalog.engine.program import Program


def _computes_its_head(clause: Clause) -> bool:
    if any(isinstance(node, Operation) for node in walk(clause.head.arguments)):
        return True
    atoms = (each for each in clause.body if isinstance(each, Atom) and not each.negated)
    terms = (without_casts(term) for atom in atoms for term in atom.arguments)
    looked_up = {term.name for term in terms if isinstance(term, Variable)}
    equations = [e for e in clause.body if isinstance(e, Comparison) and e.operator == "="]
    computes = any(isinstance(node, Operation) for node in walk(equations))
    return computes and not variable_names([clause.head]) <= looked_up


def counting_rules(program: Program) -> list[Clause]:
    found = []
    for clause in filter(_computes_its_head, program.clauses):
        read = (node.relation for node in walk(clause.body) if isinstance(node, Atom))
        if clause.head.relation in reachable(program.dependencies, read):
            found.append(clause)
    return found
