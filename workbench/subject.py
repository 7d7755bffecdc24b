"""What a question is about: the facts of one request, its rules, and the names of its values."""

import itertools
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.driver.messages.places import FILE_AND_LINE
from gradalog.driver.pipeline import Analysis, print_warning
from gradalog.driver.snapshots.folder import Folder
from gradalog.driver.snapshots.snapshot import read_snapshot
from gradalog.driver.stages import open_request
from gradalog.engine import Column, Program
from gradalog.engine.language.errors import suggest
from gradalog.engine.language.syntax import Atom, Constant, Literal, Term
from gradalog.engine.provenance.model import Model, relations_behind
from gradalog.extract.rule_set import PUBLIC_FILES, Rules

VALUE_TYPES = ("value", "instruction", "object", "link", "scope")
BLOCK_TYPES = ("block", "frame")
Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def public_relations(program: Program) -> list[str]:
    declarations = program.declarations.values()
    return [each.name for each in declarations if Path(each.location.file) in PUBLIC_FILES]


def command_line(
    inputs: Paths, flags: Sequence[str], rules: Paths, engine: str, home: Path = Path()
) -> CommandLine:
    """For callers in Python. Their paths start from `home`."""

    def paths(given: Paths) -> list[Path]:
        return [home / each for each in ([given] if isinstance(given, str | PathLike) else given)]

    line = CommandLine(flags)
    line.sources += paths(inputs)
    line.rules, line.engine = [*line.rules, *paths(rules)], engine
    return line


def open_analysis(options: Namespace, line: CommandLine) -> tuple[Analysis, Rules]:
    """A snapshot is left as it is: rows are derived afresh, from its facts."""
    if not any(path.is_dir() for path in line.sources):
        if options.function is None:
            absent = "".join(f"there is no {p}; " for p in line.sources[:1] if not p.exists())
            raise InputError(
                f"{absent}name a snapshot folder, or inputs and a function with --function"
            )
        program, request, place = open_request(options, line)
        return program.analyse(request, place), program.rules
    if len(line.sources) != 1 or line.linker_inputs:
        quotes = ", and put the question in quotes" if "question" in options else ""
        raise InputError(f"name one snapshot folder{quotes}")
    if options.function or options.mode or options.wrt or getattr(options, "width", None):
        raise InputError(
            "a snapshot has its request already; leave out --function, --mode and --wrt"
        )
    return read_snapshot(line.sources[0], line.rules, line.engine, line.tuning)


class Subject:
    def __init__(self, options: Namespace, line: CommandLine) -> None:
        self.analysis, self.rules = open_analysis(options, line)
        self.program, sources = self.rules.program, getattr(options, "sources", None) or Path()
        self.places = self.analysis.places(sources)
        self.places.name_routines(lambda name: self.rules.stem(name) in self.rules.substitutes)
        first = line.sources[0]
        known = Folder(first).section("source_digests") if first.is_dir() else {}
        for name in Folder(sources).changed(known):
            print_warning(f"{name} has changed since the snapshot, so its lines may not fit")

    def model(self, relations: Iterable[str], explained: bool = True) -> Model:
        """Of these relations, and of all that they are derived from if they are `explained`."""
        facts, names = self.analysis.facts, [self.program.declaration(n).name for n in relations]
        wanted = relations_behind(self.program, facts, names) if explained else names
        return Model(self.program, facts, self.rules.derive(facts, wanted))

    @cached_property
    def _known(self) -> set[object]:
        return {cell for rows in self.analysis.facts.values() for row in rows for cell in row}

    def _meanings(self, name: str, column: Column) -> list[str]:
        places = self.places
        clones = [c for c, origin in places.origins.items() if name in (origin, places.short(c))]
        if column.type == "function" or (column.type == "frame" and clones):
            return [*clones, name]
        if column.type not in VALUE_TYPES + BLOCK_TYPES:
            return [name, *(each for each in places.spellings(name) if each in places.values)]
        among = places.blocks if column.type in BLOCK_TYPES else places.values
        other = places.values if column.type in BLOCK_TYPES else places.blocks
        spellings = [each for each in places.spellings(name) if each not in other]
        if found := [each for each in spellings if each in self._known]:
            return found
        if name in self._known or name in self.program.symbols:
            return [name]
        if FILE_AND_LINE.fullmatch(name):
            return places.at(name, among)
        remedy = suggest(name, map(places.short, among), "`gradalog why DIR FILE:LINE` lists names")
        raise InputError(f"nothing is named `{name}`; {remedy}")

    def _spelt_out(self, term: Term, column: Column) -> list[Term]:
        if isinstance(term, Constant) and isinstance(term.value, str):
            return [replace(term, value=each) for each in self._meanings(term.value, column)]
        return [term]

    def atoms(self, atom: Atom) -> list[Atom]:
        """The atom with full names. A name that stands for several values gives several."""
        columns = self.program.declarations[atom.relation].columns
        choices = map(self._spelt_out, atom.arguments, columns)
        return [replace(atom, arguments=each) for each in itertools.product(*choices)]

    def readings(self, body: Iterable[Literal]) -> Iterator[tuple[Literal, ...]]:
        """The bodies with full names: an atom may hold for any meaning, and a `!` must for all."""
        choices: list[Sequence[Literal]] = []
        for literal in body:
            found = self.atoms(literal) if isinstance(literal, Atom) else [literal]
            is_negated = isinstance(literal, Atom) and literal.negated
            choices += [[each] for each in found] if is_negated else [found]
        return itertools.product(*choices)
