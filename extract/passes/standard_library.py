"""Opens the part of Rust's standard library that a request reaches and no table describes."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from gradalog.extract.frontends.rlibs import crate_ir, exports
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module
from gradalog.ir.rust_symbols import rust_path
from gradalog.ir.values import affixed, symbol


def close_functions(module: Module, rules: Rules) -> None:
    """Takes away the bodies that the tables speak for. Calls then go to the program's own."""
    for name in module.bodies():
        if module.is_static(name):
            continue
        inner = rules.tables["closed_if_calls"].get(stem := rules.stem(symbol(name)), ())
        reached = (rules.stem(symbol(each)) for each in (module.reachable([name]) if inner else ()))
        if stem in rules.tables["stays_closed"] or any(each in inner for each in reached):
            module.declare(name)


def _to_open(module: Module, names: Iterable[str], rules: Rules) -> list[str]:
    """A function that never returns needs no derivative."""
    described = rules.tables["known_function"].keys() | rules.tables["parallel_runtime"].keys()
    return [
        name
        for name in names
        if name in module.functions
        and rust_path(symbol(name))
        and described.isdisjoint([symbol(name), rules.stem(symbol(name))])
        and "noreturn" not in module.attributes(module.first_line(name))
        and symbol(name) in exports()
    ]


def _is_copied(crate: Module, root: str, name: str) -> bool:
    """Whatever else the crate exports is linked as it is."""
    return name == root or crate.is_static(name)


def _has_private_state(crate: Module, root: str) -> bool:
    """A copy of the function would not share it with the library."""
    reached = crate.reachable([root], partial(_is_copied, crate, root))
    variables = (n for n in reached if n in crate.variables and crate.is_static(n))
    return any(crate.variable(name).keyword != "constant" for name in variables)


def _part(crate: Module, copies: dict[str, str]) -> Module:
    """Copies of these functions under new names, so that their addresses stay the library's."""
    part = crate.copy()
    for name, copy in copies.items():
        target = crate.variable(name).aliasee if name in crate.variables else name
        lines.copy_function(part, target or name, copy)
        part.set_linkage(copy, "")
    part.keep_reachable(copies.values())
    for name in part:
        if part.is_defined(name) and not part.is_static(name) and name not in copies.values():
            part.declare(name)
    part.keep_reachable(copies.values())
    lines.drop_surroundings(part)
    return part


def _with_bodies(module: Module, names: list[str], rules: Rules) -> Module:
    wanted: dict[Path, dict[str, str]] = defaultdict(dict)
    for name in (seen := list(names)):
        if not _has_private_state(crate := crate_ir(rlib := exports()[symbol(name)]), name):
            wanted[rlib][name] = module.fresh_name(affixed(name, ".0"))
            reached = crate.reachable([name], partial(_is_copied, crate, name))
            linked = [each for each in reached if not crate.is_static(each) and each not in seen]
            seen += _to_open(crate, linked, rules)
    native = Native(str(module))
    for rlib, copies in wanted.items():
        native.link(Native(str(_part(crate_ir(rlib), copies)), native))
    module = Module(str(native))
    lines.redirect_calls(module, {n: copy for each in wanted.values() for n, copy in each.items()})
    return module


def open_standard_library(module: Module, rules: Rules) -> Module:
    """A batch runs the library's own code."""
    declared = (name for name in module.functions if not module.has_body(name))
    if not rules.is_batch and (names := _to_open(module, declared, rules)):
        module = _with_bodies(module, names, rules)
    for name in module.bodies():
        if rules.stem(symbol(name)) in rules.tables["always_inlined"]:
            module.change_attributes(name, add=["alwaysinline"], drop=["noinline", "optnone"])
    return module
