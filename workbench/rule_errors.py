"""All that is wrong with the text of a user's rule files, in one run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradalog.engine import DatalogError, Location, unescape_symbol
from gradalog.engine.language.checks import check
from gradalog.engine.language.errors import suggest
from gradalog.engine.language.parser import parse
from gradalog.engine.language.shadowing import set_apart
from gradalog.engine.language.sources import Source, location_at, read_sources
from gradalog.engine.language.syntax import Clause, Statements, stated_row
from gradalog.extract.rule_set import RULES_FOLDER, Rules, check_formula, internal_files, load_rules
from gradalog.ir.formula import Call, FormulaError, parse_formula, walk
from gradalog.workbench.tags import read_tags

_TOKEN = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|:-|\w+|\S')
_WITH_INDEX = ("partial", "argument_type", "only_reads_argument", "allocator")
_PLACED = re.compile(r"(.*?):(\d+):(\d+): ")


def _stretches(source: Source) -> Iterator[Source]:
    """Cut before each line that must begin a statement, so that an error costs just its own."""
    start, previous = 0, "."
    for token in _TOKEN.finditer(source.text):
        if token[0].startswith(("//", "/*")):
            continue
        if source.text[token.start() - 1 : token.start()] == "\n" and previous not in ",;:-({!":
            yield _padded(source, start, token.start())
            start = token.start()
        previous = token[0]
    yield _padded(source, start, len(source.text))


def _padded(source: Source, start: int, end: int) -> Source:
    return Source(
        source.file, "\n" * (location_at(source, start).line - 1) + source.text[start:end]
    )


def _place(message: str) -> Location:
    found = _PLACED.match(message)
    return Location(found[1], int(found[2]), int(found[3])) if found else Location("", 0, 0)


def _holds(stretch: Source, at: Location) -> bool:
    first = len(stretch.text) - len(stretch.text.lstrip("\n")) + 1
    return stretch.file == at.file and first <= at.line <= stretch.text.rstrip().count("\n") + 1


def _parsed(files: Sequence[Path]) -> tuple[Statements, list[str], bool]:
    """The statements that can be read, the syntax errors, and whether all declarations are read."""
    ours = RULES_FOLDER / "main.dl"
    sources = read_sources([ours, *files])[len(read_sources([ours])) :]
    try:
        return parse(sources), [], True
    except DatalogError:
        stretches = [each for source in sources for each in _stretches(source)]
    try:
        parse(stretches)
    except DatalogError as error:
        errors = (
            str(error).replace("unexpected end of file", "the statement ends early").split("\n")
        )
    else:
        raise AssertionError("the parts of a faulty rule file are all sound")
    faulty = [each for each in stretches if any(_holds(each, _place(e)) for e in errors)]
    has_all = not any(re.search(r"\.(decl|type)\b", each.text) for each in faulty)
    return parse(each for each in stretches if each not in faulty), errors, has_all


class _Rows:
    """Checks what the rows of the public relations say."""

    def __init__(self) -> None:
        names = ["formula_arity", "computes", "stated_kind"]
        tables = Rules().derive({}, names)
        self._arities = {str(name): int(count) for name, count in tables["formula_arity"]}
        self._functions = [str(stem) for stem, _ in tables["computes"]]
        self._kinds = [str(kind) for kind, _ in tables["stated_kind"]]
        self._partials: dict[tuple[str, int], str] = {}

    def _formula(self, text: str) -> str | None:
        try:
            formula = parse_formula(text)
            for node in walk(formula):
                if isinstance(node, Call) and node.name not in self._arities:
                    remedy = suggest(node.name, self._arities, "write it out in those")
                    return f"`{node.name}` is not a function of libm; {remedy}"
            check_formula(text, self._arities)
        except FormulaError as error:
            return f'in "{text}": {error}'
        return None

    def fault(self, clause: Clause) -> tuple[int, str | None]:
        """Which column is wrong, and how."""
        match clause.head.relation, stated_row(clause):
            case relation, (_, int(index), *_) if relation in _WITH_INDEX and index < 0:
                return 1, "arguments count from 0"
            case "partial", (str(function), int(index), str(text)):
                first = self._partials.setdefault((function, index), text)
                if first != text:
                    return 2, f'"{first}" is given too for this argument; keep one of them'
                return 2, self._formula(unescape_symbol(text))
            case "function_like", (_, str(name)) if name not in self._functions:
                remedy = suggest(name, self._functions, "give `partial` rows instead")
                return 1, f"`{name}` is no real function of libm; {remedy}"
            case (("argument_type" | "result_type"), (*_, str(kind))) if kind not in self._kinds:
                remedy = suggest(kind, self._kinds, f"write one of {', '.join(self._kinds)}")
                return -1, f"`{kind}` is no type; {remedy}"
            case "inactive_global", (str(name),) if not name.startswith("@"):
                return 0, f'a global goes by its address; write "@{name}"'
        return 0, None


def rule_errors(files: Sequence[Path]) -> tuple[list[Clause], list[str]]:
    """The files' clauses, and their errors in the order of their places."""
    own, errors, has_all_declarations = _parsed(files)
    ours = load_rules().statements
    try:
        if errors and has_all_declarations:
            both = Statements(
                ours.types + own.types,
                ours.declarations + own.declarations,
                own.directives,
                ours.clauses + own.clauses,
            )
            check(set_apart(both, set(map(str, internal_files()))))
        elif not errors:
            program = load_rules(files)
            theirs = {each.location for each in own.declarations}
            declared = (each for each in program.declarations.values() if each.location in theirs)
            errors += (fault for each in declared for fault in read_tags(program, each)[1])
    except DatalogError as error:
        errors += str(error).split("\n")
    rows = _Rows()
    for clause in own.clauses:
        column, fault = rows.fault(clause)
        if fault:
            errors.append(f"{clause.head.arguments[column].location}: {fault}")
    return own.clauses, sorted(errors, key=_place)
