"""Run every check on a parsed program, and report all that fail at once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations

from gradalog.engine.language import syntax
from gradalog.engine.language.errors import Problems, undeclared
from gradalog.engine.language.strata import check_stratification
from gradalog.engine.language.syntax import Aggregate, Atom, Literal, Variable, find, variable_names
from gradalog.engine.language.type_check import ClauseTypes, TypeLattice


def check(statements: syntax.Statements) -> dict[str, syntax.Declaration]:
    """The declarations by name, with the kinds of their columns, if the program is sound."""
    checker = _Checker(statements.types)
    for declaration in statements.declarations:
        checker.declare(declaration)
    for atom in (*statements.inputs, *statements.outputs):
        checker.look_up(atom)
    for clause in statements.clauses:
        checker.check(clause)
    # Two relations that share a name by mistake would seem to close cycles.
    if len(checker.declarations) == len(statements.declarations):
        check_stratification(statements.clauses, checker.problems)
    checker.problems.raise_if_any()
    return checker.declarations


def looked_up(body: Sequence[Literal]) -> set[str]:
    """The variables that positive atoms bind."""
    atoms = (each for each in body if isinstance(each, Atom) and not each.negated)
    terms = (syntax.without_casts(term) for atom in atoms for term in atom.arguments)
    return {term.name for term in terms if isinstance(term, Variable)}


def equations(body: Sequence[Literal]) -> list[syntax.Comparison]:
    return [each for each in body if not isinstance(each, Atom) and each.operator == "="]


def _is_join(body: Sequence[Literal]) -> bool:
    """Whether Soufflé may copy an aggregate's body to a relation over its named variables."""
    atoms = [literal for literal in body if isinstance(literal, Atom)]
    repeats = len(variable_names(atoms)) < len(find(Variable, atoms))
    equates = any(variable_names([e.left]) and variable_names([e.right]) for e in equations(body))
    return len(atoms) > 1 or repeats or equates


class _Checker:
    def __init__(self, types: Iterable[syntax.TypeDeclaration]) -> None:
        self.problems = Problems()
        self.declarations: dict[str, syntax.Declaration] = {}
        self._lattice, self._report = TypeLattice(types, self.problems), self.problems.add

    def declare(self, declaration: syntax.Declaration) -> None:
        name, at = declaration.name, declaration.location
        if first := self.declarations.get(name):
            self._report(at, f"`{name}` is already declared at {first.location}; remove one")
            return
        if self._lattice.primitive(name):
            self._report(at, f"`{name}` names both a type and a relation; rename one")
        columns: list[syntax.Column] = []
        for column in declaration.columns:
            kind = self._lattice.require(column.type, column.location)
            if any(column.name == earlier.name for earlier in columns):
                self._report(column.location, f"column `{column.name}` appears twice; rename one")
            columns.append(replace(column, is_number=kind == "number"))
        self.declarations[name] = replace(declaration, columns=tuple(columns))

    def look_up(self, atom: Atom) -> syntax.Declaration | None:
        if atom.relation not in self.declarations:
            self._report(atom.location, undeclared(atom.relation, self.declarations))
        return self.declarations.get(atom.relation)

    def check(self, clause: syntax.Clause) -> None:
        outer = self._check_bindings([clause.head], clause.body, set())
        for aggregate in find(Aggregate, (clause.head, *clause.body), into_aggregates=False):
            self._check_aggregate(aggregate, outer)
        for node in syntax.walk((clause.head, *clause.body)):
            match node:
                case Atom():
                    self._check_arity(node)
                case syntax.Constant(value=int(value)) if value not in syntax.NUMBERS:
                    self._report(node.location, f"{value} does not fit in 32 bits; use a symbol")
                case syntax.Operation(operator="/" | "%", right=syntax.Constant(value=0)):
                    self._report(node.location, "division by zero; divide by something else")
            if node is clause.head or not isinstance(node, Atom):
                self._refuse_wildcards(node, "`_` has no value here; use a bound variable")
        ClauseTypes(self.declarations, self._lattice, self.problems).check(clause, outer)

    def _check_arity(self, atom: Atom) -> None:
        declaration = self.look_up(atom)
        if declaration and len(declaration.columns) != len(atom.arguments):
            names = ", ".join(column.name for column in declaration.columns)
            self._report(
                atom.location,
                f"`{atom.relation}` has {len(declaration.columns)} column(s), "
                f"not {len(atom.arguments)}; write `{atom.relation}({names})`",
            )

    def _refuse_wildcards(self, node: syntax.Node, message: str) -> None:
        for child in syntax.children(node):
            if isinstance(child, syntax.Wildcard):
                self._report(child.location, message)

    def _check_bindings(
        self, results: Sequence[syntax.Node], body: Sequence[Literal], given: set[str]
    ) -> set[str]:
        """Positive atoms bind variables, and then equations do. Gives the scope's variables."""
        variables = find(Variable, (*results, *body), into_aggregates=False)
        own, bound, size = {each.name for each in variables}, given | looked_up(body), -1
        sides = [pair for each in equations(body) for pair in permutations((each.left, each.right))]
        while size != len(bound):
            size = len(bound)
            for side, value in sides:
                target = syntax.without_casts(side)
                if isinstance(target, Variable) and variable_names([value]) & own <= bound:
                    bound.add(target.name)
        for name in own - bound:
            self._report(
                next(each.location for each in variables if each.name == name),
                f"variable `{name}` is unbound; bind it by a positive atom "
                f"or by `{name} = ...`, outside any aggregate that it is passed to",
            )
        return own

    def _check_aggregate(self, aggregate: Aggregate, outer: set[str]) -> None:
        target = [aggregate.target] if aggregate.target else []
        self._check_bindings(target, aggregate.body, outer)
        for nested in find(Aggregate, syntax.children(aggregate)):
            message = "nested aggregates are unsupported; give this one a relation of its own"
            self._report(nested.location, message)
        if aggregate.function in ("count", "sum") and _is_join(aggregate.body):
            for atom in find(Atom, aggregate.body, into_aggregates=False):
                fault = "merges rows that differ at this `_`; give the column a variable"
                if atom.negated:
                    fault = "rejects this `_`; negate a relation without that column"
                message = f"in a `{aggregate.function}` over a join, Soufflé {fault}"
                self._refuse_wildcards(atom, message)
        # Soufflé silently takes such a variable for a new one.
        for variable in find(Variable, target):
            if variable.name in outer:
                self._report(
                    variable.location,
                    f"`{variable.name}` is aggregated over, and is also used outside the "
                    "aggregate; rename one of the two",
                )
