"""Leaves out the rules that cannot give a row from the facts at hand. clingo takes time over each
rule, even one that never fires, and on a small module that is most of its time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

from gradalog.engine.language.strata import relations_read
from gradalog.engine.language.syntax import Atom, Clause, Comparison, Constant, Row, Variable
from gradalog.engine.program import Pattern, Translated


def translated(clause: Clause, rules: Iterable[str], derived: Collection[str]) -> Translated:
    equated = {
        goal.left.name: goal.right
        for goal in clause.body
        if isinstance(goal, Comparison) and goal.operator == "="
        if isinstance(goal.left, Variable) and isinstance(goal.right, Constant)
    }
    needs, tests = [], []
    for atom in (goal for goal in clause.body if isinstance(goal, Atom)):
        terms = [equated.get(t.name, t) if isinstance(t, Variable) else t for t in atom.arguments]
        pattern = tuple((i, t.value) for i, t in enumerate(terms) if isinstance(t, Constant))
        if atom.relation in derived:
            needs += [atom.relation] * (not atom.negated)
        elif not atom.negated or len(pattern) == len(terms):
            tests.append((atom.relation, pattern, not atom.negated))
    reads = tuple(sorted(relations_read(clause)))
    return Translated(tuple(rules), reads, tuple(dict.fromkeys(needs)), tuple(tests))


def rules_that_matter(
    clauses: Mapping[str, Sequence[Translated]],
    facts: Mapping[str, Sequence[Row]],
    outputs: Iterable[str],
) -> tuple[list[str], list[str]]:
    """The rules, and the relations that they or the outputs read. `facts` has all that may be."""

    @cache
    def column(relation: str, index: int) -> frozenset[str | int]:
        return frozenset(row[index] for row in facts[relation])

    def passes(relation: str, pattern: Pattern, wanted: bool) -> bool:
        if not wanted:
            return tuple(value for _, value in pattern) not in facts[relation]
        return bool(facts[relation]) and all(value in column(relation, i) for i, value in pattern)

    firing: dict[str, list[Translated]] = defaultdict(list)
    waiting: dict[str, list[tuple[str, Translated]]] = defaultdict(list)
    filled = {name for name, rows in facts.items() if rows}
    pending = [
        (name, clause)
        for name in facts
        for clause in clauses.get(name, ())
        if all(passes(*test) for test in clause.tests)
    ]
    for name, clause in pending:
        if lacking := next((each for each in clause.needs_rows if each not in filled), None):
            waiting[lacking].append((name, clause))
        else:
            firing[name].append(clause)
            filled.add(name)
            pending += waiting.pop(name, ())
    read = list(dict.fromkeys(outputs))
    seen = set(read)
    for name in read:
        fresh = dict.fromkeys(r for clause in firing[name] for r in clause.reads if r not in seen)
        seen.update(fresh)
        read += fresh
    rules = dict.fromkeys(rule for name in read for each in firing[name] for rule in each.rules)
    return list(rules), read
