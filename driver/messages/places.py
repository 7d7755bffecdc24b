"""What the symbols in relations stand for in the user's source, and back."""

import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.engine import Database, Location, escape_symbol
from gradalog.extract.prepare import Prepared
from gradalog.extract.requests.request import Request
from gradalog.extract.rule_set import RULES_FOLDER
from gradalog.ir.code import CASTS, Function, Instruction
from gradalog.ir.metadata import PLACE, Place, is_library_file
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.values import Global, Local, Value, symbol

FILE_AND_LINE = re.compile(r"(.+):([0-9]{1,9})")
_OPERATORS = {"fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/", "add": "+", "mul": "*"}


def printable(text: str) -> str:
    """Text from a user's files must not command the terminal."""
    return "".join(each if each.isprintable() else "\ufffd" for each in text.expandtabs(4))


def aligned(rows: Iterable[Sequence[object]]) -> str:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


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


class _Labels:
    def __init__(self, function: Function, parameters: Mapping[Value, str]) -> None:
        self._made = {each.value: each for each in function.instructions() if each.name}
        self._parameters = parameters

    def _variable(self, value: Value) -> str:
        """The front end names a value after its variable, and passes add suffixes after a dot."""
        if not isinstance(value, Local):
            return symbol(value.name) if isinstance(value, Global) else ""
        if (made := self._made.get(value)) is None:
            return self._parameters.get(value, value.name)
        if made.opcode == "getelementptr" or made.opcode in CASTS:
            return self._variable(made.operands[0])
        stem = symbol(value.name).partition(".")[0]
        return stem if made.opcode in ("phi", "alloca") and stem else f"%{value.name}"

    def _is_variable(self, value: Value) -> bool:
        if not isinstance(value, Local) or (made := self._made.get(value)) is None:
            return value in self._parameters
        return self._is_variable(made.operands[0]) if made.opcode in CASTS else made.opcode == "phi"

    def _access(self, kind: str, address: Value) -> Spot:
        made = self._made.get(address) if isinstance(address, Local) else None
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
            case _ if instruction.name:
                return Spot("result of", _OPERATORS.get(opcode, opcode))
        return Spot(opcode)


class Places:
    """All names are symbols, escaped as in the relations."""

    def __init__(
        self, prepared: Prepared, request: Request, inputs: str, facts: Database, folder: Path
    ) -> None:
        """The sources are looked for as if `folder` were where `inputs` had been compiled."""
        self._request, self._inputs, self._folder = request, inputs, folder
        self.module, self.root = Module(prepared.text), escape_symbol(symbol(prepared.root))
        self.lines = cache(self._read)
        self.values: dict[str, Spot] = {}
        self.members: dict[str, list[str]] = {}
        """The values of each clone: its parameters and instructions, in their order."""
        self.parameters: dict[str, str] = {}
        """Those of the request, by their names in the source."""
        self.blocks: dict[str, Spot] = {}
        self._constructs: dict[str, Spot] = {}
        self._spots = ChainMap(self.values, self.blocks, self._constructs)
        self.origins: dict[str, str] = {}
        self.source_names: dict[str, str] = {}
        self._aliases: dict[str, str] = {}
        """For a clone with a mangled name: its function's name in the source, and a number."""
        self._trails: dict[str, list[Place]] = {}
        callers: dict[str, list[Place]] = {}
        for clone, origin in prepared.origins.items():
            self._add(self.module.function(clone), symbol(origin), callers)
        try:
            self._place_loops_and_phis(facts)
        except KeyError as error:
            raise InputError(
                f"the facts name {error}, which module.ll lacks; write the snapshot again"
            ) from None

    def _add(self, function: Function, origin: str, callers: dict[str, list[Place]]) -> None:
        """Clones are listed callers first, so the first calls of each form a tree."""
        names, called_from = Names(function), callers.setdefault(function.name, [])
        clone = escape_symbol(names.function)
        written: dict[Value, str] = {each.value: each.name for each in function.parameters}
        if clone == self.root:
            arguments = (each.source.name for each in self._request.arguments)
            written = dict(zip(written, arguments, strict=True))
            self.parameters = {name: escape_symbol(names.value(v)) for v, name in written.items()}
        spots = {escape_symbol(names.value(v)): Spot("parameter", n) for v, n in written.items()}
        labels = _Labels(function, written)
        for block in function.blocks:
            for name, instruction in names.instructions(block):
                place = self.module.metadata.place(instruction.attached(PLACE))
                spots[escape_symbol(name)] = replace(labels.of(instruction), place=place)
                trail = [place, *place.callers] if place else [Place(self._inputs, 0, origin)]
                self._trails[escape_symbol(name)] = trail + called_from
                callers.setdefault(instruction.callee_name or "", trail + called_from)
                if place:
                    self.source_names.setdefault(clone, escape_symbol(trail[-1].function))
            own = escape_symbol(names.block(block.name))
            self.blocks[own] = Spot("block", place=place)
            self._constructs |= {f"{own}({x})": Spot(x, place=place) for x in ("branch", "arm")}
        self.values |= spots
        self.origins[clone], self.members[clone] = escape_symbol(origin), list(spots)
        if clone in self.source_names and clone.startswith(("_Z", "_R", "_Q")):
            stem = self.source_names[clone].partition("<")[0]
            self._aliases[clone] = f"{stem}#{len(self._aliases) + 1}"

    def _place_loops_and_phis(self, facts: Database) -> None:
        """The back edge has the line of the `for`. A phi has no line of its own: it gets its
        loop's, or else that of one of its inputs."""
        for header, _, latch in facts["loop"]:
            loop = Spot("loop", place=self.blocks[str(latch)].place)
            self.blocks[str(header)] = self._constructs[f"{header}(loop)"] = loop
            self._constructs[f"{header}(body)"] = replace(loop, kind="loop body")
        inputs: dict[object, list[str]] = {}
        for phi, _, value in facts["phi_input"]:
            inputs.setdefault(phi, []).append(str(value))
        for name, block, _ in sorted(facts["located"], key=lambda row: row[2]):
            spot, around = self.values[str(name)], self.blocks[str(block)]
            if name in inputs:
                sources = [self.values[each] for each in inputs[name] if each in self.values]
                places = (each.place for each in ([around] if around.kind == "loop" else sources))
                self.values[str(name)] = replace(spot, place=next(filter(None, places), spot.place))

    def spot(self, name: object) -> Spot | None:
        return self._spots.get(str(name))

    def label(self, name: object) -> str:
        return f"{spot.kind} {spot.name}".rstrip() if (spot := self.spot(name)) else ""

    def name_routines(self, has_substitute: Callable[[str], bool]) -> None:
        """A substitute's calls of primitives, copies and fills go by the routine on their line."""
        for name, spot in self.values.items():
            if spot.kind == "call of" and spot.name.startswith(("gradalog.", "mem")):
                called = set(re.findall(r"(\w+)\s*\(", self.source(name)))
                routines = [n for n in called if any(map(has_substitute, (n, f"{n.lower()}_")))]
                if len(routines) == 1 and spot.name not in called:
                    self.values[name] = replace(spot, name=routines[0])

    def base(self, name: str) -> str:
        """The instruction whose result an address is computed from, if it has no variable."""
        spot = self.spot(name)
        if spot and spot.kind == "address in" and spot.name.startswith("%"):
            return f"{name.rpartition(':')[0]}:{spot.name.removesuffix('[]')}"
        return name

    def variable(self, name: str) -> str:
        """What the source calls a value, or the array that it points into. It may have no name."""
        if not (spot := self.spot(name := self.base(name))):
            written = re.fullmatch(r"@([A-Za-z]\w*)", name)
            return written[1] if written else ""
        if spot.kind == "call of":
            assigned = re.findall(rf"(\w+)\s*=[^=,;]*\b{re.escape(spot.name)}\(", self.source(name))
            return assigned[0] if len(assigned) == 1 else ""
        own = spot.name.removesuffix("[]")
        if re.fullmatch(r"vla\d*", own) and spot.kind == "variable":  # clang's name for them all
            declared = re.findall(r"(\w+)\s*\[", self.source(name))
            return declared[0] if len(declared) == 1 else ""
        is_variable = spot.kind in ("parameter", "variable", "address in")
        if not (is_variable and re.fullmatch(r"(?!(i|arg)\d*\d$|_[ZRQ])[^\W\d]\w*", own)):
            return ""
        # The compiler and the substitutes name values too.
        text = "\n".join(self.lines(place.file)) if (place := self.place(name)) else ""
        return own if not text or re.search(rf"(?i)\b{own}\b", text) else ""

    def trail(self, name: str) -> list[Place]:
        """Where an instruction stands, and then the calls that lead there from the request."""
        return self._trails.get(name, [Place(self._inputs, 0, self._request.function)])

    def place(self, name: object) -> Place | None:
        """In the user's own files: code inlined from a system header stands at its call."""
        if not (spot := self.spot(name)) or not spot.place:
            return None
        chain = [spot.place, *spot.place.callers]
        return next((each for each in chain if self.is_own(each.file)), chain[-1])

    def is_own(self, file: str) -> bool:
        folders = filter(None, map(os.path.dirname, self._inputs.split(", ")))
        return not is_library_file(file) or any(map(Path(file).is_relative_to, folders))

    @cached_property
    def _files(self) -> set[str]:
        places = (spot.place for spot in self.values.values() if spot.place)
        return {each.file for place in places for each in (place, *place.callers)}

    @cached_property
    def own_files(self) -> list[str]:
        return sorted(filter(self.is_own, self._files))

    def where(self, name: object) -> str:
        """`file:line`, without the folder unless two files have one name."""
        if (place := self.place(name)) is None:
            return ""
        last = os.path.basename(place.file)
        is_clear = sum(os.path.basename(file) == last for file in self._files) == 1
        return printable(f"{last if is_clear else place.file}:{place.line}")

    def short(self, name: str) -> str:
        """The request's own function goes without saying, and no other by a mangled name."""
        function, colon, rest = name.removeprefix(f"{self.root}:").partition(":")
        return self._aliases.get(function, function) + colon + rest

    def clones(self, function: str) -> list[str]:
        """What a user may mean by the name of a clone, by a symbol, or by a name in the source."""
        if function in self.origins:
            return [function]
        for names in (self.origins, self._aliases, self.source_names):
            clones = [clone for clone, name in names.items() if name == function]
            if len(origins := sorted({self.origins[clone] for clone in clones})) > 1:
                raise InputError(f"`{function}` is overloaded; choose one of {', '.join(origins)}")
            if clones:
                return clones
        return [self.root] if function == self._request.function else []

    def spellings(self, name: str) -> list[str]:
        """The full names that a user may mean by `[FUNCTION:][%]NAME`. Both may hold colons."""
        colons = (at for at, mark in enumerate(name) if mark == ":")
        splits = [(self.clones(name[:at]), name[at + 1 :]) for at in colons]
        found = []
        for clones, local in [([self.root], name), *splits]:
            if self.root in clones and local in self.parameters:
                local = self.parameters[local].removeprefix(f"{self.root}:")
            found += [f"{clone}:{each}" for clone in clones for each in (local, f"%{local}")]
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
        return sorted(depths, key=lambda name: (depths[name], among[name].kind != "loop"))

    def _read(self, file: str) -> list[str]:
        """No lines if the file is not at hand."""
        path = self._folder / file
        try:
            text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
        except (OSError, ValueError):
            return []
        return text.removesuffix("\n").split("\n") if text else []

    def source(self, name: object) -> str:
        place = self.place(name)
        return "".join(self.lines(place.file)[place.line - 1 : place.line]) if place else ""
