"""From rule files to a checked program with its translation for clingo, through the cache."""

import copy
import functools
import pickle
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from gradalog.base.cache import cached, code_digest
from gradalog.engine.language.checks import check
from gradalog.engine.language.errors import DatalogError, undeclared
from gradalog.engine.language.shadowing import set_apart
from gradalog.engine.language.sources import Source, read_sources
from gradalog.engine.language.strata import direct_dependencies, strata
from gradalog.engine.language.syntax import (
    Clause,
    Database,
    Declaration,
    Row,
    Statements,
    stated_row,
)
from gradalog.engine.translation import Translated, Translator


class Program:
    """Rules that passed every check, ready to run."""

    def __init__(self, statements: Statements) -> None:
        self.declarations = check(statements)
        self.inputs = tuple(dict.fromkeys(atom.relation for atom in statements.inputs))
        self.outputs = tuple(dict.fromkeys(atom.relation for atom in statements.outputs))
        self.dependencies = direct_dependencies(statements.clauses)
        self.strata = strata(self.dependencies)
        # The rows that the files state outright.
        self.facts: Database = {}
        self.translated: dict[str, list[Translated]] = {}
        translator = Translator(self.declarations)
        for clause in statements.clauses:
            relation = clause.head.relation
            if (row := stated_row(clause)) is None:
                self.translated.setdefault(relation, []).append(translator.translate(clause))
            else:
                self.facts.setdefault(relation, []).append(row)
        self.predicates, self.symbols = translator.predicates, list(translator.symbols)
        # Most runs never look at the syntax tree, which would be the bulk of a cache hit's time.
        self.pickled_statements = pickle.dumps(statements, pickle.HIGHEST_PROTOCOL)

    def with_facts(self, facts: list[Clause]) -> "Program":
        """The same as if they stood at its end. Only they are checked, which is much quicker."""
        own, program = self.statements, copy.copy(self)
        check(replace(own, clauses=facts))
        whole = replace(own, clauses=[*own.clauses, *facts])
        program.dependencies = direct_dependencies(whole.clauses)
        program.strata = strata(program.dependencies)
        program.facts = {relation: list(rows) for relation, rows in self.facts.items()}
        for clause in facts:
            program.facts.setdefault(clause.head.relation, []).append(cast(Row, stated_row(clause)))
        program.pickled_statements = pickle.dumps(whole, pickle.HIGHEST_PROTOCOL)
        del program.statements
        return program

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
            raise DatalogError(undeclared(name, self.declarations))
        return self.declarations[name]


def load_program(paths: Sequence[Path], internal: Iterable[Path] = ()) -> Program:
    """The files, in order and with all that they include, as one checked program. Other files may
    declare a name of the `internal` ones again, for a relation of their own."""
    names = tuple(sorted(map(str, internal)))
    whole = len(read_sources(paths[:1])) if paths[1:] and str(paths[0]) in names else 0
    return _load(read_sources(paths), names, whole)


@functools.lru_cache(maxsize=16)
def _load(sources: tuple[Source, ...], internal: tuple[str, ...], whole: int) -> Program:
    """The first `whole` sources are a program by themselves."""

    def build() -> Program:
        # Imported here, so that a cache hit does not load lark.
        from gradalog.engine.language.parser import parse

        try:
            added = parse(sources[whole:]) if whole else Statements()
            is_facts = added == Statements(clauses=added.clauses)
            if whole and is_facts and None not in map(stated_row, added.clauses):
                return _load(sources[:whole], internal, 0).with_facts(added.clauses)
            return Program(set_apart(parse(sources), internal))
        except RecursionError:
            raise DatalogError("a rule is nested too deeply; split its expressions") from None

    return cached("programs", code_digest("engine") + ascii((sources, internal)).encode(), build)
