"""Checks the user's summaries: that their rows make sense, and that they fit their functions."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gradalog.base.errors import InputError
from gradalog.extract.body_prototypes import body_prototype
from gradalog.extract.frontends.name_patterns import is_pattern
from gradalog.extract.frontends.source_names import readable
from gradalog.extract.prepare import Prepared
from gradalog.extract.requests.registrations import row_text
from gradalog.extract.rule_set import Rules
from gradalog.extract.table_rows import malformed_table_row, misfit_table_row, table_rows
from gradalog.ir.code import Instruction
from gradalog.ir.formula import Call, FormulaError, Number, Operation, Variable, parse_formula, walk
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, VOID, Float, Integer, Signature, Type
from gradalog.ir.values import spell, symbol

USES = ("reads", "updates", "overwrites", "scratch")
FLOAT_KINDS, INTEGER_KINDS = ("double", "float"), ("integer", "long", "byte")
EXTENT_FUNCTIONS = {"min": 2, "max": 2, "abs": 1, "letter": 1}

_BODIES = ("tangent_body", "adjoint_body")
_UNDESCRIBED = "argument {} has no `array_argument` row; add one"
_ON_POINTERS = ("array_argument", "array_lines", "derivative_reads", "keeps_argument")
_RELATIONS = (*_ON_POINTERS, "inactive_argument", "calls_back", *_BODIES)

Cells = tuple[Any, ...]
Fault = tuple[str, Cells, str]
"""A relation, a row of it, and what is wrong with that."""


class Array(NamedTuple):
    use: str
    kind: str

    @property
    def has_derivative(self) -> bool:
        return self.kind in FLOAT_KINDS and self.use != "scratch"


def body_parameters(
    signature: Signature, arrays: Mapping[int, Array], callbacks: Collection[int] = ()
) -> list[Type]:
    """Each float, array of floats and callback is followed by a pointer to its derivative."""
    types: list[Type] = []
    for index, type_ in enumerate(signature.parameters):
        is_paired = isinstance(type_, Float) or (
            type_ == PTR and index in arrays and arrays[index].has_derivative
        )
        types += [type_, PTR] if is_paired or index in callbacks else [type_]
    return [*types, signature.result, PTR] if isinstance(signature.result, Float) else types


def extent_variables(text: str) -> set[int]:
    """Those of an extent's formula."""
    nodes = list(walk(parse_formula(text)))
    for node in nodes:
        match node:
            case Number(value) if not value.is_integer() or abs(value) >= 1 << 53:
                raise FormulaError(f"{value} is no whole number of elements")
            case Variable("y", _):
                raise FormulaError("an extent depends on the arguments alone, not on the result")
            case Call(name, operands) if EXTENT_FUNCTIONS.get(name) != len(operands):
                raise FormulaError("an extent may call min(a, b), max(a, b), abs(a) and letter(a)")
            case Operation("/", (_, divisor)) if (
                not isinstance(divisor, Number) or not divisor.value
            ):
                raise FormulaError("an extent may divide only by a number other than 0")
    return {node.index for node in nodes if isinstance(node, Variable)}


def _formulas(relation: str, cells: Cells) -> Sequence[str]:
    return {"array_argument": cells[4:], "array_lines": cells[2:]}.get(relation, ())


def _one_of(word: str, choices: Sequence[str]) -> Iterator[str]:
    if word not in choices:
        yield f"`{word}` is unknown; write {', '.join(choices[:-1])} or {choices[-1]}"


class _Summary:
    """The rows about one function."""

    def __init__(self, function: str, rows: Sequence[tuple[str, Cells]]) -> None:
        self.function, self.rows = function, rows
        self.arrays = {c[1]: Array(c[2], c[3]) for r, c in rows if r == "array_argument"}
        self.callbacks = {cells[1] for relation, cells in rows if relation == "calls_back"}

    def _rivals(self, relation: str, cells: Cells) -> Iterator[str]:
        key = 1 if relation in _BODIES else 2
        same = 3 if relation == "derivative_reads" else len(cells)
        for other, own in self.rows if relation != "keeps_argument" else ():
            if other == relation and own[:key] == cells[:key] and own[:same] < cells[:same]:
                yield f"{row_text(other, *own)[:-1]} is given too; keep one of them"

    def malformed(self, relation: str, cells: Cells) -> Iterator[str]:
        yield from self._rivals(relation, cells)
        if relation not in _BODIES and isinstance(cells[1], int) and cells[1] < 0:
            yield "arguments count from 0"
        for text in _formulas(relation, cells):
            try:
                extent_variables(text)
            except FormulaError as error:
                yield f'in "{text}": {error}'
        match relation, cells:
            case "array_argument", (_, _, use, kind, _):
                yield from _one_of(use, USES)
                yield from _one_of(kind, FLOAT_KINDS + INTEGER_KINDS)
            case "calls_back", (_, index) if index in self.arrays:
                yield f"argument {index} is said to be an array too; keep one of the rows"
            case "derivative_reads", (_, index, when, _):
                yield from _one_of(when, ("before", "after"))
                use = self.arrays[index].use if index in self.arrays else ""
                if use == "scratch" or (use, when) == ("overwrites", "before"):
                    yield f"the call does not read argument {index}; say that it `updates` that"

    def _misfit_formula(self, text: str, types: Sequence[Type]) -> Iterator[str]:
        for index in extent_variables(text):
            array = self.arrays.get(index, Array("", ""))
            if index >= len(types):
                yield f"there is no argument x{index}; they count from 0"
            elif not isinstance(types[index], Integer) and not (
                array.kind in INTEGER_KINDS and array.use in USES[:2]
            ):
                yield f"x{index} must be an integer, or an array of integers that the call reads"

    def misfit(self, relation: str, cells: Cells, call: Signature, module: Module) -> Iterator[str]:
        types = call.parameters
        if relation in _BODIES:
            yield from self._misfit_body(module, spell(cells[1].replace("*", self.function)), call)
        elif not 0 <= cells[1] < len(types):
            yield f"the function takes {len(types)} argument(s), which count from 0"
        elif types[cells[1]] != PTR:
            yield f"argument {cells[1]} is of type {types[cells[1]]}, and no pointer"
        elif relation == "array_lines" and cells[1] not in self.arrays:
            yield _UNDESCRIBED.format(cells[1])
        elif relation == "derivative_reads" and cells[3] >= 0:
            array = self.arrays.get(cells[3], Array("", ""))
            is_float = cells[3] < len(types) and isinstance(types[cells[3]], Float)
            if not is_float and not (array.has_derivative and array.use != "overwrites"):
                yield f"argument {cells[3]} is no input with a derivative; write -1 for always"
        for text in _formulas(relation, cells):
            yield from self._misfit_formula(text, types)

    def _misfit_body(self, module: Module, name: str, call: Signature) -> Iterator[str]:
        wanted = Signature(VOID, tuple(body_parameters(call, self.arrays, self.callbacks)))
        if name not in module.functions:
            yield f"`{symbol(name)}` is not among the inputs"
        elif (found := module.header(name).signature) != wanted:
            written = readable(symbol(name)).partition("(")[0]
            kinds = {index: array.kind for index, array in self.arrays.items()}
            paired = [index for index, array in self.arrays.items() if array.has_derivative]
            paired += self.callbacks
            yield (
                f"`{symbol(name)}` must have the type {wanted}, not {found}: it takes each "
                "argument, with a pointer to the derivative after each callback, float and "
                "array of floats that has an `array_argument` row, and then a float result likewise"
                f"\n  {body_prototype(written, call, kinds, paired)}"
            )


def _summaries(rules: Rules) -> list[_Summary]:
    found: dict[str, list[tuple[str, Cells]]] = {}
    for relation in _RELATIONS:
        for cells in rules.user_rows[relation]:
            found.setdefault(str(cells[0]), []).append((relation, cells))
    return [_Summary(*each) for each in found.items()]


def _worded(rules: Rules, faults: Iterable[Fault]) -> list[str]:
    """A row that stands for several functions is reported once for each fault."""
    found: dict[tuple[str, str], str] = {}
    for relation, cells, fault in faults:
        place = rules.place_of_row(relation, *cells)
        row = row_text(relation, readable(str(cells[0])), *cells[1:])[:-1]
        found.setdefault((place, fault), f"{place}: in {row}: {fault}")
    return list(found.values())


def _may_be_one(name: str, other: str) -> bool:
    """Whether the two can stand for the same function in some program."""
    ends = (re.sub(r"[<(].*", "", readable(each)).split("::")[-1] for each in (name, other))
    return is_pattern(name) or is_pattern(other) or len({e.lower().rstrip("_") for e in ends}) == 1


def _malformed(rules: Rules) -> Iterator[Fault]:
    for each in _summaries(rules):
        yield from ((r, c, fault) for r, c in each.rows for fault in each.malformed(r, c))
    for lines in rules.user_rows["array_lines"]:
        arrays = (row for row in rules.user_rows["array_argument"] if row[1] == lines[1])
        if not any(_may_be_one(str(row[0]), str(lines[0])) for row in arrays):
            yield "array_lines", lines, _UNDESCRIBED.format(lines[1])
    for relation, row in table_rows(rules):
        yield from ((relation, row, fault) for fault in malformed_table_row(rules, relation, row))


def check_summary_rows(rules: Rules) -> None:
    """As far as that needs no program."""
    if rules.files and (faults := _worded(rules, _malformed(rules))):
        raise InputError("\n".join(faults))


def misfits(rules: Rules, module: Module, calls: Iterable[tuple[str, Signature]]) -> list[str]:
    """Of the rows about these symbols, which are called with these types."""
    summaries, tables = {each.function: each for each in _summaries(rules)}, list(table_rows(rules))
    faults: list[Fault] = []
    for callee, call in calls:
        names = callee, rules.stem(callee)
        if found := next(filter(None, map(summaries.get, names)), None):
            own = _Summary(callee, found.rows)
            faults += ((r, c, f) for r, c in own.rows for f in own.misfit(r, c, call, module))
        for r, c in (each for each in tables if each[1][0] in names):
            faults += ((r, c, fault) for fault in misfit_table_row(rules, r, c, call))
    return _worded(rules, faults)


def _passed(call: Instruction) -> Signature:
    return Signature(call.type, tuple(value.type for value in call.operands))


def check_summaries(prepared: Prepared, rules: Rules) -> None:
    """Against each call that the request makes."""
    check_summary_rows(rules)
    if not rules.files or not (_summaries(rules) or any(table_rows(rules))):
        return
    module = Module(prepared.text)
    code = (each for name in prepared.origins for each in module.function(name).instructions())
    calls = dict.fromkeys((symbol(c.callee_name), _passed(c)) for c in code if c.callee_name)
    if faults := misfits(rules, module, calls):
        raise InputError("\n".join(faults))
