"""Which objects and archive members a linker would take from its command line."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine, expanded
from gradalog.driver.native.bindings import Bindings
from gradalog.extract.frontends import archives
from gradalog.extract.frontends.elf import Elf, Symbols
from gradalog.extract.frontends.inputs import link_ir
from gradalog.extract.frontends.toolchain import toolchain
from gradalog.extract.frontends.units import Unit
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module
from gradalog.ir.values import symbol

_SYSTEM = (f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib")


class Object:
    """`position` is the index of the file, or of its archive, among the linker's arguments.
    One that `is_forced` is linked whether or not anything needs it."""

    def __init__(self, name: str, data: bytes, position: int = 0, is_forced: bool = True) -> None:
        self.name, self.data, self.position, self.is_forced = name, data, position, is_forced
        self.symbols = Symbols(frozenset(), frozenset())
        self.elf: Elf | None = None
        """If its code becomes part of the output, as that of a shared library does not."""
        with suppress(ValueError):  # For the linker to understand, or to complain of.
            elf = Elf(data)
            self.symbols, self.elf = elf.symbols(), None if elf.is_shared else elf


def _symbols(unit: Unit) -> Symbols:
    """Those that its object code would have."""
    module = Module(unit.ir.decode(errors="replace"))
    defined, needed = set[str](), set[str]()
    for name in module:
        linkage = module.linkage(name)
        if not module.is_static(name) and "extern_weak" not in linkage:
            is_here = module.is_defined(name) and "available_externally" not in linkage
            (defined if is_here else needed).add(symbol(name))
    return Symbols(frozenset(defined), frozenset(needed))


def _options(arguments: Sequence[Sequence[str]]) -> Iterator[tuple[int, str]]:
    """Each argument as the linker sees it, with its position."""
    for position, words in enumerate(arguments):
        if words[0].startswith("-Wl,"):
            joined = re.sub(r",(-[uL]),", r",\1", words[0]).replace("-libs,", "-libs=")
            for word in expanded(joined.split(",")[1:]):
                yield position, word
        else:
            yield position, "".join(words).removeprefix("-Xlinker")


def bindings_in(arguments: Sequence[Sequence[str]]) -> Bindings:
    """A linker's option has one dash or two, and its value joined or next."""
    lines = "\n".join(word.replace(" ", "") for _, word in _options(arguments))
    wrapped = re.findall(r"(?m)^--?wrap[=\n](.*)", lines)
    assigned = re.findall(r"(?m)^--?defsym[=\n](.*?)=(.*)", lines)
    return Bindings(tuple(wrapped), dict(assigned))


def _library(name: str, folders: Sequence[str], static: bool) -> Path | None:
    names = [name[1:]] if name[:1] == ":" else [f"lib{name}.so", f"lib{name}.a"][static:]
    return next(filter(Path.is_file, (Path(f, each) for f in folders for each in names)), None)


class Selection:
    def __init__(self, line: CommandLine, units: Sequence[Unit]) -> None:
        """The `units` come before all other inputs. They are read only if there is an archive."""
        self._units, self._unread = units, map(_symbols, units)
        self._bindings = bindings_in(line.linker_arguments)
        self.objects: list[Object] = []
        self._defined: set[str] = set()
        self._undefined = set() if "-shared" in line.linker_flags else {"main"}
        roots = [*self._undefined, *self._bindings.assigned]
        self._undefined.update(map(self._bindings.target, roots))
        self._walk(list(_options(line.linker_arguments)), set(line.linker_inputs))

    def bindings(self, merged: Collection[Object] = ()) -> Bindings:
        """For the IR of the units and the `merged` objects. Among weak ones, the first wins."""
        objects = [each for each in self.objects if each.elf]
        others = [each for each in objects if each not in merged]
        overriding = {name for x in others for name in x.symbols.defined - x.symbols.weak}
        if merged and any(each.symbols.weak for each in others[: objects.index([*merged][-1])]):
            seen = {name for unit in self._units for name in _symbols(unit).defined}
            for each in objects:
                overriding |= set() if each in merged else each.symbols.weak - seen
                seen |= each.symbols.defined
        return replace(self._bindings, overriding=frozenset(overriding))

    def unmet(self, more: Iterable[Object]) -> set[str]:
        """What these and the objects need, and none of the inputs defines."""
        needed = (name for x in (*more, *self.objects) if x.elf for name in x.symbols.needed)
        return set(map(self._bindings.target, needed)) - self._defined

    def _add(self, symbols: Symbols) -> None:
        self._defined |= symbols.defined
        self._undefined -= symbols.defined
        self._undefined |= set(map(self._bindings.target, symbols.needed)) - self._defined

    def _take(self, found: Object) -> None:
        self.objects.append(found)
        self._add(found.symbols)

    def _search(self, members: Sequence[Object]) -> None:
        for symbols in self._unread if members else ():
            self._add(symbols)
        count = -1
        while count != len(self.objects):
            count = len(self.objects)
            for member in members:
                if not self._undefined.isdisjoint(member.symbols.defined):
                    self._take(member)

    def _open(self, path: Path, position: int, whole: bool) -> list[Object]:
        """Takes what is wanted of a file, and gives the members that may be wanted later."""
        try:
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; check the path") from None
        if not data.startswith(archives.MAGIC):
            self._take(Object(str(path), data, position))
            return []
        named = archives.members(path, data)
        members = [Object(f"{path}({name})", code, position, whole) for name, code in named]
        for member in members if whole else ():
            self._take(member)
        self._search(members)
        return members

    def _walk(self, options: Sequence[tuple[int, str]], files: Collection[Path]) -> None:
        words = [word for _, word in options]
        self._undefined.update(re.findall(r"(?m)^(?:-u|--undefined=)(.*)", "\n".join(words)))
        folders = [word[2:] for word in words if word.startswith("-L")]
        folders += filter(None, [*os.environ.get("LIBRARY_PATH", "").split(os.pathsep), *_SYSTEM])
        static, whole = "-static" in words, False
        seen: list[Object] = []
        group = 0
        for position, word in options:
            match word.replace("--", "-", 1):
                case "-whole-archive" | "-no-whole-archive" as option:
                    whole = option == "-whole-archive"
                case "-Bstatic" | "-Bdynamic" as option:
                    static = option == "-Bstatic"
                case "-start-group" | "-(":
                    group = len(seen)
                case "-end-group" | "-)":
                    self._search(seen[group:])
                case _ if word.startswith("-l"):
                    if path := _library(word[2:], folders, static):
                        seen += self._open(path, position, whole)
                case _ if Path(word) in files or (word[-2:] == ".a" and os.path.isfile(word)):
                    seen += self._open(Path(word), position, whole)
        if toolchain().is_zig or "-fuse-ld=lld" in words:  # lld also looks back
            self._search(seen)


def link_bound(inputs: Sequence[tuple[str, bytes]], line: CommandLine) -> Native:
    """The IR of the line's sources, as it stands beside the inputs that only the linker reads."""
    bindings = Selection(line, [Unit(*each) for each in inputs]).bindings()
    return link_ir((name, bindings.applied(ir)) for name, ir in inputs)
