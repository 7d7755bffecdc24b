"""All that is wrong with the text of a user's rule files, in one run."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from gradalog.engine import DatalogError, Location, unescape_symbol
from gradalog.engine.language.checks import check
from gradalog.engine.language.errors import suggest
from gradalog.engine.language.parser import parse
from gradalog.engine.language.shadowing import set_apart
from gradalog.engine.language.sources import COMMENT_OR_STRING, Source, read_sources
from gradalog.engine.language.syntax import Clause, Statements, stated_row
from gradalog.extract.rule_set import RULES_FOLDER, Rules, check_formula, internal_files, load_rules
from gradalog.ir.formula import Call, FormulaError, parse_formula, walk
from gradalog.workbench.tags import read_tags

_TOKEN = re.compile(rf"{COMMENT_OR_STRING}|:-|\w+|\S")
_WITH_INDEX = ("partial", "argument_type", "only_reads_argument", "allocator")


def _stretches(source: Source) -> Iterator[Source]:
    """Cut before each line that must begin a statement, so that an error costs just its own."""
    cuts, previous, text = [0], ".", source.text
    for token in _TOKEN.finditer(text):
        if not token[0].startswith(("//", "/*")):
            if text.endswith("\n", 0, token.start()) and previous not in ",;:-({!":
                cuts.append(token.start())
            previous = token[0]
    for start, end in pairwise([*cuts, len(text)]):
        yield Source(source.file, "\n" * text.count("\n", 0, start) + text[start:end])


def _place(message: str) -> Location:
    found = re.match(r"(.*?):(\d+):(\d+): ", message)
    return Location(found[1], int(found[2]), int(found[3])) if found else Location("", 0, 0)


def _parsed(files: Sequence[Path]) -> tuple[Statements, list[str], bool]:
    """The statements that can be read, the syntax errors, and whether all declarations are read."""
    ours = RULES_FOLDER / "main.dl"
    sources = read_sources([ours, *files])[len(read_sources([ours])) :]
    with suppress(DatalogError):
        return parse(sources), [], True
    sound, errors, has_all = [], [], True
    for stretch in (each for source in sources for each in _stretches(source)):
        try:
            parse([stretch])
            sound.append(stretch)
        except DatalogError as error:
            errors.append(str(error).replace("unexpected end of file", "the statement ends early"))
            has_all &= not re.search(r"\.(decl|type)\b", stretch.text)
    return parse(sound), errors, has_all


def _formula_fault(text: str, arities: dict[str, int]) -> str | None:
    try:
        for node in walk(parse_formula(text)):
            if isinstance(node, Call) and node.name not in arities:
                remedy = suggest(node.name, arities, "write it out in those")
                return f"`{node.name}` is not a function of libm; {remedy}"
        check_formula(text, arities)
    except FormulaError as error:
        return f'in "{text}": {error}'
    return None


def _row_faults(clauses: list[Clause]) -> Iterator[str]:
    """In what the rows of the public relations say."""
    tables = Rules().derive({}, ["formula_arity", "computes", "stated_kind"])
    arities = {str(name): int(count) for name, count in tables["formula_arity"]}
    functions, kinds = ([str(row[0]) for row in tables[x]] for x in ("computes", "stated_kind"))
    partials: dict[tuple[str, int], str] = {}
    for clause in clauses:
        at = [term.location for term in clause.head.arguments]
        match clause.head.relation, stated_row(clause):
            case relation, (_, int(index), *_) if relation in _WITH_INDEX and index < 0:
                yield f"{at[1]}: arguments count from 0"
            case "partial", (str(function), int(index), str(text)):
                if (first := partials.setdefault((function, index), text)) != text:
                    yield f'{at[2]}: "{first}" is given too for this argument; keep one of them'
                elif fault := _formula_fault(unescape_symbol(text), arities):
                    yield f"{at[2]}: {fault}"
            case "function_like", (_, str(name)) if name not in functions:
                remedy = suggest(name, functions, "give `partial` rows instead")
                yield f"{at[1]}: `{name}` is no real function of libm; {remedy}"
            case (("argument_type" | "result_type"), (*_, str(kind))) if kind not in kinds:
                remedy = suggest(kind, kinds, f"write one of {', '.join(kinds)}")
                yield f"{at[-1]}: `{kind}` is no type; {remedy}"
            case "inactive_global", (str(name),) if not name.startswith("@"):
                yield f'{at[0]}: a global goes by its address; write "@{name}"'


def rule_errors(files: Sequence[Path]) -> tuple[list[Clause], list[str]]:
    """The files' clauses, and their errors in the order of their places."""
    own, errors, has_all_declarations = _parsed(files)
    try:
        if not errors:
            program, theirs = load_rules(files), {each.location for each in own.declarations}
            declared = (each for each in program.declarations.values() if each.location in theirs)
            errors += (fault for each in declared for fault in read_tags(program, each)[1])
        elif has_all_declarations:
            ours = load_rules().statements
            types, declarations = ours.types + own.types, ours.declarations + own.declarations
            clauses = ours.clauses + own.clauses
            both = Statements(types, declarations, clauses, own.inputs, own.outputs)
            check(set_apart(both, internal_files()))
    except DatalogError as error:
        errors.append(str(error))
    lines = [line for error in errors for line in error.split("\n")]
    return own.clauses, sorted([*lines, *_row_faults(own.clauses)], key=_place)
