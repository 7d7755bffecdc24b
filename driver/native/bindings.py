"""What the linker would bind a name to. Merging units must not bind it to anything else."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gradalog.extract.facts.module import LINKED
from gradalog.extract.frontends.elf import Elf
from gradalog.ir.code import Function
from gradalog.ir.module import Module, references, renamed, without_linkage
from gradalog.ir.values import affixed, spell, symbol

_OVERRIDABLE = {"weak", "linkonce", "common"}


def is_overridable(module: Module, name: str) -> bool:
    """Not so an inline function or a template, whose definitions must all be alike."""
    return not _OVERRIDABLE.isdisjoint(module.linkage(name))


def _declare(module: Module, name: str) -> None:
    """Aliases that name the definition keep it."""
    aliases = [n for n in module.variables if module.variable(n).keyword == "alias"]
    if users := [n for n in aliases if n != name and name in references(module.text(n))]:
        kept = module.fresh_name(affixed(name, ".own"))
        for each in (name, *users):
            first, newline, body = module.text(each).partition("\n")
            text = renamed(first, {name: kept}) + newline + body
            module.set_text(kept if each == name else each, text)
        module.set_linkage(kept, "internal")
    target = references(module.text(name))[-1] if name in aliases else name
    if name in aliases and target in module.functions:
        header = module.header(target)
        prefix = without_linkage(header.prefix)
        del module.variables[name]
        module.add(Function(name, header.result, header.parameters, header.variadic, prefix))
    else:
        module.declare(name)


def _redirected(module: Module, targets: Mapping[str, str]) -> str:
    """The module's text, in which what used these declarations uses their targets."""
    present = {name for name in (*module.variables, *module.functions) if name not in targets}
    for name, target in targets.items():
        if target in present:
            module.variables.pop(name, None)
            module.functions.pop(name, None)
        present.add(target)
    return renamed(str(module), targets)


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

    def _called(self, name: str) -> str:
        """An intrinsic for a function of floats becomes a call of that function."""
        if found := re.fullmatch(r"llvm\.(\w+)\.f(32|64|80)", name):
            called = found[1] + {"32": "f", "64": "", "80": "l"}[found[2]]
            return called if called in self.wrapped else name
        return name

    def applied(self, ir: bytes) -> bytes:
        """One file's IR, less the definitions that lose, and with its references redirected."""
        if not (self.wrapped or self.assigned or self.overriding):
            return ir
        module = Module(ir.decode(errors="replace"))
        names = [n for n in (*module.variables, *module.functions) if not module.is_static(n)]
        targets = {}
        lost = [
            name
            for name in filter(module.is_defined, names)
            if symbol(name) in self.assigned
            or (symbol(name) in self.overriding and is_overridable(module, name))
        ]
        for name in lost:
            _declare(module, name)
        linked = [
            name
            for name in module.functions
            if symbol(name) in self.overriding and not module.has_body(name)
        ]
        for header in map(module.header, linked):
            module.add(replace(header, suffix=f"{header.suffix} {LINKED}"))
        for name in names:
            target = spell(self.target(self._called(symbol(name))))
            if target != name and not module.is_defined(name):
                targets[name] = target
        return _redirected(module, targets).encode() if lost or linked or targets else ir

    def hide_wrapped(self, module: Module) -> None:
        """lld would also wrap the merged program's uses of its own definitions."""
        for name in filter(module.has_body, map(spell, self.wrapped)):
            own, linkage = module.fresh_name(affixed(name, ".own")), module.linkage(name)
            if module.is_static(name) or is_overridable(module, name):
                continue
            signature = module.header(name).signature
            module.set_linkage(name, "internal")
            for each in (*module.variables, *module.functions):
                module.set_text(each, renamed(module.text(each), {name: own}))
            module.functions[own] = module.functions.pop(name)
            module.variables[name] = f"@{name} = {' '.join(linkage)} alias {signature}, ptr @{own}"

    def needing_real(self, code: bytes) -> bytes:
        """A merged program's references are wrapped already, and its derivatives' must not be."""
        names = {name: f"__real_{name}" for name in self.wrapped}
        return Elf(code).needing(names) if names else code
