"""Check the types in a clause, so that what passes here passes in Soufflé.

A variable starts out as possibly any type. Positive atoms and comparisons narrow that set, and the
head must accept all that is left. Constants and computed numbers fit every type of their kind.
"""

from collections.abc import Mapping

from gradalog.engine.language.errors import Location, Problems
from gradalog.engine.language.syntax import (
    Aggregate,
    Atom,
    Cast,
    Clause,
    Column,
    Comparison,
    Constant,
    Declaration,
    Operation,
    Term,
    Variable,
    variable_names,
    walk,
)
from gradalog.engine.language.type_lattice import TypeLattice

# A variable's name, and the place of the aggregate that it is local to.
_Key = tuple[str, Location | None]


class ClauseTypes:
    """The types that the terms of one clause may have."""

    def __init__(
        self, declarations: Mapping[str, Declaration], lattice: TypeLattice, problems: Problems
    ) -> None:
        self._declarations = declarations
        self._lattice = lattice
        self._problems = problems
        self._scopes: dict[Variable, Location] = {}
        self._possible: dict[_Key, frozenset[str]] = {}
        # The variables that some column or cast has given a type, rather than just a kind.
        self._typed: set[_Key] = set()

    def check(self, clause: Clause) -> None:
        nodes = list(walk((*clause.body, *clause.head.arguments)))
        for node in nodes:
            if isinstance(node, Aggregate):
                self._note_locals(node, clause)
        for node in nodes:
            if isinstance(node, Atom) and not node.negated:
                for term, column in self._columns(node):
                    self._narrow(term, column.type, _describe(node, column))
        self._propagate([node for node in nodes if isinstance(node, Comparison)])
        for node in nodes:
            match node:
                case Atom(negated=True):
                    for term, column in self._columns(node):
                        self._require_kind(term, column.type, _describe(node, column))
                case Operation():
                    self._require_kind(node.left, "number", f"`{node.operator}`")
                    self._require_kind(node.right, "number", f"`{node.operator}`")
                case Aggregate() if node.target is not None:
                    self._require_kind(node.target, "number", f"`{node.function}`")
                case Cast():
                    self._lattice.require(node.type, node.location)
                    self._require_kind(node.operand, node.type, "this cast")
        for term, column in self._columns(clause.head):
            self._require_subtype(term, column.type, _describe(clause.head, column))

    def _note_locals(self, aggregate: Aggregate, clause: Clause) -> None:
        outer = variable_names((clause.head, *clause.body), into_aggregates=False)
        for node in walk([aggregate]):
            if isinstance(node, Variable) and node.name not in outer:
                self._scopes[node] = aggregate.location

    def _key(self, variable: Variable) -> _Key:
        return variable.name, self._scopes.get(variable)

    def _columns(self, atom: Atom) -> list[tuple[Term, Column]]:
        declaration = self._declarations.get(atom.relation)
        if declaration is None or len(declaration.columns) != len(atom.arguments):
            return []
        pairs = zip(atom.arguments, declaration.columns, strict=True)
        return [(term, column) for term, column in pairs if self._lattice.primitive(column.type)]

    def _types(self, term: Term) -> frozenset[str] | None:
        match term := _source(term):
            case Variable():
                return self._possible.get(self._key(term))
            case Cast() if self._lattice.primitive(term.type):
                return self._lattice.subtypes(term.type)
            case Constant(value=str()):
                return self._lattice.subtypes("symbol")
            case Constant() | Operation() | Aggregate():
                return self._lattice.subtypes("number")
        return None

    def _is_typed(self, term: Term) -> bool:
        term = _source(term)
        if isinstance(term, Variable):
            return self._key(term) in self._typed
        return isinstance(term, Cast)

    def _narrow(self, term: Term, wanted: str, user: str) -> None:
        term = _source(term)
        types, allowed = self._types(term), self._lattice.subtypes(wanted)
        if types is not None and not types & allowed:
            self._mismatch(term, types, wanted, user)
        elif isinstance(term, Variable):
            self._possible[self._key(term)] = allowed if types is None else types & allowed
            self._typed.add(self._key(term))
        else:
            self._require_subtype(term, wanted, user)

    def _propagate(self, comparisons: list[Comparison]) -> None:
        """The two sides of a comparison have one type."""
        before = None
        while before != (now := (dict(self._possible), len(self._typed))):
            before = now
            for comparison in comparisons:
                self._unify(comparison)

    def _unify(self, comparison: Comparison) -> None:
        sides = (_source(comparison.left), _source(comparison.right))
        known = [types for side in sides if (types := self._types(side)) is not None]
        if not known:
            return
        common = known[0] & known[-1]
        if not common:
            left, right = map(self._lattice.widest, known)
            self._problems.add(
                comparison.location,
                f"`{comparison.operator}` compares `{left}` with `{right}`; "
                + self._remedy(left, right),
            )
            return
        for side in sides:
            if isinstance(side, Variable):
                self._possible[self._key(side)] = common
                if any(map(self._is_typed, sides)):
                    self._typed.add(self._key(side))

    def _require_kind(self, term: Term, wanted: str, user: str) -> None:
        types, kind = self._types(term), self._lattice.primitive(wanted)
        if types and kind and not types <= self._lattice.subtypes(kind):
            self._mismatch(term, types, wanted, user)

    def _require_subtype(self, term: Term, wanted: str, user: str) -> None:
        types = self._types(term)
        if not self._is_typed(term):
            self._require_kind(term, wanted, user)
        elif types and not types <= self._lattice.subtypes(wanted):
            self._mismatch(term, types, wanted, user)

    def _mismatch(self, term: Term, types: frozenset[str], wanted: str, user: str) -> None:
        subject = f"`{term.name}`" if isinstance(term, Variable) else "this value"
        found = self._lattice.widest(types)
        self._problems.add(
            term.location,
            f"{subject} has type `{found}`, but {user} needs `{wanted}`; "
            + self._remedy(found, wanted),
        )

    def _remedy(self, found: str, wanted: str) -> str:
        if self._lattice.primitive(found) != self._lattice.primitive(wanted):
            return "symbols and numbers do not mix"
        return f"if that is meant, cast it with `as(..., {wanted})`"


def _source(term: Term) -> Term:
    """The term that gives `term` its type: a `sum`, `min` or `max` has that of its target."""
    return term.target if isinstance(term, Aggregate) and term.target is not None else term


def _describe(atom: Atom, column: Column) -> str:
    return f"column `{column.name}` of `{atom.relation}`"
