"""A view of what the rules know about the types of a function's values."""

import re
from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from gradalog.base.errors import InputError
from gradalog.driver.pipeline import Analysis
from gradalog.driver.snapshots.snapshot import read_snapshot
from gradalog.engine import Database, escape_symbol, unescape_symbol
from gradalog.engine.language.errors import suggest
from gradalog.engine.provenance.model import Model
from gradalog.extract.facts.rows import Rows
from gradalog.extract.requests.request import MODES
from gradalog.extract.rule_set import Rules
from gradalog.ir.layout import Layout
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.types import Integer
from gradalog.ir.values import Literal, Value, elements_of
from gradalog.workbench.subject import Paths, command_line, open_analysis
from gradalog.workbench.types.trees import Trees, TypeTree

MAX_DEPTH = 64
_ANSWERS = ("any_float", "all_float", "any_pointer", "adds_as", "known_value")
_BLANK = re.compile(r"zeroinitializer|undef|poison|null|false|0|0\.0+e\+00|0x[HKLMR]?0+")


@dataclass(frozen=True)
class TypeOptions:
    pointer_int_same: bool = False
    """Bytes that are both a pointer and an integer are a pointer, and no conflict."""
    anything_is_float: bool = False
    """Zero and undefined bytes count for `any_float` and `all_float`."""
    depth: int = 8
    """How many pointers deep a tree goes."""

    def __post_init__(self) -> None:
        if not 1 <= self.depth <= MAX_DEPTH:
            raise InputError(f"the depth is {self.depth}; choose one from 1 to {MAX_DEPTH}")


@dataclass(frozen=True)
class ValueTypes:
    """All that is known of one register."""

    name: str
    ir_type: str
    size: int
    tree: TypeTree
    any_float: bool
    all_float: bool
    any_pointer: bool
    adding_type: str | None
    """The float type in which its adjoints add, if its floats are all of one type."""
    known_values: frozenset[int] | None
    """It is always one of these. None if they are many, or not known."""
    _trees: Trees = field(repr=False, compare=False)

    def byte_type(self, offset: int = 0, size: int | None = None) -> str:
        """The one kind of these bytes, by default of all. Known bytes speak for unknown ones."""
        end = self.size if size is None else offset + size
        if not 0 <= offset <= end <= self.size:
            raise InputError(f"`{self.name}` has {self.size} bytes; choose a range within them")
        return self._trees.join({self.tree.at(at) for at in range(offset, end)})

    @property
    def first_pointee(self) -> str | None:
        """The kind of the byte that its first pointer points to. None if it has no pointer."""
        pointees = (each.pointee for each in self.tree.fields if each.pointee)
        return next((pointee.at(0) for pointee in pointees), None)

    def __str__(self) -> str:
        numbers = ", ".join(map(str, sorted(self.known_values or ())))
        return f"{self.name}  {self.tree}" + (f"  in {{{numbers}}}" if numbers else "")

    def to_json(self) -> dict[str, Any]:
        plain = ("first_pointee", "adding_type", "any_float", "all_float", "any_pointer")
        return {
            "name": self.name,
            "ir_type": self.ir_type,
            "tree": self.tree.to_json(),
            "byte_type": self.byte_type(),
            **{question: getattr(self, question) for question in plain},
            "known_values": sorted(self.known_values) if self.known_values else None,
        }


@dataclass(frozen=True)
class Signature:
    """The arguments and the result of a function, or of one call."""

    name: str
    function: str | None
    """The source's function. None for a call through a pointer."""
    arguments: tuple[ValueTypes, ...]
    result: ValueTypes | None

    def __str__(self) -> str:
        lines = [f"  argument {index}  {each}" for index, each in enumerate(self.arguments)]
        lines += [f"  result  {self.result}"] if self.result else []
        origin = "" if self.name == self.function else f" ({self.function or 'indirect'})"
        return "\n".join([self.name + origin, *lines])

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "function": self.function,
            "arguments": [each.to_json() for each in self.arguments],
            "result": self.result.to_json() if self.result else None,
        }


def _blank_parts(value: Value, layout: Layout) -> Iterator[int]:
    if isinstance(value, Literal) and _BLANK.fullmatch(value.text):
        yield from (leaf.offset for leaf in layout.leaves(value.type))
    elif elements := elements_of(value):
        for (offset, _), element in zip(layout.members(value.type), elements, strict=False):
            yield from (offset + inner for inner in _blank_parts(element, layout))


def report_facts(analysis: Analysis, module: Module, options: Sequence[str]) -> Database:
    """The facts that only rules/diagnostics/type_report.dl reads."""
    rows, root = Rows(), module.function(analysis.prepared.root)
    for option in options:
        rows.add("report_option", option)
    functions = map(module.function, analysis.prepared.origins)
    for operand in {v for each in functions for i in each.instructions() for v in i.operands}:
        for offset in _blank_parts(operand, module.layout):
            rows.add("blank_part", str(operand), offset)
    for parameter, argument in zip(root.parameters, analysis.request.arguments, strict=True):
        if isinstance(parameter.type, Integer) and "int" in (argument.source.scalar or ""):
            rows.add("integer_parameter", Names(root).value(parameter.value))
    return rows.database(["report_option", "blank_part", "integer_parameter"])


def _shown(names: Sequence[str]) -> str:
    return " | ".join(map(unescape_symbol, dict.fromkeys(names)))


class TypeResults:
    """Make one with `from_files` or `from_snapshot`. A wrong name raises `InputError`."""

    def __init__(
        self, analysis: Analysis, rules: Rules, options: TypeOptions | None = None
    ) -> None:
        self._analysis, self._rules, self.options = analysis, rules, options or TypeOptions()
        self._places = places = analysis.places()
        chosen = [o for o in ("pointer_int_same", "anything_is_float") if getattr(self.options, o)]
        facts = analysis.facts | report_facts(analysis, places.module, chosen)
        derived = rules.derive(facts, [*Trees.RELATIONS, *_ANSWERS])
        self._trees = Trees(Model(rules.program, facts, derived), self.options.depth)
        self._types = {str(value): str(type_) for value, type_ in facts["value_type"]}
        self._callees = {str(row[0]): "" for row in facts["indirect_call"]}
        self._callees |= {str(call): str(callee) for call, callee in facts["direct_call"]}

    @classmethod
    def from_files(
        cls,
        inputs: Paths,
        function: str,
        *,
        flags: Sequence[str] = (),
        mode: str = "reverse",
        rules: Paths = (),
        engine: str = "clingo",
        options: TypeOptions | None = None,
    ) -> "TypeResults":
        """Of `function` as it is prepared for a derivative in `mode`. `flags` are a compiler's."""
        if mode not in MODES:
            raise InputError(f"there is no mode `{mode}`; choose one of {', '.join(MODES)}")
        asked = Namespace(function=function, mode=mode, wrt=None)
        return cls(*open_analysis(asked, command_line(inputs, flags, rules, engine)), options)

    @classmethod
    def from_snapshot(
        cls,
        folder: str | PathLike[str],
        *,
        rules: Paths = (),
        engine: str = "clingo",
        options: TypeOptions | None = None,
    ) -> "TypeResults":
        """The snapshot needs no derived relations, and is left as it is."""
        line = command_line(folder, (), rules, engine)
        return cls(*read_snapshot(line.sources[0], line.rules, engine), options)

    def with_options(self, options: TypeOptions) -> "TypeResults":
        """Runs the rules again, on the same facts."""
        return TypeResults(self._analysis, self._rules, options)

    @property
    def functions(self) -> dict[str, str]:
        """The clones, the request's own first, each with the function that it was made from."""
        return {unescape_symbol(c): unescape_symbol(o) for c, o in self._places.origins.items()}

    def value(self, name: str) -> ValueTypes:
        """`[FUNCTION:]NAME`, a global such as `@g`, or a constant that is used, such as `i64 0`."""
        return self._value(self._find(name, self._types, "value"))

    def values(self, function: str | None = None) -> list[ValueTypes]:
        """Parameters, instructions and the result. A store stands for the value that it stores."""
        return [self._value([name]) for name in self._members(function, self._types)]

    def signature(self, function: str | None = None) -> Signature:
        clones = self._clones(function)
        name = clones[0] if len(clones) == 1 else self._places.origins[clones[0]]
        arguments = [self._trees.rest("parameter", clone) for clone in clones]
        return self._signature([name], clones[0], arguments, [f"{c}:(result)" for c in clones])

    def call(self, name: str) -> Signature:
        """A call is named like a value. One without a result is `BLOCK#INDEX`."""
        return self._call(self._find(name, self._callees, "call"))

    def calls(self, function: str | None = None) -> list[Signature]:
        return [self._call([name]) for name in self._members(function, self._callees)]

    def dump(self) -> str:
        lines = []
        for clone in self.functions:
            signature = self.signature(clone)
            shown = {each.name for each in (*signature.arguments, signature.result) if each}
            lines.append(f"function {signature}")
            lines += [f"  {each}" for each in self.values(clone) if each.name not in shown]
            lines += [f"  call {call}".replace("\n", "\n  ") for call in self.calls(clone)]
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        functions = [self.signature(clone).to_json() for clone in self.functions]
        for clone, answers in zip(self.functions, functions, strict=True):
            answers["values"] = [each.to_json() for each in self.values(clone)]
            answers["calls"] = [each.to_json() for each in self.calls(clone)]
        return {"functions": functions}

    def _clones(self, function: str | None) -> list[str]:
        places = self._places
        if function is None:
            return [places.root]
        if clones := places.clones(escape_symbol(function)):
            return clones
        if function in self._analysis.prepared.seen_through:
            raise InputError(
                f"`{function}` was inlined into its callers, or is never called; "
                "mark it `noinline`, or ask about it as the function itself"
            )
        origins, asked = [*dict.fromkeys(places.origins.values())], self._analysis.request.function
        known = [*origins, *places.source_names.values(), *places.origins]
        remedy = suggest(function, known, f"there are {', '.join(origins[:10])}")
        raise InputError(f"no function `{function}` is reached from `{asked}`; {remedy}")

    def _members(self, function: str | None, among: Collection[str]) -> list[str]:
        lists = ([*self._places.members[c], f"{c}:(result)"] for c in self._clones(function))
        return [name for names in lists for name in names if name in among]

    def _find(self, name: str, among: Collection[str], noun: str) -> list[str]:
        """What the name means in each clone."""
        places, written = self._places, escape_symbol(name)
        as_result = re.sub(r"\breturn$", "(result)", written)
        for spellings in ([written], places.spellings(written), places.spellings(as_result)):
            if found := [each for each in spellings if each in among]:
                return found
        function, _, local = name.rpartition(":")
        choices = [each.rpartition(":")[2] for each in self._members(function or None, among)]
        if not function:
            choices += [each for each in among if ":" not in each]
            choices += [each for each, full in places.parameters.items() if full in among]
        remedy = suggest(local, choices, "a dump of all types lists those that are left")
        owner = function or self._analysis.request.function
        raise InputError(f"`{owner}` has no {noun} `{local}`; {remedy}")

    def _call(self, calls: list[str]) -> Signature:
        arguments = [self._trees.rest("operand", call) for call in calls]
        return self._signature(calls, self._callees[calls[0]], arguments, calls)

    def _signature(
        self, names: list[str], callee: str, numbered: list[list[Any]], results: list[str]
    ) -> Signature:
        lists = [[value for _, value in sorted(each) if value in self._types] for each in numbered]
        arguments = tuple(self._value(values) for values in zip(*lists, strict=True))
        result = self._value(results) if results[0] in self._types else None
        function = unescape_symbol(self._places.origins.get(callee, callee))
        return Signature(_shown(names), function or None, arguments, result)

    def _value(self, names: Sequence[str]) -> ValueTypes:
        """What holds of a value in whichever of several clones."""
        ir_type, tree = self._types[names[0]], self._trees.of(names)
        answers = {each: [self._trees.rest(each, name) for name in names] for each in _ANSWERS}
        adding, numbers = set[str]().union(*answers["adds_as"]), answers["known_value"]
        disputed = any(each.kind == "conflict" for each in tree.fields)
        return ValueTypes(
            _shown(names),
            unescape_symbol(ir_type),
            self._trees.rest("type_size", ir_type)[0],
            tree,
            any_float=any(answers["any_float"]),
            all_float=all(answers["all_float"]) and not disputed,
            any_pointer=any(answers["any_pointer"]),
            adding_type=adding.pop() if len(adding) == 1 and not disputed else None,
            known_values=frozenset[int]().union(*numbers) if all(numbers) else None,
            _trees=self._trees,
        )
