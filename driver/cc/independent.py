"""Finds a program's large functions that no request can change, so that they can be compiled while
its derivatives are made. They are exported, and too large for LLVM to inline."""

from functools import cache

from gradalog.base.graphs import breadth_first
from gradalog.driver.native.selection import is_weak
from gradalog.extract.requests.markers import entry_point
from gradalog.ir import lines
from gradalog.ir.debug_info import strip_debug_info
from gradalog.ir.inlining import limit_inlining
from gradalog.ir.module import Module, references, taken_functions
from gradalog.ir.pieces import LONGEST_FUNCTION
from gradalog.ir.types import I8, Struct
from gradalog.ir.values import affixed

LARGE = 10_000
"""Instructions, with those of the static functions and templates that a function needs."""


def _is_exported(module: Module, name: str) -> bool:
    """With the one definition that there is."""
    return module.is_defined(name) and set(module.linkage(name)) <= {"dso_local", "hidden"}


def _is_tag(module: Module, name: str) -> bool:
    """A static object of an empty class. The optimiser loses nothing if that is exported."""
    if name not in module.variables or not module.is_static(name):
        return False
    variable = module.variable(name)
    is_plain = variable.keyword == "global" and not variable.placement
    return is_plain and module.layout.resolve(variable.type) == Struct((I8,))


def _tied_to_program(module: Module) -> list[str]:
    """What is part of a request, and what cannot stand in two objects."""
    variables = [module.variable(name) for name in module.variables]
    aliases = [each.name for each in variables if each.keyword in ("alias", "ifunc")]
    unique = [
        v.name for v in variables if v.keyword == "global" or "unnamed_addr" not in v.qualifiers
    ]
    return [
        *(name for name in module if "enzyme_" in name or "gradalog" in name),
        *(name for alias in aliases for name in references(module.text(alias))),
        *(name for name in unique if module.is_static(name) and not _is_tag(module, name)),
        *filter(module.is_static, taken_functions(module)),
    ]


def independent_functions(module: Module) -> list[str]:
    @cache
    def needed_by(name: str) -> list[str]:
        named = filter(module.has_body, references(module.text(name)))
        return [each for each in named if not _is_exported(module, each)]

    def is_large(name: str) -> bool:
        return sum(map(sizes.__getitem__, breadth_first([name], needed_by))) > LARGE

    sizes = {name: lines.count(module, name) for name in module.bodies()}
    # A batch settles the rounding of its function, and assembly may name what is static.
    has_batch = any(what[0] == "batch" for what in map(entry_point, module.functions) if what)
    has_assembly = any(line.startswith("module asm") for line in module.preamble)
    if has_batch or has_assembly or sum(sizes.values()) <= LARGE:
        return []
    large = [name for name in sizes if _is_exported(module, name) and is_large(name)]
    tied = module.reaching(_tied_to_program(module)) if large else set()
    return [name for name in large if name not in tied]


class Part:
    """To be linked after the program, whose copy of a template then wins, with its initialiser."""

    def __init__(self, program: Module, functions: list[str]) -> None:
        self._functions, self.module = functions, (module := program.copy())
        module.keep_reachable(functions)
        self._tags = {n: affixed(n, ".gradalog") for n in module if _is_tag(module, n)}
        for name in (name for name in module if module.is_defined(name) and name not in functions):
            is_exported = _is_exported(module, name)
            may_change = name in module.variables and module.variable(name).keyword == "global"
            if name in self._tags or is_weak(module, name) or (is_exported and may_change):
                module.declare(name)
            elif is_exported:
                module.set_linkage(name, "available_externally")
        module.rename_in(module, self._tags)
        strip_debug_info(module)
        limit_inlining(module, LONGEST_FUNCTION)

    def take_out_of(self, program: Module) -> None:
        for name in self._functions:
            program.declare(name)
        for tag, name in self._tags.items():
            program.variables[name] = f"@{name} = hidden alias i8, ptr @{tag}"
