"""A checked program, and loading one through the cache."""

import functools
import hashlib
import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from gradalog.base.cache import cached
from gradalog.engine.backends.pruning import Translated
from gradalog.engine.language.errors import DatalogError, suggest
from gradalog.engine.language.sources import Source, read_sources
from gradalog.engine.language.syntax import Clause, Declaration, Row, Statements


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


def load_program(paths: Sequence[Path], internal: Iterable[Path] = ()) -> Program:
    """The files, in order and with all that they include, as one checked program. Other files may
    declare a name of the `internal` ones again, for a relation of their own."""
    return _load(read_sources(paths), tuple(sorted(map(str, internal))))


@functools.lru_cache(maxsize=16)
def _load(sources: tuple[Source, ...], internal: tuple[str, ...]) -> Program:
    def build() -> Program:
        # Imported here, so that a cache hit loads neither lark nor the checks.
        from gradalog.engine.compilation import compile_program

        return compile_program(sources, internal)

    return cached("programs", _engine_digest() + ascii((sources, internal)).encode(), build)


@functools.cache
def _engine_digest() -> bytes:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*")):
        if path.suffix in (".py", ".lark"):
            digest.update(path.read_bytes())
    return digest.digest()
