"""What the symbols in relations stand for in the user's source, and back."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.engine import Database, Location, escape_symbol
from gradalog.extract.prepare import Prepared
from gradalog.extract.requests.request import Request
from gradalog.extract.rule_set import RULES_FOLDER
from gradalog.ir.code import CASTS, Instruction
from gradalog.ir.metadata import PLACE, Place
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.values import Global, Local, Value, symbol

FILE_AND_LINE = re.compile(r"(.+):([0-9]{1,9})")
_CONSTRUCT = re.compile(r"(.*)\((loop|body|branch|arm)\)")
_OPERATORS = {"fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/", "add": "+", "mul": "*"}


def printable(text: str) -> str:
    """Text from a user's files must not command the terminal."""
    return "".join(each if each.isprintable() else "\ufffd" for each in text.expandtabs(4))


def rule_file(file: str) -> str:
    """Ours go by their place in the package, wherever that is installed."""
    is_ours = Path(file).is_relative_to(RULES_FOLDER)
    return f"rules/{Path(file).relative_to(RULES_FOLDER)}" if is_ours else file


def rule_place(location: Location) -> str:
    return f"{rule_file(location.file)}:{location.line}"


@dataclass(frozen=True)
class Spot:
    """What a value or a block is, in the source's words as far as the IR has kept them."""

    kind: str
    name: str = ""
    place: Place | None = None
    has_plain_index: bool = False
    """It accesses an array at one variable, as `x[i]` does and `x[i + 1]` does not."""

    @property
    def label(self) -> str:
        return f"{self.kind} {self.name}".rstrip()


class _Labels:
    def __init__(self, instructions: Iterator[Instruction], parameters: Mapping[str, str]) -> None:
        self._made = {each.name: each for each in instructions if each.name}
        self._parameters = parameters

    def _variable(self, value: Value) -> str:
        """The front end names a value after its variable, and passes add suffixes after a dot."""
        if isinstance(value, Global):
            return symbol(value.name)
        if not isinstance(value, Local):
            return ""
        if value.name in self._parameters:
            return self._parameters[value.name]
        made = self._made.get(value.name)
        if made and (made.opcode == "getelementptr" or made.opcode in CASTS):
            return self._variable(made.operands[0])
        stem = symbol(value.name).partition(".")[0]
        is_variable = made is None or made.opcode in ("phi", "alloca")
        return stem if is_variable and stem else f"%{value.name}"

    def _is_variable(self, value: Value) -> bool:
        if not isinstance(value, Local):
            return False
        made = self._made.get(value.name)
        if made and made.opcode in CASTS:
            return self._is_variable(made.operands[0])
        return made is None or made.opcode == "phi"

    def _access(self, kind: str, address: Value) -> Spot:
        made = self._made.get(address.name) if isinstance(address, Local) else None
        parts = made.operands if made and made.opcode == "getelementptr" else ()
        is_plain = len(parts) == 2 and all(map(self._is_variable, parts))
        return Spot(kind, f"{self._variable(address)}[]", has_plain_index=is_plain)

    def of(self, instruction: Instruction) -> Spot:
        match opcode := instruction.opcode:
            case "load":
                return self._access("load of", instruction.operands[0])
            case "store":
                return self._access("store to", instruction.operands[1])
            case "getelementptr":
                return self._access("address in", instruction.value)
            case "phi" | "alloca":
                return Spot("variable", self._variable(instruction.value))
            case "call" | "invoke":
                name = symbol(instruction.callee_name or "")
                name = name.split(".")[1] if name.startswith("llvm.") else name
                return Spot("call of", name or "a pointer")
        return (
            Spot("result of", _OPERATORS.get(opcode, opcode)) if instruction.name else Spot(opcode)
        )


class Places:
    def __init__(
        self, prepared: Prepared, request: Request, inputs: str, facts: Database, folder: Path
    ) -> None:
        """The sources are looked for as if `folder` were where `inputs` had been compiled."""
        self._folder, self._texts = folder, dict[str, list[str]]()
        self._root = f"{escape_symbol(symbol(prepared.root))}:"
        self.values: dict[str, Spot] = {}
        """Parameters and instructions, in their order."""
        self.parameters: dict[str, str] = {}
        """Those of the request, by their names in the source."""
        self.blocks: dict[str, Spot] = {}
        self._ends: dict[str, Spot] = {}
        self.origins: dict[str, str] = {}
        self._aliases: dict[str, str] = {}
        """For a clone with a mangled name: its function's name in the source, and a number."""
        module = Module(prepared.text)
        for clone, origin in prepared.origins.items():
            self.origins[escape_symbol(symbol(clone))] = escape_symbol(symbol(origin))
            self._add(module, clone, request if clone == prepared.root else None)
        try:
            for header, _, latch in facts["loop"]:
                # The back edge has the line of the `for`.
                self.blocks[str(header)] = Spot("loop", place=self._ends[str(latch)].place)
            self._place_phis(facts)
        except KeyError as error:
            raise InputError(
                f"the facts name {error}, which module.ll lacks; write the snapshot again"
            ) from None
        self._inputs = {os.path.dirname(each) for each in inputs.split(", ")}

    def _add(self, module: Module, clone: str, request: Request | None) -> None:
        function = module.function(clone)
        names, sources = Names(function), {}
        for index, parameter in enumerate(function.parameters):
            own = escape_symbol(names.value(parameter.value))
            sources[parameter.name] = parameter.name
            if request:
                sources[parameter.name] = request.arguments[index].source.name
                self.parameters[sources[parameter.name]] = own
            self.values[own] = Spot("parameter", sources[parameter.name])
        first = next(filter(None, (each.attached(PLACE) for each in function.instructions())), None)
        if (start := module.metadata.place(first)) and names.function.startswith(
            ("_Z", "_R", "_Q")
        ):
            written = escape_symbol([start, *start.callers][-1].function.partition("<")[0])
            self._aliases[escape_symbol(names.function)] = f"{written}#{len(self._aliases) + 1}"
        labels = _Labels(function.instructions(), sources)
        for block in function.blocks:
            for name, instruction in names.instructions(block):
                place = module.metadata.place(instruction.attached(PLACE))
                self.values[escape_symbol(name)] = replace(labels.of(instruction), place=place)
            own = escape_symbol(names.block(block.name))
            self.blocks[own] = self._ends[own] = Spot("block", place=place)

    def _place_phis(self, facts: Database) -> None:
        """A phi has no line of its own. It gets its loop's, or else that of one of its inputs."""
        inputs: dict[object, list[str]] = {}
        for phi, _, value in facts["phi_input"]:
            inputs.setdefault(phi, []).append(str(value))
        for name, block, _ in sorted(facts["located"], key=lambda row: row[2]):
            spot, around = self.values[str(name)], self.blocks[str(block)]
            if name in inputs:
                sources = [self.values[each] for each in inputs[name] if each in self.values]
                places = (each.place for each in ([around] if around.label == "loop" else sources))
                self.values[str(name)] = replace(spot, place=next(filter(None, places), spot.place))

    def spot(self, name: object) -> Spot | None:
        if not isinstance(name, str):
            return None
        if found := self.values.get(name) or self.blocks.get(name):
            return found
        construct = _CONSTRUCT.fullmatch(name)
        if construct and construct[1] in self.blocks:
            shape = construct[2]
            block = (self._ends if shape == "branch" else self.blocks)[construct[1]]
            return Spot(shape.replace("body", "loop body"), place=block.place)
        return None

    def place(self, name: object) -> Place | None:
        """In the user's own files: code inlined from a system header stands at its call."""
        if not (spot := self.spot(name)) or not spot.place:
            return None
        chain = [spot.place, *spot.place.callers]
        return next((each for each in chain if self._is_own(each.file)), chain[-1])

    def _is_own(self, file: str) -> bool:
        inside = (Path(file).is_relative_to(each) for each in self._inputs if each)
        return not os.path.isabs(file) or any(inside)

    @cached_property
    def _files(self) -> set[str]:
        places = (spot.place for spot in self.values.values() if spot.place)
        return {each.file for place in places for each in (place, *place.callers)}

    @cached_property
    def own_files(self) -> list[str]:
        return sorted(filter(self._is_own, self._files))

    def brief(self, place: Place | None) -> str:
        """`file:line`, without the folder unless two files have one name."""
        if place is None:
            return ""
        name = os.path.basename(place.file)
        is_clear = sum(os.path.basename(file) == name for file in self._files) == 1
        return printable(f"{name if is_clear else place.file}:{place.line}")

    def short(self, name: str) -> str:
        """The request's own function goes without saying, and no other by a mangled name."""
        function, colon, rest = name.removeprefix(self._root).partition(":")
        return self._aliases.get(function, function) + colon + rest

    def spellings(self, name: str) -> list[str]:
        """The full names that a user may mean by `%x`, `x` or `function:%x`."""
        if name in self.parameters:
            return [self.parameters[name]]
        found = [self._root + name, f"{self._root}%{name}"]
        for clone, origin in self.origins.items():
            if name.startswith(f"{origin}:"):
                found.append(clone + name.removeprefix(origin))
        for clone, alias in self._aliases.items():
            if name.partition(":")[0] == alias:
                found.append(clone + name.removeprefix(alias))
        return found

    def at(self, text: str, among: Mapping[str, Spot]) -> list[str]:
        """What stands at `file:line`, and then what was inlined from calls there."""
        match = FILE_AND_LINE.fullmatch(text)
        assert match
        wanted, line = Path(match[1]), int(match[2])
        files = {
            file
            for file in self._files
            if Path(file).parts[-len(wanted.parts) :] == wanted.parts
            or os.path.abspath(self._folder / file) == os.path.abspath(wanted)
        }
        if not files:
            known = ", ".join(self.own_files or sorted(self._files))
            remedy = f"it comes from {known}" if known else "compile its IR with -g"
            raise InputError(f"no code of this function comes from {wanted}; {remedy}")
        depths, lines = {}, set()
        for name, spot in among.items():
            for depth, place in enumerate([spot.place, *spot.place.callers] if spot.place else ()):
                if place.file in files:
                    lines.add(place.line)
                    if place.line == line:
                        depths[name] = depth
        if not depths:
            near = sorted(sorted(lines), key=lambda each: abs(each - line))[:3]
            raise InputError(
                f"nothing is left at {text} once the code is optimised; "
                f"the nearest lines are {', '.join(map(str, sorted(near))) or 'in other files'}"
            )
        return sorted(depths, key=lambda name: (depths[name], among[name].label != "loop"))

    def lines(self, file: str) -> list[str]:
        """Empty if the file is not at hand."""
        if file not in self._texts:
            path = self._folder / file
            try:
                text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
            except (OSError, ValueError):
                text = ""
            self._texts[file] = text.removesuffix("\n").split("\n") if text else []
        return self._texts[file]

    def source(self, place: Place) -> str:
        return "".join(self.lines(place.file)[place.line - 1 : place.line])
