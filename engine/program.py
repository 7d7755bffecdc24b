"""From rule files to a checked program with its translation for clingo, through the cache."""

import copy
import functools
import hashlib
import pickle
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import cast

from gradalog.base.cache import cached, code_digest
from gradalog.base.graphs import Graph
from gradalog.engine.language.errors import DatalogError, undeclared
from gradalog.engine.language.sources import Source, read_sources
from gradalog.engine.language.strata import direct_dependencies, is_stratified, negations, strata
from gradalog.engine.language.syntax import (
    Clause,
    Database,
    Declaration,
    Statements,
    TypeDeclaration,
    stated_row,
)
from gradalog.engine.translation import Translated, Translator


class Program:
    """Rules that passed every check, ready to run. It starts empty, and is `extended`."""

    def __init__(self) -> None:
        self.types: list[TypeDeclaration] = []
        self.declarations: dict[str, Declaration] = {}
        self.inputs: tuple[str, ...] = ()
        self.outputs: tuple[str, ...] = ()
        self.dependencies: Graph = {}
        self.strata: list[list[str]] = []
        self.facts: Database = {}
        """The rows that the files state outright."""
        self.translated: dict[str, list[Translated]] = {}
        self.predicates: dict[str, str] = {}
        self.symbols: list[str] = []
        self.digest = b""
        """Of its statements."""
        self._negations: set[tuple[str, str]] = set()
        self._links = 0
        # Most runs never look at the syntax tree, which would be the bulk of a cache hit's time.
        self._packed: list[bytes] = []

    def extended(self, added: Statements, internal: Collection[str] = ()) -> "Program":
        """With these statements at its end. Only they are checked and translated."""
        # Imported here, so that a cache hit does not load them.
        from gradalog.engine.language.checks import check
        from gradalog.engine.language.shadowing import set_apart

        known = Statements(self.types, [*self.declarations.values()])
        visible = set_apart(known + added, internal)
        declarations = visible.declarations[len(known.declarations) :]
        added = replace(visible, types=added.types, declarations=declarations)

        new = copy.copy(self)
        for stale in ("statements", "added_clauses"):
            vars(new).pop(stale, None)
        new.dependencies = direct_dependencies(added.clauses, self.dependencies)
        new._negations = self._negations | negations(added.clauses)
        # A cycle is blamed on one of its rules, so for that all must be looked at.
        is_sound = is_stratified(new.dependencies, new._negations)
        new.declarations = check(visible if is_sound else self.statements + added)
        new.types, new.strata = visible.types, strata(new.dependencies)
        new.inputs = tuple(dict.fromkeys([*self.inputs, *(a.relation for a in added.inputs)]))
        new.outputs = tuple(dict.fromkeys([*self.outputs, *(a.relation for a in added.outputs)]))
        new._translate(added.clauses)
        pickled = pickle.dumps(added, pickle.HIGHEST_PROTOCOL)
        new._packed = [*self._packed, zlib.compress(pickled, 1)]
        new.digest = hashlib.sha256(self.digest + pickled).digest()
        return new

    def _translate(self, clauses: Iterable[Clause]) -> None:
        self.facts = {relation: [*rows] for relation, rows in self.facts.items()}
        self.translated = {relation: [*each] for relation, each in self.translated.items()}
        translator = Translator(self.declarations, self.symbols, self._links)
        for clause in clauses:
            relation = clause.head.relation
            if (row := stated_row(clause)) is None:
                self.translated.setdefault(relation, []).append(translator.translate(clause))
            else:
                self.facts.setdefault(relation, []).append(row)
        self.predicates, self.symbols = translator.predicates, list(translator.symbols)
        self._links += len(translator.links)

    @functools.cached_property
    def statements(self) -> Statements:
        """The checked syntax tree."""
        return sum(map(_unpacked, self._packed), Statements())

    @property
    def clauses(self) -> Sequence[Clause]:
        """All rules and facts, with `;` and multiple heads multiplied out."""
        return self.statements.clauses

    @functools.cached_property
    def added_clauses(self) -> Sequence[Clause]:
        """Those with which its first statements were extended."""
        return sum(map(_unpacked, self._packed[1:]), Statements()).clauses

    def declaration(self, name: str) -> Declaration:
        """The declaration of `name`, or an error for the user."""
        if name not in self.declarations:
            raise DatalogError(undeclared(name, self.declarations))
        return self.declarations[name]


@functools.lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> Statements:
    return cast(Statements, pickle.loads(zlib.decompress(packed)))


def load_program(paths: Sequence[Path]) -> Program:
    """The files, in order and with all that they include, as one checked program."""
    return load_sources(read_sources(paths))


@functools.lru_cache(maxsize=32)
def load_sources(
    sources: tuple[Source, ...], base: Program | None = None, internal: frozenset[str] = frozenset()
) -> Program:
    """At the end of `base`. They may declare a name of its `internal` files again, for a relation
    of their own."""

    def build() -> Program:
        # Imported here, so that a cache hit does not load lark.
        from gradalog.engine.language.parser import parse

        try:
            return (base or Program()).extended(parse(sources), internal)
        except RecursionError:
            raise DatalogError("a rule is nested too deeply; split its expressions") from None

    texts = [*sorted(internal), *chain.from_iterable(sources)]
    key = f"{base and base.digest!r} {len(internal)} {[*map(len, texts)]}{''.join(texts)}"
    return cached("programs", code_digest("engine") + key.encode(errors="surrogatepass"), build)
