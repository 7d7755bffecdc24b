"""Finds the parts of a large program that can be compiled apart, on a second core. They are
functions that LLVM would not inline anyway."""

from functools import cache

from gradalog.base.graphs import breadth_first
from gradalog.driver.native.bindings import is_weak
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
WORTH_HALVING = 40_000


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
    """What belongs to Enzyme's convention, and what cannot stand in two objects."""
    variables = [module.variable(name) for name in module.variables]
    aliases = [each.name for each in variables if each.keyword in ("alias", "ifunc")]
    unique = [
        v.name for v in variables if v.keyword == "global" or "unnamed_addr" not in v.qualifiers
    ]
    return [
        *(name for name in module if "enzyme_" in name),
        *(each.name for each in variables if "gradalog" in each.name and each.keyword == "global"),
        *(name for alias in aliases for name in references(module.text(alias))),
        *(name for name in unique if module.is_static(name) and not _is_tag(module, name)),
        *filter(module.is_static, taken_functions(module)),
    ]


def _has_assembly(module: Module) -> bool:
    """It may name what is static."""
    return any(line.startswith("module asm") for line in module.preamble)


def independent_functions(module: Module) -> list[str]:
    """The large exported ones that no request can change."""

    @cache
    def needed_by(name: str) -> list[str]:
        named = filter(module.has_body, references(module.text(name)))
        return [each for each in named if not _is_exported(module, each)]

    def is_large(name: str) -> bool:
        return sum(map(sizes.__getitem__, breadth_first([name], needed_by))) > LARGE

    sizes = {name: lines.count(module, name) for name in module.bodies()}
    # A batch settles the rounding of its function.
    has_batch = any(what[0] == "batch" for what in map(entry_point, module.functions) if what)
    if has_batch or _has_assembly(module) or sum(sizes.values()) <= LARGE:
        return []
    large = [name for name in sizes if _is_exported(module, name) and is_large(name)]
    ours = [name for name in module if "gradalog" in name]
    tied = module.reaching([*ours, *_tied_to_program(module)]) if large else set()
    return [name for name in large if name not in tied]


def _is_never_inlined(module: Module, name: str) -> bool:
    return module.has_body(name) and "noinline" in module.attributes(module.first_line(name))


def second_half(module: Module) -> list[str]:
    """Of a program in which no request is left. The functions that either half may call get
    names that the linker sees."""
    sizes = {name: lines.count(module, name) for name in module.bodies()}
    if sum(sizes.values()) <= WORTH_HALVING or _has_assembly(module):
        return []
    limit_inlining(module, LONGEST_FUNCTION)
    roots = [name for name in module if module.is_defined(name) and not module.is_static(name)]
    live = [name for name in module.reachable(roots) if name in sizes]
    # Only gradalog's names have a dot, and so none of these can meet one of another object.
    apart = {n for n in live if "." in n and module.is_static(n) and _is_never_inlined(module, n)}

    def needed_by(name: str) -> list[str]:
        return [
            each for each in references(module.text(name)) if each in module and each not in apart
        ]

    ties, room, half = set(_tied_to_program(module)), sum(map(sizes.__getitem__, live)) / 2, []
    for name in sorted(apart):
        own = breadth_first([name], needed_by)
        if (size := sum(sizes.get(each, 0) for each in own)) <= room and ties.isdisjoint(own):
            half.append(name)
            room -= size
    for name in apart if half else ():
        module.set_linkage(name, "hidden")
    return half


class Part:
    """To be linked after the program, whose copy of a template then wins, with its initialiser."""

    def __init__(self, program: Module, functions: list[str]) -> None:
        self._functions, self.module = functions, (module := program.copy())
        for name in (name for name in module.bodies() if name not in functions):
            if _is_exported(module, name) and _is_never_inlined(module, name):
                module.declare(name)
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
