"""The rule set, and what preparation must know of its tables before there are facts."""

import copy
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import translate
from functools import cache, cached_property
from pathlib import Path

import gradalog.rules
from gradalog.base.cache import cached, cached_file
from gradalog.base.errors import InputError
from gradalog.engine import (
    Database,
    LimitReached,
    Location,
    Program,
    Row,
    escape_symbol,
    evaluate,
    load_program,
    unescape_symbol,
)
from gradalog.engine.language.sources import Library
from gradalog.engine.language.syntax import Clause, Constant, find
from gradalog.engine.program import load_sources
from gradalog.ir.formula import Call, FormulaError, Variable, parse_formula, walk
from gradalog.ir.rust_symbols import rust_path
from gradalog.ir.types import unmangled

RULES_FOLDER = Path(gradalog.rules.__file__).parent
PUBLIC_FILES = (
    RULES_FOLDER / "public.dl",
    RULES_FOLDER / "summaries.dl",
    RULES_FOLDER / "solvers.dl",
)
"""They declare the relations that users' rule files add to."""
VOCABULARY = RULES_FOLDER / "library" / "vocabulary.dl"
"""It declares those of our tables, which are public too."""
REGISTER_FORM = "gradalog.registers."
"""The prefix of a wrapper that takes in registers what a library function takes in memory."""
CATCHER = "gradalog.catcher"
"""The prefix of a wrapper that stops the exceptions of the one function that it calls."""

Answers = dict[str, list[tuple[str, ...]]]
"""Rows of plain text, for preparation to read."""

_FAULTS = {
    "unknown_likeness": "`{}` is said to be like `{}`, which is no real function of libm",
    "unknown_kind": "`{}` is said to point to `{}`; write double, float, integer or pointer",
}
_TABLES = (
    "begins_catch", "companion", "custom_rule", "formula_arity", "formula_of", "mere_hint",
    "optimisation", "partial", "replaces_pointer", "shielded", "stem_pattern", "substitute",
    "starred_helper", "with_slopes", "leaves_text", "allocator_prelude",
    "written_out", "first_lane_only", "merges_by_mask", "assembly_instruction", "packet_function",
    "recompute", "checkpoint_loop", "written_as", "known_function", "passes_nan_quietly",
    "reduces_with", "serves_exceptions", "library_substitute", "summary_body", "checked_inside",
    "root_finder", "replaces_instances", "gives_way_to", "starts_life", "library_allocator",
    "closed_if_calls",
    "fixed_point_loop", "zeroing_allocator", "calls_pointer", "fortran_substitute", "throws",
    "stays_closed", "always_inlined", "writes_result", "runs_formatters", "parallel_runtime",
    "wraps_instances", "wraps_call", "unchanged_instance", "passive_instance", "returns_this",
    "starts_region", "deals_chunks", "copies_in", "manages_thread", "uses_thread_storage",
    "starts_task", *_FAULTS,
)  # fmt: skip


@cache
def _longest_literal(pattern: str) -> str:
    return max(re.split(r"\{.*\}|\[[^]]*\]|[*?]", pattern), key=len)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    choices = {r"\{": "(?:", ",": "|", r"\}": ")"} if "{" in pattern else {}
    return re.compile(re.sub(r"\\[{}]|,", lambda m: choices.get(m[0], m[0]), translate(pattern)))


@cache
def _built_in(folder: Path) -> tuple[Library, Program]:
    """As with its modules, a process reads its own rules once."""
    library = Library(folder / "main.dl")
    return library, load_sources(library.sources)


def internal_files() -> frozenset[str]:
    library, _ = _built_in(RULES_FOLDER)
    return frozenset(file for file, _ in library.sources) - {str(PUBLIC_FILES[0])}


def load_rules(files: Sequence[Path] = ()) -> Program:
    """Our rules, and then the user's."""
    library, program = _built_in(RULES_FOLDER)
    return load_sources(library.following(files), program, internal_files()) if files else program


@cache
def language_table(relation: str) -> Sequence[tuple[object, ...]]:
    """From library/languages.dl, which stands alone and is read before there is a rule set."""
    return load_program([RULES_FOLDER / "library" / "languages.dl"]).facts[relation]


class Rules:
    """Our rules with the user's, and the engine that runs them."""

    def __init__(self, files: Sequence[Path] = (), engine: str = "clingo") -> None:
        self.files, self.engine = tuple(files), engine
        self.program = load_rules(files)
        key = repr(_TABLES).encode() + self.program.digest
        rows = cached("answers", key, lambda: self.ask({}, _TABLES))
        self._starred = set(rows["starred_helper"])
        rows = rows | {"substitute": [r for r in rows["substitute"] if r not in self._starred]}
        self.tables = {name: {row[0]: row[1:] for row in rows[name]} for name in _TABLES}
        """Of each, the rest of a row by its first cell."""
        self.shielded = frozenset(self.tables["shielded"])
        self.optimisations = list(self.tables["optimisation"])
        self.substitutes = {stem: (file, body) for stem, file, body in rows["library_substitute"]}
        self.gives_way_to = frozenset(rows["gives_way_to"])
        self.wrapped_calls = rows["wraps_call"]
        self.is_batch = False
        self.intrinsics = {name: f"{stem}.{type_}" for name, stem, type_ in rows["written_as"]}
        patterns = sorted(rows["stem_pattern"], key=lambda row: -len(row[1]))
        self._patterns = [(stem, _longest_literal(each), each) for stem, each in patterns]
        self._stems: dict[str, str] = {}
        self.formulas: dict[str, list[str]] = defaultdict(list)
        for stem, formula in rows["formula_of"]:
            self.formulas[stem].append(formula)
        self._check_formulas(rows["partial"], {n: int(k) for n, k in rows["formula_arity"]})
        for relation, fault in _FAULTS.items():
            for row in rows[relation]:
                raise InputError(fault.format(*row))
        self._custom = [(function, mode) for function, mode, _, _ in rows["custom_rule"]]
        pairs = ((name, helper.replace("*", name)) for name, helper in rows["companion"])
        self.companions = [pair for pair in pairs if not pair[1].startswith(("<", "gradalog."))]
        """Each function with one of the user's that its derivative may call."""

    def in_mode(self, mode: str) -> "Rules":
        """The same, with the functions shielded that have a custom rule for this mode."""
        rules, wanted = copy.copy(self), "forward" if mode == "forward" else "reverse"
        rules.shielded |= {name for name, own in self._custom if own == wanted or mode == "batch"}
        if mode == "batch":  # It runs the libraries' own code, and either mode may be built on it.
            rules.substitutes, rules.is_batch = {}, True
            rules.tables = self.tables | {"replaces_pointer": {}, "substitute": {}}
            rules.tables |= {"writes_result": {}, "always_inlined": {}, "wraps_instances": {}}
        return rules

    def with_text(self, text: str) -> "Rules":
        """The same with one more rule file. It is kept by its content, so that caches find it."""
        if not text:
            return self
        path = cached_file("registered", "registered.dl", text.encode())
        return Rules([*self.files, path], self.engine)

    def stem(self, symbol: str) -> str:
        """The name under which the tables know a function."""
        if symbol.startswith(REGISTER_FORM):
            return self.stem(symbol.removeprefix(REGISTER_FORM))
        if symbol.startswith("llvm.") and not symbol.startswith("llvm.x86."):
            return unmangled(symbol)
        if symbol not in self._stems:
            # The first test spares compiling most patterns.
            matching = (
                stem
                for name in filter(None, (symbol, "::".join(rust_path(symbol))))
                for stem, literal, pattern in self._patterns
                if literal in name and _compiled(pattern).match(name)
            )
            # An `asm` label can give a function any symbol, even that of a table's label.
            plain = f"@{symbol}" if symbol[:1] == "<" else symbol
            plain = unmangled(symbol) if symbol.startswith(("gradalog.", "llvm.")) else plain
            self._stems[symbol] = next(matching, plain)
        return self._stems[symbol]

    def own_rows(self, relations: Sequence[str]) -> Database:
        """Those that come from the user's files, of relations that need no facts."""

        def rows_of(rules: Rules) -> Database:
            key = repr(relations).encode() + rules.program.digest
            return cached("answers", key, lambda: rules.derive({}, relations, "clingo"))

        if not self.files:
            return {name: [] for name in relations}
        built_in = {name: set(rows) for name, rows in rows_of(Rules()).items()}
        return {n: [r for r in rows if r not in built_in[n]] for n, rows in rows_of(self).items()}

    @cached_property
    def user_rows(self) -> dict[str, list[Row]]:
        """What the user's files add to each public relation, as plain text."""
        files, declared = {*map(str, PUBLIC_FILES), str(VOCABULARY)}, self.program.declarations
        public = [name for name, each in declared.items() if each.location.file in files]
        found = {}
        for relation, rows in self.own_rows(public).items():
            plain = (
                tuple(unescape_symbol(c) if isinstance(c, str) else c for c in r) for r in rows
            )
            found[relation] = [
                row for row in plain if self._starred.isdisjoint((row[0], c) for c in row[1:])
            ]
        return found

    @cached_property
    def user_clauses(self) -> list[Clause]:
        ours = f"{RULES_FOLDER}{os.sep}"
        return [c for c in self.program.added_clauses if not c.head.location.file.startswith(ours)]

    def derive(self, facts: Database, outputs: Sequence[str] = (), engine: str = "") -> Database:
        engine = engine or self.engine
        try:
            return evaluate(self.program, facts, engine, outputs or self.outputs(facts))
        except LimitReached as error:
            from gradalog.engine.evaluation import counting_rules

            suspects = dict.fromkeys(
                f"\n{rule.head.location}: `{rule.head.relation}` counts in a recursion; bound it"
                for rule in counting_rules(self.program)
                if not Path(rule.head.location.file).is_relative_to(RULES_FOLDER)
            )
            raise LimitReached(f"{error}{''.join(suspects)}") from None

    def ask(self, facts: Database, relations: Sequence[str], engine: str = "clingo") -> Answers:
        return {
            name: [tuple(unescape_symbol(str(cell)) for cell in row) for row in rows]
            for name, rows in self.derive(facts, relations, engine).items()
        }

    def outputs(self, facts: Database) -> list[str]:
        """Of our own, a batch has those of rules/batch, and a derivative has all others."""
        is_batch = ("batch",) in facts.get("mode", ())

        def is_wanted(name: str) -> bool:
            file = self.program.declaration(name).location.file
            is_ours = file.startswith(f"{RULES_FOLDER}{os.sep}")
            return not is_ours or file.startswith(str(RULES_FOLDER / "batch")) == is_batch

        return list(filter(is_wanted, self.program.outputs))

    def _check_formulas(self, partials: list[tuple[str, ...]], arities: dict[str, int]) -> None:
        faults = []
        seen: dict[tuple[str, str], str] = {}
        for function, index, text in partials:
            try:
                if seen.setdefault((function, index), text) != text:
                    other = seen[function, index]
                    raise FormulaError(
                        f'"{other}" is given too; keep one of them (see {self.place_of(other)})'
                    )
                check_formula(text, arities)
            except FormulaError as error:
                row = f'partial("{function}", {index}, "{text}")'
                faults.append(f"{self.place_of(text)}: in {row}: {error}")
        if faults:
            raise InputError("\n".join(faults))

    def location_of_row(self, relation: str, *cells: str | int) -> Location | None:
        """Of the user's fact or rule that gives a row which starts with these cells."""
        wanted = [escape_symbol(cell) if isinstance(cell, str) else cell for cell in cells]
        fitting: list[tuple[int, Location]] = []
        for head in (c.head for c in self.user_clauses if c.head.relation == relation):
            pairs = zip(head.arguments, wanted, strict=False)
            same = [term.value == cell for term, cell in pairs if isinstance(term, Constant)]
            fitting += [(len(same), head.location)] if all(same) else []
        if fitting:
            return max(fitting, key=lambda each: each[0])[1]
        return self._location_of(str(cells[0]))

    def _location_of(self, text: str) -> Location | None:
        terms = (t for c in self.user_clauses for t in find(Constant, (c.head, *c.body)))
        return next((term.location for term in terms if term.value == escape_symbol(text)), None)

    def _place(self, at: Location | None) -> str:
        return f"{at.file}:{at.line}" if at else ", ".join(map(str, self.files))

    def place_of_row(self, relation: str, *cells: str | int) -> str:
        return self._place(self.location_of_row(relation, *cells))

    def place_of(self, text: str) -> str:
        return self._place(self._location_of(text))


def check_formula(text: str, arities: dict[str, int]) -> None:
    for node in walk(parse_formula(text)):
        match node:
            case Call("complex") | Variable("y", 1):
                raise FormulaError("a partial is real; use x0, x1... and y")
            case Variable("y", index) if index:
                raise FormulaError("the result is written y")
            case Call(name) if name not in arities:
                raise FormulaError(f"`{name}` is not a function of libm; write it out in those")
            case Call(name, operands) if len(operands) != arities[name]:
                raise FormulaError(f"`{name}` takes {arities[name]} argument(s)")
