"""A checked program, with its translation for clingo."""

import functools
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from gradalog.engine.language.errors import DatalogError, suggest
from gradalog.engine.language.syntax import Clause, Declaration, Row, Statements

Pattern = tuple[tuple[int, str | int], ...]
"""The columns of an atom that are constants."""


class Translated(NamedTuple):
    """One clause in clingo's language, and what it takes to fire."""

    rules: tuple[str, ...]
    reads: tuple[str, ...]
    needs_rows: tuple[str, ...]
    """Derived relations that must not be empty."""
    tests: tuple[tuple[str, Pattern, bool], ...]
    """Relations without rules, each with a pattern that some row must match, or that none may."""


@dataclass(frozen=True)
class ClingoRules:
    """A program's rules in clingo's language."""

    predicates: Mapping[str, str]
    by_relation: Mapping[str, Sequence[Translated]]
    # `$3$` in a rule stands for `symbols[3]`.
    symbols: Sequence[str]


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """Rules that passed every check, ready to run."""

    declarations: Mapping[str, Declaration]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    # For each relation, those that its rules read.
    dependencies: Mapping[str, Sequence[str]]
    # The rows that the files state outright.
    facts: Mapping[str, Sequence[Row]]
    clingo: ClingoRules
    # Most runs never look at the syntax tree, which would be the bulk of a cache hit's time.
    pickled_statements: bytes = field(kw_only=True)

    @functools.cached_property
    def statements(self) -> Statements:
        """The checked syntax tree."""
        return cast(Statements, pickle.loads(self.pickled_statements))

    @property
    def clauses(self) -> Sequence[Clause]:
        """All rules and facts, with `;` and multiple heads multiplied out."""
        return self.statements.clauses

    def declaration(self, name: str) -> Declaration:
        """The declaration of `name`, or an error for the user."""
        if name not in self.declarations:
            remedy = suggest(name, self.declarations, "declare it with `.decl`")
            raise DatalogError(f"relation `{name}` is not declared; {remedy}")
        return self.declarations[name]
