"""Checks the rows that a user adds to the relations of our own tables."""

from collections.abc import Iterator

from gradalog.engine import Column, Row
from gradalog.extract.rule_set import VOCABULARY, Rules
from gradalog.ir.formula import FormulaError, Variable, parse_formula, walk
from gradalog.ir.types import PTR, Integer, Signature

_INDICES = ("Index", "SizeArgument", "End", "FirstIndex", "Input", "Argument")
_NAMINGS = ("also_named", "precisions", "intrinsic")
_WORDS = {
    "Overlap": ("apart", "overlapping"),
    "Part": ("real", "imaginary", "negated_imaginary"),
    "What": ("errno", "flags"),
    "Holds": ("numbers", "pointers"),
    "Effect": ("reads", "writes"),
}
_POINTERS = (
    "library_deallocator", "returns_into", "leaves_end", "inactive_writer", "replaces_pointer",
    "integer_out_argument",
)  # fmt: skip


def table_rows(rules: Rules) -> Iterator[tuple[str, Row]]:
    for relation, rows in rules.user_rows.items():
        if rules.program.declaration(relation).location.file == str(VOCABULARY):
            yield from ((relation, row) for row in rows)


def _cells(rules: Rules, relation: str, row: Row) -> Iterator[tuple[Column, str | int]]:
    return zip(rules.program.declaration(relation).columns, row, strict=True)


def malformed_table_row(rules: Rules, relation: str, row: Row) -> Iterator[str]:
    if relation in _NAMINGS and row[0] not in rules.tables["with_slopes"]:
        yield f"no row gives a derivative of `{row[0]}`; add one, such as a `library_partial`"
    for column, cell in _cells(rules, relation, row):
        if column.name in _INDICES and int(cell) < 0:
            yield "arguments count from 0"
        elif cell not in (words := _WORDS.get(column.name, (cell,))):
            yield f"`{cell}` is unknown; write {' or '.join(map(str, words))}"
        elif column.type == "formula":
            try:
                parse_formula(str(cell))
            except FormulaError as error:
                yield f'in "{cell}": {error}'


def misfit_table_row(rules: Rules, relation: str, row: Row, call: Signature) -> Iterator[str]:
    types = call.parameters
    if relation == "library_allocator" and call.result != PTR:
        yield "the function returns no pointer"
    for column, cell in _cells(rules, relation, row):
        if column.name in ("Index", "SizeArgument", "End"):
            if int(cell) >= len(types):
                yield f"the function takes {len(types)} argument(s), which count from 0"
            elif relation in _POINTERS and types[int(cell)] != PTR:
                yield f"argument {cell} is of type {types[int(cell)]}, and no pointer"
            elif column.name == "SizeArgument" and not isinstance(types[int(cell)], Integer):
                yield f"argument {cell} is of type {types[int(cell)]}, and no integer"
        elif column.type == "formula" and relation == "library_partial":
            used = (n for n in walk(parse_formula(str(cell))) if isinstance(n, Variable))
            if beyond := [n.index for n in used if n.side == "x" and n.index >= len(types)]:
                yield f"there is no argument x{beyond[0]}; they count from 0"
