"""What a linker binds each name to. Merging units must not bind one to anything else."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gradalog.extract.facts.module import LINKED
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.rule_set import Rules
from gradalog.ir.module import Module, references, renamed
from gradalog.ir.values import affixed, spell, symbol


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
    """By --defsym or a script: each name's expression."""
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
