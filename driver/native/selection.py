"""Which objects and archive members a linker would take from its command line."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.driver.flags import CommandLine, expanded
from gradalog.driver.native.bindings import Bindings
from gradalog.extract.frontends import archives
from gradalog.extract.frontends.elf import Elf, Symbols
from gradalog.extract.frontends.toolchain import toolchain

_SYSTEM_FOLDERS = (
    f"/usr/lib/{platform.machine()}-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib",
)


@dataclass(frozen=True, eq=False)
class Object:
    name: str
    data: bytes
    elf: Elf | None
    symbols: Symbols
    position: int
    """The index among the linker's arguments of the file, or of its archive."""
    is_forced: bool
    """It is linked whether or not anything needs it."""

    @classmethod
    def read(cls, name: str, data: bytes, position: int, is_forced: bool) -> Object:
        try:
            elf = Elf(data)
        except ValueError:  # For the linker to understand, or to complain of.
            return cls(name, data, None, Symbols(frozenset(), frozenset()), position, is_forced)
        return cls(name, data, elf, elf.symbols(), position, is_forced)


def _values(words: Sequence[str], option: str) -> list[str]:
    """Of a linker's option, which has one dash or two, and its value joined or next."""
    found = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, joined, value = word.partition("=")
        if name in (f"-{option}", f"--{option}"):
            found.append(value if joined else following)
    return found


def bindings_in(arguments: Sequence[Sequence[str]]) -> Bindings:
    words = [word for _, word in _options(arguments)]
    pairs = ("".join(each.split()).partition("=") for each in _values(words, "defsym"))
    return Bindings(tuple(_values(words, "wrap")), {name: value for name, _, value in pairs})


def _options(arguments: Sequence[Sequence[str]]) -> Iterator[tuple[int, str]]:
    """Each argument as the linker sees it, with its position."""
    for position, words in enumerate(arguments):
        if words[0].startswith("-Wl,"):
            joined = re.sub(r",(-[uL]),", r",\1", words[0]).replace("-libs,", "-libs=")
            for word in expanded(joined.split(",")[1:]):
                yield position, word
        else:
            yield position, "".join(words).removeprefix("-Xlinker")


class Selection:
    def __init__(self, line: CommandLine, sources: Iterator[Symbols]) -> None:
        """The `sources` come before all other inputs. They are read only if there is an archive."""
        self._sources = sources
        self.objects: list[Object] = []
        self._defined: set[str] = set()
        self._undefined = set() if "-shared" in line.linker_flags else {"main"}
        options = list(_options(line.linker_arguments))
        self._bindings = bindings_in(line.linker_arguments)
        roots = [*self._undefined, *self._bindings.assigned]
        self._undefined.update(map(self._bindings.target, roots))
        self._folders = [word[2:] for _, word in options if word.startswith("-L")]
        self._folders += filter(None, os.environ.get("LIBRARY_PATH", "").split(os.pathsep))
        for _, word in options:
            if word.startswith(("-u", "--undefined=")):
                self._undefined.add(word.removeprefix("--undefined=").removeprefix("-u"))
        self._walk(options, {str(path) for path in line.linker_inputs})

    def bindings(self, merged: Collection[Object], defined_first: Iterable[Symbols]) -> Bindings:
        """For the IR of the sources and the `merged` objects. Among weak ones, the first wins."""
        objects = [each for each in self.objects if each.elf and not each.elf.is_shared]
        others = [each for each in objects if each not in merged]
        overriding = {name for x in others for name in x.symbols.defined - x.symbols.weak}
        if merged and any(each.symbols.weak for each in others[: objects.index([*merged][-1])]):
            seen = {name for symbols in defined_first for name in symbols.defined}
            for each in objects:
                overriding |= set() if each in merged else each.symbols.weak - seen
                seen |= each.symbols.defined
        return replace(self._bindings, overriding=frozenset(overriding))

    def _add(self, symbols: Symbols) -> None:
        self._defined |= symbols.defined
        self._undefined -= symbols.defined
        self._undefined |= set(map(self._bindings.target, symbols.needed)) - self._defined

    def _search(self, members: Sequence[Object]) -> None:
        for symbols in self._sources if members else ():
            self._add(symbols)
        count = -1
        while count != len(self.objects):
            count = len(self.objects)
            for member in members:
                if not self._undefined.isdisjoint(member.symbols.defined):
                    self._take(member)

    def _take(self, found: Object) -> None:
        self.objects.append(found)
        self._add(found.symbols)

    def _library(self, name: str, static: bool) -> Path | None:
        names = [name[1:]] if name[:1] == ":" else [f"lib{name}.so", f"lib{name}.a"][static:]
        paths = (Path(f, each) for f in (*self._folders, *_SYSTEM_FOLDERS) for each in names)
        return next(filter(Path.is_file, paths), None)

    def _open(self, path: Path, position: int, whole: bool) -> list[Object]:
        """Takes what is wanted of a file, and gives the members that may be wanted later."""
        try:
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; check the path") from None
        if not data.startswith(archives.MAGIC):
            self._take(Object.read(str(path), data, position, True))
            return []
        members = [
            Object.read(f"{path}({name})", contents, position, whole)
            for name, contents in archives.members(path, data)
        ]
        for member in members if whole else ():
            self._take(member)
        self._search(members)
        return members

    def _walk(self, options: Sequence[tuple[int, str]], files: set[str]) -> None:
        words = {word for _, word in options}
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
                    if path := self._library(word[2:], static):
                        seen += self._open(path, position, whole)
                case _ if str(Path(word)) in files or (word[-2:] == ".a" and os.path.isfile(word)):
                    seen += self._open(Path(word), position, whole)
        if toolchain().is_zig or "-fuse-ld=lld" in words:  # lld also looks back
            self._search(seen)
