"""Split a clause into clingo rules that each join at most two relations.

Left to itself, clingo picks a join order by guesswork and can go quadratic. A chain of binary
joins leaves it no choice that matters: either side can be looked up from the other. Each link
keeps only the variables that are still needed, and clauses that begin alike share their links.
"""

from collections import Counter
from collections.abc import MutableMapping

from gradalog.engine.backends.flatten import VARIABLE, FlatClause, Goal, Kind, atom_text


def split(clause: FlatClause, links: MutableMapping[str, str]) -> list[str]:
    """The rules for `clause`. `links` names the intermediate relations of the whole program."""
    chain = _Chain(clause, links)
    chain.take_ready_goals()
    while chain.pending:
        chain.take_next_goal()
        chain.take_ready_goals()
    return [*chain.rules, _rule(clause.head, chain.body)]


class _Chain:
    def __init__(self, clause: FlatClause, links: MutableMapping[str, str]) -> None:
        self.pending = list(clause.goals)
        self._head = clause.head
        self._links = links
        self.rules: list[str] = []
        self.body: list[Goal] = []
        self._bound: set[str] = set()

    def take_ready_goals(self) -> None:
        """Apply tests and equations as soon as their variables are bound."""
        while ready := [goal for goal in self.pending if self._is_ready(goal)]:
            for goal in ready:
                self._take(goal)

    def take_next_goal(self) -> None:
        goal = self._choose()
        relations = [taken for taken in self.body if taken.kind is Kind.ATOM and taken.variables]
        aggregated = any(taken.kind is Kind.AGGREGATE for taken in self.body)
        if goal.kind is Kind.AGGREGATE:
            must_close = bool(self.body)
        else:
            # A computed key has to be stored, or a new row of `goal` could not look it up.
            computed = any(taken.result in goal.variables for taken in self.body)
            must_close = len(relations) > 1 or aggregated or computed
        if must_close:
            self._close_link()
        self._take(goal)

    def _is_ready(self, goal: Goal) -> bool:
        if goal.kind is Kind.ATOM:
            return not goal.variables
        return goal.kind is not Kind.AGGREGATE and goal.inputs <= self._bound

    def _choose(self) -> Goal:
        """The first goal in written order, unless a later atom avoids a cross product."""
        for goal in self.pending:
            if goal.kind is Kind.ATOM and (not self._bound or goal.variables & self._bound):
                return goal
            if goal.kind is Kind.AGGREGATE and goal.inputs <= self._bound:
                return goal
        return next(goal for goal in self.pending if goal.kind is Kind.ATOM)

    def _take(self, goal: Goal) -> None:
        self.pending.remove(goal)
        self.body.append(goal)
        self._bound |= goal.variables

    def _close_link(self) -> None:
        needed = set(VARIABLE.findall(self._head)).union(*(goal.variables for goal in self.pending))
        written = VARIABLE.findall(",".join(goal.text for goal in self.body))
        live = [variable for variable in dict.fromkeys(written) if variable in needed]
        definition = _rule(atom_text("", live), self.body)
        name = self._links.setdefault(definition, f"j{len(self._links)}")
        self.rules.append(name + definition)
        self.body = [Goal(Kind.ATOM, atom_text(name, live))]
        self._bound = set(live)


def _rule(head: str, body: list[Goal]) -> str:
    """The rule's text, with its variables renumbered so that equal rules are spelled alike."""
    if not body:
        return f"{head}."
    text = f"{head}:-{','.join(goal.text for goal in body)}."
    uses = Counter(VARIABLE.findall(text))
    names = {variable: f"V{index}" for index, variable in enumerate(uses)}
    atoms = [goal for goal in body if goal.kind is Kind.ATOM and goal.variables]
    if len(atoms) > 1:
        # clingo projects `_` away before it joins, so unused columns cannot multiply.
        names.update((name, "_") for atom in atoms for name in atom.variables if uses[name] == 1)
    return VARIABLE.sub(lambda match: names[match[0]], text)
