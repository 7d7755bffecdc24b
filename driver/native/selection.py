"""Which objects and archive members a linker would take for its command line."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.bindings import Bindings
from gradalog.driver.native.linker_words import Script, bindings_in, options
from gradalog.extract.frontends.archives import ARCHIVE, THIN_ARCHIVE, read_archive
from gradalog.extract.frontends.elf import Elf, Symbols
from gradalog.extract.frontends.inputs import Unit, carried, link_ir, read_input
from gradalog.extract.frontends.restoring import Sources
from gradalog.extract.frontends.toolchain import toolchain
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module
from gradalog.ir.values import symbol

_SYSTEM = (f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib")


class Object(Elf):
    def __init__(self, name: str, data: bytes) -> None:
        super().__init__(data)
        self.name = name

    @cached_property
    def carried(self) -> Unit | Sources | None:
        return carried(self.name, self) if self.is_object else None


class Unbuilt(Object):
    """The object that a unit would give."""

    def __init__(self, unit: Unit) -> None:
        super().__init__(unit.name, b"")
        self.carried = self.unit = unit
        self.is_object = True

    def _read_symbols(self) -> Symbols:
        module = Module(self.unit.ir.decode(errors="replace"))
        found = Symbols(set(), set(), set())
        for name in module:
            linkage = module.linkage(name)
            if not module.is_static(name) and "extern_weak" not in linkage:
                is_here = module.is_defined(name) and "available_externally" not in linkage
                (found.defined if is_here else found.needed).add(symbol(name))
        return found


@dataclass
class Input:
    """A file that the linker is given, or that a script names."""

    word: str
    path: Path
    forced: list[Object] = field(default_factory=list)
    """What is linked of it whether or not anything needs that."""
    searched: list[Object] = field(default_factory=list)
    script: Script | None = None
    named: list["Input"] = field(default_factory=list)
    """By its script."""

    def paths(self) -> list[Path]:
        return [self.path, *(path for each in self.named for path in each.paths())]

    def contents(self) -> list[Object]:
        return [*self.forced, *self.searched, *(x for each in self.named for x in each.contents())]


class Selection:
    def __init__(self, words: Sequence[str], given: Mapping[str, Object]) -> None:
        """The `words` are the linker's. Those in `given` stand for these objects."""
        self.objects: list[Object] = []
        self.inputs: list[Input] = []
        self._given, self._bindings = given, bindings_in(words)
        self._unread: list[Object] = []
        """Symbols are read only if there is an archive."""
        self._defined: set[str] = set()
        self._members: list[Object] = []
        self._is_static, self._is_whole = "-static" in words, False
        found = list(options(words))
        self._folders = [value for name, value in found if name == "library-path"] + [*_SYSTEM]
        roots = ["main"] * ("-shared" not in words) + [*self._bindings.assigned]
        self._undefined = set(map(self._bindings.target, roots))
        forcing = ("undefined", "entry", "require-defined")
        self._undefined |= {value for name, value in found if name in forcing}
        self._walk(found)
        if toolchain().is_zig or any("lld" in Path(word).name for word in words[:1]):
            self._search(self._members)  # lld also looks back

    def bindings(self, merged: Collection[Object]) -> Bindings:
        """For the IR of the `merged` objects. Among weak definitions, the first wins."""
        objects = [each for each in self.objects if each.is_object]
        others = [each for each in objects if each not in merged]
        overriding = {name for x in others for name in x.symbols.defined - x.symbols.weak}
        last = max((at for at, each in enumerate(objects) if each in merged), default=0)
        if any(each.symbols.weak for each in objects[:last] if each not in merged):
            seen: set[str] = set()
            for each in objects[:last]:
                overriding |= set() if each in merged else each.symbols.weak - seen
                seen |= each.symbols.defined
        return replace(self._bindings, overriding=frozenset(overriding))

    def unmet(self, gone: Collection[Object], more: Iterable[Object]) -> set[str]:
        """What the objects need and no input defines, once some have given way to others."""
        present = [*more, *(each for each in self.objects if each not in gone)]
        needed = (name for x in present if x.is_object for name in x.symbols.needed)
        defined = {name for each in present for name in each.symbols.defined}
        return set(map(self._bindings.target, needed)) - defined

    def _take(self, found: Object) -> None:
        self.objects.append(found)
        self._unread.append(found)

    def _read_symbols(self) -> None:
        while self._unread:
            symbols = self._unread.pop().symbols
            self._defined |= symbols.defined
            self._undefined -= symbols.defined
            self._undefined |= set(map(self._bindings.target, symbols.needed)) - self._defined

    def _search(self, members: Sequence[Object]) -> None:
        count = -1
        while count != len(self.objects):
            count = len(self.objects)
            for member in members:
                self._read_symbols()
                if not self._undefined.isdisjoint(member.symbols.defined):
                    self._take(member)

    def _found(self, word: str, beside: Path | None) -> Path | None:
        """`beside` is the folder of the script that names it."""
        if word in self._given:
            return Path(word)
        if word.startswith("-l"):
            name, folders = word[2:], self._folders
            names = [f"lib{name}.so", f"lib{name}.a"][self._is_static :]
            names = [name[1:]] if name[:1] == ":" else names
        else:
            names, folders = [word], [*map(str, filter(None, [beside])), "", *self._folders]
        return next(filter(os.path.isfile, (Path(f, n) for f in folders for n in names)), None)

    def _follow(self, file: Input, script: Script, within: Sequence[Path]) -> None:
        if file.path.resolve() in within:
            raise InputError(f"the linker script {file.path} names itself; break the cycle")
        file.script, within = script, [*within, file.path.resolve()]
        self._folders += script.folders
        assigned = self._bindings.assigned | script.assigned
        self._bindings = replace(self._bindings, assigned=assigned)
        self._undefined.update(map(self._bindings.target, [*script.needed, *script.assigned]))
        for is_group, words in script.lists():
            start = len(self._members)
            file.named += filter(None, [self._open(word, within) for word in words])
            self._search(self._members[start:] if is_group else [])

    def _open(self, word: str, within: Sequence[Path] = ()) -> Input | None:
        """Takes what is wanted of a file. The system's scripts and the sanitizers' libraries hold
        none of the program."""
        path = self._found(word, within[-1].parent if within else None)
        if path is None or path.name.startswith("libclang_rt."):
            return None
        file = Input(word, path)
        if word in self._given:
            file.forced = [self._given[word]]
        elif (data := read_input(path)).startswith((ARCHIVE, THIN_ARCHIVE)):
            members = [Object(name, code) for name, code in read_archive(path, data)]
            file.forced, file.searched = (members, []) if self._is_whole else ([], members)
        elif b"\0" in data:
            file.forced = [Object(str(path), data)]
        elif str(path.resolve().parent) not in _SYSTEM[:-1]:
            self._follow(file, Script(os.fsdecode(data)), within)
        for each in file.forced:
            self._take(each)
        self._members += file.searched
        self._search(file.searched)
        return file

    def _walk(self, found: Sequence[tuple[str, str]]) -> None:
        group, states = 0, []
        for name, value in found[1:]:
            match name:
                case "whole-archive" | "no-whole-archive":
                    self._is_whole = name == "whole-archive"
                case "Bstatic" | "dn" | "Bdynamic" | "dy":
                    self._is_static = name in ("Bstatic", "dn")
                case "push-state":
                    states.append((self._is_static, self._is_whole))
                case "pop-state" if states:
                    self._is_static, self._is_whole = states.pop()
                case "start-group" | "(":
                    group = len(self._members)
                case "end-group" | ")":
                    self._search(self._members[group:])
                case "" | "script" | "library":
                    self.inputs += filter(None, [self._open("-l" * (name == "library") + value)])


def link_bound(inputs: Sequence[tuple[str, bytes]], line: CommandLine) -> Native:
    """The IR of the line's sources, as it stands beside the inputs that only the linker reads."""
    given = {f"\0{at}": Unbuilt(Unit(*each)) for at, each in enumerate(inputs)}
    words = [*line.linker_words[:1], *given, *line.linker_words[1:]]
    bindings = Selection(words, given).bindings(given.values())
    return link_ir((name, bindings.applied(ir)) for name, ir in inputs)
