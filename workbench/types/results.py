"""A view of what the rules know about the types of a function's values."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from gradalog.base.cache import cache_directory
from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.driver.pipeline import Analysis
from gradalog.driver.snapshots.snapshot import read_snapshot
from gradalog.driver.stages import open_request
from gradalog.extract.requests.request import MODES
from gradalog.extract.rule_set import Rules
from gradalog.ir.grammars import keep_tables_in
from gradalog.ir.module import Module
from gradalog.workbench.types.facts import report_facts
from gradalog.workbench.types.names import RESULT, Directory
from gradalog.workbench.types.trees import DEFAULT_DEPTH, MAX_DEPTH, Trees, TypeTree, indexed

_Path = str | PathLike[str]
_ANSWERS = ("any_float", "all_float", "any_pointer", "adds_as", "known_value")


@dataclass(frozen=True)
class TypeOptions:
    pointer_int_same: bool = False
    """Bytes that are both a pointer and an integer are a pointer, and no conflict."""
    anything_is_float: bool = False
    """Zero and undefined bytes count for `any_float` and `all_float`."""
    depth: int = DEFAULT_DEPTH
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
        return {
            "name": self.name,
            "ir_type": self.ir_type,
            "tree": self.tree.to_json(),
            "byte_type": self.byte_type(),
            "first_pointee": self.first_pointee,
            "adding_type": self.adding_type,
            "any_float": self.any_float,
            "all_float": self.all_float,
            "any_pointer": self.any_pointer,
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


class TypeResults:
    """Make one with `from_files` or `from_snapshot`. A wrong name raises `InputError`."""

    def __init__(
        self, analysis: Analysis, rules: Rules, options: TypeOptions | None = None
    ) -> None:
        self._analysis, self._rules, self.options = analysis, rules, options or TypeOptions()
        module, facts = Module(analysis.prepared.text), analysis.facts
        chosen = [o for o in ("pointer_int_same", "anything_is_float") if getattr(self.options, o)]
        derived = rules.derive(
            facts | report_facts(analysis, module, chosen), [*Trees.RELATIONS, *_ANSWERS]
        )
        self._trees = Trees(derived, self.options.depth)
        self._answers = {relation: indexed(derived[relation]) for relation in _ANSWERS}
        self._types, self._sizes = indexed(facts["value_type"]), indexed(facts["type_size"])
        self._parameters, self._operands = indexed(facts["parameter"]), indexed(facts["operand"])
        self._directory = Directory(analysis, module, self._types)

    @classmethod
    def from_files(
        cls,
        inputs: _Path | Iterable[_Path],
        function: str,
        *,
        flags: Sequence[str] = (),
        mode: str = "reverse",
        rules: Iterable[_Path] = (),
        engine: str = "clingo",
        options: TypeOptions | None = None,
    ) -> TypeResults:
        """Of `function` as it is prepared for a derivative in `mode`. `flags` are a compiler's."""
        if mode not in MODES:
            raise InputError(f"there is no mode `{mode}`; choose one of {', '.join(MODES)}")
        keep_tables_in(cache_directory() / "grammars")
        line = CommandLine.parse(flags)
        line.sources += map(Path, [inputs] if isinstance(inputs, str | PathLike) else inputs)
        line.rules, line.engine = [*line.rules, *map(Path, rules)], engine
        asked = Namespace(function=function, mode=mode, wrt=None)
        program, request, place = open_request(asked, line)
        return cls(program.analyse(request, place), program.rules, options)

    @classmethod
    def from_snapshot(
        cls,
        folder: _Path,
        *,
        rules: Iterable[_Path] = (),
        engine: str = "clingo",
        options: TypeOptions | None = None,
    ) -> TypeResults:
        """The snapshot needs no derived relations, and is left as it is."""
        keep_tables_in(cache_directory() / "grammars")
        return cls(*read_snapshot(Path(folder), [*map(Path, rules)], engine), options)

    def with_options(self, options: TypeOptions) -> TypeResults:
        """Runs the rules again, on the same facts."""
        return TypeResults(self._analysis, self._rules, options)

    @property
    def functions(self) -> dict[str, str]:
        """The clones, the request's own first, each with the function that it was made from."""
        return dict(self._directory.origins)

    def value(self, name: str) -> ValueTypes:
        """`[FUNCTION:]NAME`, a global such as `@g`, or a constant that is used, such as `i64 0`."""
        return self._value(self._directory.find(name, self._types, "value"))

    def values(self, function: str | None = None) -> list[ValueTypes]:
        """Parameters, instructions and the result. A store stands for the value that it stores."""
        clones = self._directory.clones(function)
        names = (name for clone in clones for name in self._directory.members[clone])
        return [self._value([name]) for name in names if name in self._types]

    def signature(self, function: str | None = None) -> Signature:
        clones = self._directory.clones(function)
        origin = self._directory.origins[clones[0]]
        name = clones[0] if len(clones) == 1 else origin
        arguments = [self._parameters.get(clone, []) for clone in clones]
        return self._signature(name, origin, arguments, [f"{each}:{RESULT}" for each in clones])

    def call(self, name: str) -> Signature:
        """A call is named like a value. One without a result is `BLOCK#INDEX`."""
        return self._call(self._directory.find(name, self._callees, "call"))

    def calls(self, function: str | None = None) -> list[Signature]:
        clones = self._directory.clones(function)
        names = (name for clone in clones for name in self._directory.members[clone])
        return [self._call([name]) for name in names if name in self._callees]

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
        return {
            "functions": [
                self.signature(clone).to_json()
                | {
                    "values": [each.to_json() for each in self.values(clone)],
                    "calls": [each.to_json() for each in self.calls(clone)],
                }
                for clone in self.functions
            ]
        }

    @cached_property
    def _callees(self) -> dict[str, str | None]:
        facts, origins = self._analysis.facts, self._directory.origins
        direct = indexed(facts["direct_call"]).items()
        named = {call: origins.get(callee, callee) for call, (callee,) in direct}
        return {**dict.fromkeys(indexed(facts["indirect_call"])), **named}

    def _call(self, calls: list[str]) -> Signature:
        arguments = [self._operands.get(call, []) for call in calls]
        return self._signature(self._shown(calls), self._callees[calls[0]], arguments, calls)

    def _signature(
        self,
        name: str,
        function: str | None,
        numbered: list[list[tuple[int, str]]],
        results: list[str],
    ) -> Signature:
        lists = [[value for _, value in sorted(each) if value in self._types] for each in numbered]
        arguments = tuple(self._value(values) for values in zip(*lists, strict=True))
        result = self._value(results) if results[0] in self._types else None
        return Signature(name, function, arguments, result)

    def _shown(self, names: Sequence[str]) -> str:
        return " | ".join(dict.fromkeys(names))

    def _value(self, names: Sequence[str]) -> ValueTypes:
        """What holds of a value in whichever of several clones."""
        answers, (ir_type,) = self._answers, self._types[names[0]]
        tree = self._trees.of(names)
        floats = [name for name in names if name in answers["any_float"]]
        adding = {kind for name in names for kind in answers["adds_as"].get(name, ())}
        disputed = any(each.kind == "conflict" for each in tree.fields)
        numbers = [answers["known_value"].get(name, ()) for name in names]
        return ValueTypes(
            self._shown(names),
            ir_type,
            self._sizes[ir_type][0],
            tree,
            any_float=bool(floats),
            all_float=all(name in answers["all_float"] for name in names) and not disputed,
            any_pointer=any(name in answers["any_pointer"] for name in names),
            adding_type=adding.pop() if len(adding) == 1 and not disputed else None,
            known_values=frozenset(n for each in numbers for n in each) if all(numbers) else None,
            _trees=self._trees,
        )
