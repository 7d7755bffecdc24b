"""Check the types in a clause, so that what passes here passes in Soufflé.

A variable starts out as possibly any type. Positive atoms and comparisons narrow that set, and the
head must accept all that is left. Constants and computed numbers fit every type of their kind.
"""

from collections.abc import Iterable, Iterator, Mapping

from gradalog.engine.language import syntax
from gradalog.engine.language.errors import Location, Problems, suggest
from gradalog.engine.language.syntax import Aggregate, Atom, Cast, Term, TypeDeclaration, Variable

PRIMITIVES = ("symbol", "number")
_UNTYPED = frozenset({""})
"""Among the types of a value that has just a kind, since no column or cast has given it a type."""


class TypeLattice:
    """A type that is faulty is reported once, and is unknown from then on."""

    def __init__(self, declarations: Iterable[TypeDeclaration], problems: Problems) -> None:
        self._problems = problems
        self._declared: dict[str, TypeDeclaration] = {}
        for declared in declarations:
            if declared.name in (*PRIMITIVES, "float", "unsigned"):
                problems.add(declared.location, f"type `{declared.name}` is built in; rename this")
            elif (first := self._declared.setdefault(declared.name, declared)) is not declared:
                message = f"type `{first.name}` is already declared at {first.location}; remove one"
                problems.add(declared.location, message)
        self._primitive: dict[str, str | None] = {name: name for name in PRIMITIVES}
        for name in self._declared:
            self._resolve(name, ())
        known = [name for name, primitive in self._primitive.items() if primitive]
        # For each known type, those that fit where it is asked for, itself included.
        self.subtypes = {
            upper: frozenset(lower for lower in known if self._is_subtype(lower, upper))
            for upper in known
        }

    def primitive(self, name: str) -> str | None:
        """`symbol` or `number`, or None for an unknown type."""
        return self._primitive.get(name)

    def widest(self, types: frozenset[str]) -> str:
        """A name for a set of types, for messages."""
        known = self.subtypes.keys() & types
        return min(known, key=lambda t: (-len(self.subtypes[t]), t not in PRIMITIVES, t))

    def require(self, name: str, location: Location) -> str | None:
        """The primitive of a type that the program names."""
        if name in ("float", "unsigned"):
            self._problems.add(location, f"type `{name}` is unsupported; use `number` or `symbol`")
        elif name not in self._declared and name not in PRIMITIVES:
            remedy = suggest(name, (*self._declared, *PRIMITIVES), "declare it with `.type`")
            self._problems.add(location, f"unknown type `{name}`; {remedy}")
        return self.primitive(name)

    def _resolve(self, name: str, path: tuple[str, ...]) -> str | None:
        if name in self._primitive or name not in self._declared:
            return self._primitive.get(name)
        declared = self._declared[name]
        at = declared.location
        if name in path:
            self._problems.add(at, f"type `{name}` is defined by itself; base it on another type")
            return None
        for part in declared.parts:
            self.require(part, at)
        found = {self._resolve(part, (*path, name)) for part in declared.parts}
        if found >= set(PRIMITIVES):
            self._problems.add(at, f"union `{name}` mixes symbols and numbers; keep to one kind")
        primitive = found.pop() if len(found) == 1 else None
        if primitive and declared.is_subtype and self._is_union(declared.parts[0]):
            self._problems.add(at, f"`{name}` is a subtype of a union; make it a member instead")
        self._primitive[name] = primitive
        return primitive

    def _is_union(self, name: str) -> bool:
        declared = self._declared.get(name)
        if declared is None or declared.is_subtype:
            return False
        return len(declared.parts) > 1 or self._is_union(declared.parts[0])

    def _is_subtype(self, lower: str, upper: str) -> bool:
        if lower == upper:
            return True
        below, above = self._declared.get(lower), self._declared.get(upper)
        if below and all(self._is_subtype(part, upper) for part in below.parts):
            return True
        if above and not above.is_subtype:
            return any(self._is_subtype(lower, part) for part in above.parts)
        return False


class ClauseTypes:
    """The types that the terms of one clause may have."""

    def __init__(
        self, relations: Mapping[str, syntax.Declaration], lattice: TypeLattice, problems: Problems
    ) -> None:
        self._relations, self._lattice, self._problems = relations, lattice, problems
        # For a variable that is local to an aggregate, the place of that.
        self._scopes: dict[Variable, Location] = {}
        self._possible: dict[tuple[str, Location | None], frozenset[str]] = {}

    def check(self, clause: syntax.Clause, outer: set[str]) -> None:
        """`outer` names the variables that occur outside aggregates."""
        nodes = list(syntax.walk((*clause.body, *clause.head.arguments)))
        for node in nodes:
            if isinstance(node, Aggregate):
                local = (each for each in syntax.find(Variable, [node]) if each.name not in outer)
                self._scopes |= dict.fromkeys(local, node.location)
            elif isinstance(node, Atom) and not node.negated:
                for use in self._uses(node):
                    self._narrow(*use)
        comparisons = [node for node in nodes if isinstance(node, syntax.Comparison)]
        before = None
        while before != self._possible:
            before = dict(self._possible)
            for comparison in comparisons:
                self._unify(comparison)
        for node in nodes:
            if not isinstance(node, Atom) or node.negated:
                for use in self._uses(node):
                    self._require(*use, only_kind=True)
        for use in self._uses(clause.head):
            self._require(*use)

    def _uses(self, node: syntax.Node) -> Iterator[tuple[Term, str, str]]:
        """Each term directly in the node, the known type that it needs, and what needs that."""
        match node:
            case Atom(relation, arguments) if relation in self._relations:
                columns = self._relations[relation].columns
                for term, column in zip(arguments, columns, strict=False):
                    if len(arguments) == len(columns) and self._lattice.primitive(column.type):
                        yield term, column.type, f"column `{column.name}` of `{relation}`"
            case syntax.Operation(operator, left, right):
                yield from ((term, "number", f"`{operator}`") for term in (left, right))
            case Aggregate(function, target) if target:
                yield target, "number", f"`{function}`"
            case Cast(operand, wanted) if self._lattice.require(wanted, node.location):
                yield operand, wanted, "this cast"

    def _types(self, term: Term) -> frozenset[str] | None:
        match term := _source(term):
            case Variable():
                return self._possible.get((term.name, self._scopes.get(term)))
            case Cast():
                return self._lattice.subtypes.get(term.type)
            case syntax.Wildcard():
                return None
            case syntax.Constant(value=str()):
                return self._lattice.subtypes["symbol"] | _UNTYPED
        return self._lattice.subtypes["number"] | _UNTYPED

    def _narrow(self, term: Term, wanted: str, user: str) -> None:
        term, allowed = _source(term), self._lattice.subtypes[wanted]
        if isinstance(term, Variable) and (left := allowed & (self._types(term) or allowed)):
            self._possible[term.name, self._scopes.get(term)] = left
        else:
            self._require(term, wanted, user)

    def _unify(self, comparison: syntax.Comparison) -> None:
        """The two sides of a comparison have one type."""
        sides = (_source(comparison.left), _source(comparison.right))
        if not (known := [types for side in sides if (types := self._types(side))]):
            return
        if (common := known[0] & known[-1]) <= _UNTYPED:
            left, right = map(self._lattice.widest, known)
            fault = f"`{comparison.operator}` compares `{left}` with `{right}`"
            self._report(comparison.location, fault, left, right)
            return
        for side in sides:
            if isinstance(side, Variable):
                self._possible[side.name, self._scopes.get(side)] = common

    def _require(self, term: Term, wanted: str, user: str, only_kind: bool = False) -> None:
        types = self._types(term) or frozenset()
        bound = self._lattice.primitive(wanted) if only_kind or types >= _UNTYPED else wanted
        if not types - _UNTYPED <= self._lattice.subtypes[bound or wanted]:
            subject = f"`{term.name}`" if isinstance(term, Variable) else "this value"
            found = self._lattice.widest(types)
            fault = f"{subject} has type `{found}`, but {user} needs `{wanted}`"
            self._report(term.location, fault, found, wanted)

    def _report(self, at: Location, fault: str, found: str, wanted: str) -> None:
        remedy = f"if that is meant, cast it with `as(..., {wanted})`"
        if self._lattice.primitive(found) != self._lattice.primitive(wanted):
            remedy = "symbols and numbers do not mix"
        self._problems.add(at, f"{fault}; {remedy}")


def _source(term: Term) -> Term:
    """The term that gives `term` its type: a `sum`, `min` or `max` has that of its target."""
    return term.target if isinstance(term, Aggregate) and term.target is not None else term
