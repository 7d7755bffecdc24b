"""What a linker would make of its command line: which objects and archive members it takes, and
what it binds each name to. Merging units must not bind one to anything else."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gradalog.driver.flags import CommandLine, expanded
from gradalog.extract.facts.module import LINKED
from gradalog.extract.frontends.archives import ARCHIVE, THIN_ARCHIVE, read_archive
from gradalog.extract.frontends.elf import Elf, Symbols
from gradalog.extract.frontends.inputs import Unit, link_ir, read_input
from gradalog.extract.frontends.toolchain import toolchain
from gradalog.extract.rule_set import Rules
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module, references, renamed
from gradalog.ir.values import affixed, spell, symbol

_SYSTEM = (f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib")


class Object(Elf):
    """`position` is the index of the file, or of its archive, among the linker's arguments.
    One that `is_forced` is linked whether or not anything needs it."""

    def __init__(self, name: str, data: bytes, position: int = 0, is_forced: bool = True) -> None:
        super().__init__(data)
        self.name, self.position, self.is_forced = name, position, is_forced


def _symbols(unit: Unit) -> Symbols:
    """Those that its object code would have."""
    module = Module(unit.ir.decode(errors="replace"))
    found = Symbols(set(), set(), set())
    for name in module:
        if not module.is_static(name) and "extern_weak" not in (linkage := module.linkage(name)):
            is_here = module.is_defined(name) and "available_externally" not in linkage
            (found.defined if is_here else found.needed).add(symbol(name))
    return found


def _options(line: CommandLine) -> Iterator[tuple[int, str]]:
    """Each argument as the linker sees it, with its position."""
    for position, words in enumerate(line.linker_arguments):
        if words[0].startswith("-Wl,"):
            joined = re.sub(r",(-[uL]),", r",\1", words[0]).replace("-libs,", "-libs=")
            for word in expanded(joined.split(",")[1:]):
                yield position, word
        else:
            yield position, "".join(words).removeprefix("-Xlinker")


def is_weak(module: Module, name: str) -> bool:
    """Not so an inline function or a template, whose definitions must all be alike."""
    return not {"weak", "linkonce", "common"}.isdisjoint(module.linkage(name))


def _declare(module: Module, name: str) -> None:
    """Aliases that name the definition keep it."""
    aliases = [n for n in module.variables if module.variable(n).keyword == "alias"]
    if users := [n for n in aliases if n != name and name in references(module.text(n))]:
        kept = module.fresh_name(affixed(name, ".own"))
        module.set_text(kept, module.text(name))
        module.edit([kept, *users], r"\A.*", lambda first: renamed(first[0], {name: kept}))
        module.set_linkage(kept, "internal")
    target = references(module.text(name))[-1] if name in aliases else name
    if name in aliases and target in module.functions:
        del module.variables[name]
        module.add(replace(module.header(target), name=name))
    module.declare(name)


@dataclass(frozen=True)
class Bindings:
    wrapped: tuple[str, ...] = ()
    """By --wrap."""
    assigned: dict[str, str] = field(default_factory=dict)
    """By --defsym: each name's expression."""
    overriding: frozenset[str] = frozenset()
    """Defined by code without IR, in a way that beats a weak definition."""

    def target(self, name: str) -> str:
        """Of a reference to a name that its own file does not define."""
        if name in self.wrapped:
            name = f"__wrap_{name}"
        elif name.startswith("__real_") and name.removeprefix("__real_") in self.wrapped:
            name = name.removeprefix("__real_")
        for _ in self.assigned:
            if re.fullmatch(r"[A-Za-z_][\w.$]*", self.assigned.get(name, "")):
                name = self.assigned[name]
        return name

    def applied(self, ir: bytes) -> bytes:
        """One file's IR, less the definitions that lose, and with its references redirected."""
        if self == Bindings():
            return ir
        module = Module(ir.decode(errors="replace"))
        before = str(module)
        names = [n for n in module if not module.is_static(n)]
        for name in names:
            is_overridden = symbol(name) in self.overriding
            is_lost = symbol(name) in self.assigned or (is_overridden and is_weak(module, name))
            if is_lost and module.is_defined(name):
                _declare(module, name)
            if is_overridden and name in module.functions and not module.has_body(name):
                module.set_text(name, f"{module.text(name).rstrip()} {LINKED}")
        after = self._redirected(module, [name for name in names if not module.is_defined(name)])
        return ir if after == before else after.encode()

    def _redirected(self, module: Module, declared: Sequence[str]) -> str:
        """The module's text, in which what used these declarations uses their targets."""
        # An intrinsic for a function of libm would become a call of that function.
        intrinsics = Rules().intrinsics if self.wrapped else {}
        called = {intrinsics[name]: name for name in self.wrapped if name in intrinsics}
        targets = {n: spell(self.target(called.get(n, symbol(n)))) for n in declared}
        targets = {name: target for name, target in targets.items() if target != name}
        present = set(module) - targets.keys()
        for name, target in targets.items():
            if target in present:
                module.variables.pop(name, None)
                module.functions.pop(name, None)
            present.add(target)
        return renamed(str(module), targets)

    def hide_wrapped(self, module: Module) -> None:
        """lld would also wrap the merged program's uses of its own definitions."""
        for name in filter(module.has_body, map(spell, self.wrapped)):
            own, linkage = module.fresh_name(affixed(name, ".own")), module.linkage(name)
            if module.is_static(name) or is_weak(module, name):
                continue
            signature = module.header(name).signature
            module.set_linkage(name, "internal")
            module.rename_in(module, {name: own})
            module.functions[own] = module.functions.pop(name)
            module.variables[name] = f"@{name} = {' '.join(linkage)} alias {signature}, ptr @{own}"

    def needing_real(self, code: bytes) -> bytes:
        """A merged program's references are wrapped already, and its derivatives' must not be."""
        return Elf(code).needing({name: f"__real_{name}" for name in self.wrapped})


def bindings_in(line: CommandLine) -> Bindings:
    """A linker's option has one dash or two, and its value joined or next."""
    lines = "\n".join(word.replace(" ", "") for _, word in _options(line))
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
        self._bindings = bindings_in(line)
        self.objects: list[Object] = []
        self._defined: set[str] = set()
        self._undefined = set() if "-shared" in line.linker_flags else {"main"}
        roots = [*self._undefined, *self._bindings.assigned]
        self._undefined.update(map(self._bindings.target, roots))
        self._walk(list(_options(line)), set(line.linker_inputs))

    def bindings(self, merged: Collection[Object] = ()) -> Bindings:
        """For the IR of the units and the `merged` objects. Among weak ones, the first wins."""
        objects = [each for each in self.objects if each.is_object]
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
        needed = (name for x in (*more, *self.objects) if x.is_object for name in x.symbols.needed)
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
        if not (data := read_input(path)).startswith((ARCHIVE, THIN_ARCHIVE)):
            self._take(Object(str(path), data, position))
            return []
        members = [Object(name, code, position, whole) for name, code in read_archive(path, data)]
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
