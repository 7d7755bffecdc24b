"""Checks the user's summaries: that their rows make sense, and that they fit their functions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gradalog.base.errors import InputError
from gradalog.engine import unescape_symbol
from gradalog.extract.prepare import Prepared
from gradalog.extract.requests.registrations import row_text
from gradalog.extract.rule_set import Rules
from gradalog.ir.code import Instruction
from gradalog.ir.formula import Call, FormulaError, Number, Operation, Variable, parse_formula, walk
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, VOID, Float, Integer, Signature, Type
from gradalog.ir.values import spell, symbol

USES = ("reads", "updates", "overwrites", "scratch")
FLOAT_KINDS, INTEGER_KINDS = ("double", "float"), ("integer", "long", "byte")
EXTENT_FUNCTIONS = {"min": 2, "max": 2, "abs": 1, "letter": 1}

_BODIES = ("tangent_body", "adjoint_body")
_ON_POINTERS = ("array_argument", "array_lines", "derivative_reads", "keeps_argument")
_RELATIONS = (*_ON_POINTERS, "inactive_argument", *_BODIES)

Cells = tuple[Any, ...]


class Array(NamedTuple):
    use: str
    kind: str

    @property
    def has_derivative(self) -> bool:
        return self.kind in FLOAT_KINDS and self.use != "scratch"


def body_parameters(signature: Signature, arrays: Mapping[int, Array]) -> list[Type]:
    """Each float, and each array of floats, is followed by a pointer to its derivative."""
    types: list[Type] = []
    for index, type_ in enumerate(signature.parameters):
        is_paired = isinstance(type_, Float) or (index in arrays and arrays[index].has_derivative)
        types += [type_, PTR] if is_paired else [type_]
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

    def _rivals(self, relation: str, cells: Cells) -> Iterator[str]:
        key = 1 if relation in _BODIES else 2
        same = 3 if relation == "derivative_reads" else len(cells)
        for other, own in self.rows if relation != "keeps_argument" else ():
            if other == relation and own[:key] == cells[:key] and own[:same] < cells[:same]:
                yield f"{row_text(other, *own)[:-1]} is given too; keep one of them"

    def malformed(self, relation: str, cells: Cells) -> Iterator[str]:
        yield from self._rivals(relation, cells)
        for text in _formulas(relation, cells):
            try:
                extent_variables(text)
            except FormulaError as error:
                yield f'in "{text}": {error}'
        match relation, cells:
            case "array_argument", (_, _, use, kind, _):
                yield from _one_of(use, USES)
                yield from _one_of(kind, FLOAT_KINDS + INTEGER_KINDS)
            case "array_lines", (_, index, *_) if index not in self.arrays:
                yield f"argument {index} has no `array_argument` row; add one"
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
            yield from self._misfit_body(module, spell(cells[1].replace("*", cells[0])), call)
        elif not 0 <= cells[1] < len(types):
            yield f"the function takes {len(types)} argument(s), which count from 0"
        elif types[cells[1]] != PTR:
            yield f"argument {cells[1]} is of type {types[cells[1]]}, and no pointer"
        elif relation == "derivative_reads" and cells[3] >= 0:
            array = self.arrays.get(cells[3], Array("", ""))
            is_float = cells[3] < len(types) and isinstance(types[cells[3]], Float)
            if not is_float and not (array.has_derivative and array.use != "overwrites"):
                yield f"argument {cells[3]} is no input with a derivative; write -1 for always"
        for text in _formulas(relation, cells):
            yield from self._misfit_formula(text, types)

    def _misfit_body(self, module: Module, name: str, call: Signature) -> Iterator[str]:
        wanted = Signature(VOID, tuple(body_parameters(call, self.arrays)))
        if name not in module.functions:
            yield f"`{symbol(name)}` is not among the inputs"
        elif (found := module.header(name).signature) != wanted:
            yield (
                f"`{symbol(name)}` must have the type {wanted}, not {found}: it takes each "
                "argument, with a pointer to the derivative after each float and each array of "
                "floats that has an `array_argument` row, and then a float result in the same way"
            )


def _summaries(rules: Rules) -> list[_Summary]:
    found: dict[str, list[tuple[str, Cells]]] = {}
    for relation, rows in rules.own_rows(_RELATIONS).items():
        for row in rows:
            cells = tuple(unescape_symbol(c) if isinstance(c, str) else c for c in row)
            found.setdefault(str(cells[0]), []).append((relation, cells))
    return [_Summary(*each) for each in found.items()]


def _refuse(rules: Rules, faults: Sequence[tuple[str, Cells, str]]) -> None:
    lines = (
        f"{rules.place_of_row(relation, *cells)}: in {row_text(relation, *cells)[:-1]}: {fault}"
        for relation, cells, fault in faults
    )
    if faults:
        raise InputError("\n".join(dict.fromkeys(lines)))


def check_summary_rows(rules: Rules) -> None:
    """As far as that needs no program."""
    rows = ((each, *row) for each in _summaries(rules) for row in each.rows)
    _refuse(rules, [(r, c, fault) for each, r, c in rows for fault in each.malformed(r, c)])


def _passed(call: Instruction) -> Signature:
    return Signature(call.type, tuple(value.type for value in call.operands))


def check_summaries(prepared: Prepared, rules: Rules) -> None:
    """Against each call that the request makes."""
    check_summary_rows(rules)
    if not (summaries := {spell(each.function): each for each in _summaries(rules)}):
        return
    module = Module(prepared.text)
    code = (each for name in prepared.origins for each in module.function(name).instructions())
    calls = dict.fromkeys((each.callee_name, _passed(each)) for each in code if each.callee)
    faults = [
        (relation, cells, fault)
        for callee, signature in calls
        if (summary := summaries.get(callee or ""))
        for relation, cells in summary.rows
        for fault in summary.misfit(relation, cells, signature, module)
    ]
    _refuse(rules, faults)
