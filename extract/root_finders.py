"""Reads what the rules say of a root finder, and checks that it fits the two functions."""

import math
import re
from dataclasses import dataclass
from typing import Any

from gradalog.base.errors import InputError
from gradalog.extract.declared import source_parameters
from gradalog.extract.frontends.source_names import Names, readable
from gradalog.extract.rule_set import Rules
from gradalog.extract.summaries import extent_variables
from gradalog.ir.code import Function
from gradalog.ir.formula import FormulaError
from gradalog.ir.module import Module
from gradalog.ir.types import DOUBLE, I32, PTR, Float, Integer, Type
from gradalog.ir.values import spell, symbol

ROOT, LENGTH, OUTPUT = "y", "n", "r"
"""Among a residual's arguments. The others are the indices of the solver's."""

RETURNED = -1
"""In place of an argument's index: the solver returns the address of its root."""

ROOT_RELATIONS = ("root_finder", "root_array", "residual_arguments", "root_tolerance")

_RELATIONS = (*ROOT_RELATIONS, "argument_type", "result_type")
_USUAL_TOLERANCE = "1e-3"
_MOST_OF_SMALL = 48
_ELEMENTS = ("double", "float")
_CALL = re.compile(r"(?!(?:min|max|abs|letter)\b)([^\s(]+) *\(((?:x\d+|[, ])*)\)")


@dataclass(frozen=True)
class Counter:
    """A function of the program that gives the number of unknowns, from some of the arguments."""

    function: str
    arguments: tuple[int, ...]


@dataclass(frozen=True)
class RootFinder:
    solver: str
    residual: str
    arguments: tuple[int | str, ...]
    """The residual's."""
    element: Float
    array: int | None
    """The argument that gets the root, or `RETURNED`. None where a number is returned."""
    length: str | Counter
    counts: dict[int, Type]
    """The integers behind the pointers that the length's formula names."""
    tolerance: float
    place: str
    """Of its rule."""

    @property
    def small_count(self) -> int:
        """The number of unknowns if that is small and known when compiling, or else 0."""
        written = self.length.strip() if isinstance(self.length, str) else ""
        return int(written) if written.isdecimal() and int(written) <= _MOST_OF_SMALL else 0


class _Reader:
    def __init__(self, module: Module, rules: Rules, solver: str) -> None:
        self.module, self.rules, self.name = module, rules, solver
        self.rows: dict[str, list[tuple[Any, ...]]] = {
            relation: [row[1:] for row in rules.user_rows[relation] if row[0] == solver]
            for relation in _RELATIONS
        }
        self.solver = module.header(spell(solver))
        self.residual = self._residual()
        self.array, self.length = self._row("root_array") or (None, "1")

    def _fault(self, relation: str, text: str) -> InputError:
        place = self.rules.place_of_row(
            relation if self.rows[relation] else "root_finder", self.name
        )
        return InputError(f"{place}: the root finder `{readable(self.name)}`: {text}")

    def _row(self, relation: str) -> tuple[Any, ...] | None:
        if len(self.rows[relation]) > 1:
            raise self._fault(relation, f"it has several `{relation}` rows; keep one of them")
        return next(iter(self.rows[relation]), None)

    def _residual(self) -> Function:
        (name,) = self._row("root_finder") or ("",)
        if spell(name) not in self.module.functions:
            raise self._fault(
                "root_finder",
                f"its residual `{name}` is not among the inputs; add the file that defines it, "
                "and see that it is used or is not `static`",
            )
        residual = self.module.header(spell(name))
        if self.solver.variadic or residual.variadic:
            raise self._fault("root_finder", "it or its residual is variadic; wrap that function")
        if self.solver.name in with_residuals(self.module, self.rules, residual.name):
            raise self._fault("root_finder", f"its residual `{readable(name)}` calls it again")
        return residual

    def _check_root(self) -> None:
        types = self.solver.signature.parameters
        if self.array is None and str(self.solver.result) not in _ELEMENTS:
            raise self._fault(
                "root_finder",
                "it returns no `double` or `float`; add a `root_array` row for the argument in "
                "which it leaves the root",
            )
        if self.array == RETURNED and self.solver.result != PTR:
            raise self._fault(
                "root_array", "it returns no pointer; name the argument with its root"
            )
        if self.array not in (None, RETURNED) and not (
            0 <= self.array < len(types) and types[self.array] == PTR
        ):
            raise self._fault(
                "root_array", f"it has no pointer as argument {self.array}; they count from 0"
            )

    def _index(self, word: str, relation: str) -> int:
        count = len(self.solver.parameters)
        if not re.fullmatch(r"x\d{1,3}", word) or int(word[1:]) >= count:
            known = f"x0 to x{count - 1}" if count else "none"
            raise self._fault(relation, f"`{word}` is not one of its arguments, which are {known}")
        return int(word[1:])

    def _usual_arguments(self) -> list[int | str]:
        count = len(self.residual.parameters)
        outputs = [] if isinstance(self.residual.result, Float) else [OUTPUT]
        if self.array in (None, RETURNED):
            return [ROOT, *range(count - 1 - len(outputs)), *outputs]
        return [*(ROOT if i == self.array else i for i in range(count - len(outputs))), *outputs]

    def _arguments(self) -> tuple[int | str, ...]:
        relation, arguments = "residual_arguments", self._usual_arguments()
        if row := self._row(relation):
            words = [word.strip() for word in row[0].split(",")]
            arguments = [
                w if w in (ROOT, LENGTH, OUTPUT) else self._index(w, relation) for w in words
            ]
        if fault := self._misfit(arguments):
            written = ", ".join(f"x{each}" if isinstance(each, int) else each for each in arguments)
            remedy = "correct the row" if row else f"say what it takes in a `{relation}` row"
            name = readable(symbol(self.residual.name))
            raise self._fault(
                relation, f"`{name}` cannot be called with ({written}): {fault}; {remedy}"
            )
        return tuple(arguments)

    def _misfit(self, arguments: list[int | str]) -> str:
        taken, given = self.residual.signature.parameters, self.solver.signature.parameters
        if len(arguments) != len(taken):
            return f"it takes {len(taken)} argument(s)"
        if arguments.count(ROOT) != 1 or arguments.count(OUTPUT) > 1:
            return "it must get the root y once, and its output r at most once"
        is_single = self.length.strip() == "1"
        if OUTPUT not in arguments and not (is_single and str(self.residual.result) in _ELEMENTS):
            return "it must get its output r, or return a float for a single unknown"
        for index, (argument, type_) in enumerate(zip(arguments, taken, strict=True)):
            said = f"its argument {index} is of type {type_}"
            if isinstance(argument, int):
                if argument >= len(given):
                    return f"the solver takes only {len(given)} argument(s)"
                if given[argument] != type_:
                    return f"{said}, and x{argument} of {given[argument]}"
            elif argument == LENGTH:
                if not isinstance(type_, Integer):
                    return f"{said}, and n is an integer"
            elif type_ != PTR and not (argument == ROOT and is_single and str(type_) in _ELEMENTS):
                return f"{said}, and {argument} is an array"
        return ""

    def _element(self, arguments: tuple[int | str, ...]) -> Float:
        """All that is declared of the root and of the residual's output must agree."""
        kinds = {str(self.solver.result)} if self.array is None else set()
        kinds |= {kind for index, kind in self.rows["argument_type"] if index == self.array}
        kinds |= {kind for (kind,) in self.rows["result_type"] if self.array == RETURNED}
        kinds |= set() if OUTPUT in arguments else {str(self.residual.result)}
        places = [(self.residual, i) for i, each in enumerate(arguments) if each in (ROOT, OUTPUT)]
        for function, index in places + [(self.solver, self.array)] * (
            self.array not in (None, RETURNED)
        ):
            sources, layouts = source_parameters(self.module, function.name)
            if (type_ := function.parameters[index].type) != PTR:
                kinds.add(str(type_))
            elif layout := sources[index].layout:
                kinds |= {kind for _, _, kind, _ in layouts[layout].fields}
        if not kinds:
            raise self._fault(
                "root_array",
                "nothing shows its root's type; add an `argument_type` or `result_type` row",
            )
        if len(kinds) > 1 or not kinds <= set(_ELEMENTS):
            raise self._fault(
                "root_array",
                "its root and its residual's output must be plain arrays, both of `double` or both "
                f"of `float`, but they hold {' and '.join(sorted(kinds))}; name two functions that "
                "take the elements' address and call these",
            )
        return DOUBLE if kinds == {"double"} else Float("float")

    def _counter(self, written: str, words: str) -> Counter:
        indices = tuple(self._index(word, "root_array") for word in re.findall(r"x\d+", words))
        names, given = Names(self.module), tuple(self.solver.parameters[i].type for i in indices)
        for each in names.meanings(written):
            header = self.module.header(spell(names.target(each)))
            if isinstance(header.result, Integer) and header.signature.parameters == given:
                return Counter(header.name, indices)
        raise self._fault(
            "root_array",
            f"no function `{written}` among the inputs takes ({words}) and returns an integer",
        )

    def _count_type(self, index: int, arguments: tuple[int | str, ...]) -> Type:
        """Of an integer that is passed by reference. Fortran's default is taken if none shows."""
        places = [(self.solver, index)] + [
            (self.residual, i) for i, a in enumerate(arguments) if a == index
        ]
        sources = [source_parameters(self.module, f.name)[0][i] for f, i in places]
        declared = next((source for source in sources if source.scalar or source.layout), None)
        bits = re.fullmatch(r"u?int(\d+)_t", declared.scalar or "") if declared else None
        if self.solver.parameters[index].type != PTR or (declared and not bits):
            raise self._fault("root_array", f"x{index} must be an integer, or point to one")
        return Integer(int(bits[1])) if bits else I32

    def _length(self, arguments: tuple[int | str, ...]) -> tuple[str | Counter, dict[int, Type]]:
        if call := _CALL.fullmatch(self.length.strip()):
            return self._counter(call[1], call[2]), {}
        try:
            named = [self._index(f"x{i}", "root_array") for i in extent_variables(self.length)]
        except FormulaError as error:
            raise self._fault("root_array", f'in "{self.length}": {error}') from None
        others = (i for i in named if not isinstance(self.solver.parameters[i].type, Integer))
        return self.length, {index: self._count_type(index, arguments) for index in others}

    def _tolerance(self) -> float:
        (text,) = self._row("root_tolerance") or (_USUAL_TOLERANCE,)
        is_number = re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text)
        if not is_number or not 0 < float(text) < math.inf:
            raise self._fault(
                "root_tolerance", f'"{text}" is no positive number; write "1e-2", say'
            )
        return float(text)

    def read(self) -> RootFinder:
        self._check_root()
        arguments = self._arguments()
        return RootFinder(
            self.solver.name,
            self.residual.name,
            arguments,
            self._element(arguments),
            self.array,
            *self._length(arguments),
            self._tolerance(),
            self.rules.place_of_row("root_finder", self.name),
        )


def read_root_finder(module: Module, rules: Rules, solver: str) -> RootFinder:
    return _Reader(module, rules, symbol(solver)).read()


def check_root_finders(module: Module, rules: Rules) -> None:
    """The rows of all that are among the module's functions."""
    for relation in ROOT_RELATIONS:
        for solver in (str(row[0]) for row in rules.user_rows[relation]):
            if spell(solver) not in module.functions:
                continue
            if solver not in rules.tables["root_finder"]:
                place = rules.place_of_row(relation, solver)
                raise InputError(f"{place}: `{readable(solver)}` has no `root_finder` row; add one")
            read_root_finder(module, rules, spell(solver))


def with_residuals(module: Module, rules: Rules, function: str) -> set[str]:
    """All that a function reaches, where a root finder also reaches its residual."""
    pairs = [(spell(solver), spell(row[0])) for solver, row in rules.tables["root_finder"].items()]
    reached = set(module.reachable([function]))
    while more := [r for s, r in pairs if s in reached and r not in reached and r in module]:
        reached.update(module.reachable(more))
    return reached
