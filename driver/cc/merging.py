"""Makes one program of several units, and resolves its requests."""

import os
from collections.abc import Sequence
from functools import reduce
from operator import or_
from pathlib import Path

from gradalog.base.timings import stage
from gradalog.driver.cc.overrides import check_weak_definitions
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.bindings import Bindings
from gradalog.driver.program import Program
from gradalog.extract.frontends.elf import Symbols
from gradalog.extract.frontends.inputs import link_ir, open_program
from gradalog.extract.frontends.units import Unit
from gradalog.extract.rule_set import Rules
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module
from gradalog.ir.values import symbol

_UNOPTIMISED = '"gradalog-O0"'
"""An attribute, since linking renames static functions."""


def unit_symbols(unit: Unit) -> Symbols:
    """Those that its object code would have."""
    module = Module(unit.ir.decode(errors="replace"))
    defined, needed = set[str](), set[str]()
    for name in (*module.variables, *module.functions):
        linkage = module.linkage(name)
        if module.is_static(name) or "extern_weak" in linkage:
            continue
        is_here = module.is_defined(name) and "available_externally" not in linkage
        (defined if is_here else needed).add(symbol(name))
    return Symbols(frozenset(defined), frozenset(needed))


def _tagged(ir: bytes) -> bytes:
    module = Module(ir.decode(errors="surrogateescape"))
    module.change_all_attributes(add=[_UNOPTIMISED])
    return str(module).encode(errors="surrogateescape")


def _keep_unoptimised(module: Module, name: str) -> None:
    attributes = module.attributes(module.text(name).partition("\n")[0])
    if _UNOPTIMISED in attributes and not {"alwaysinline", "optsize", "minsize"} & set(attributes):
        module.change_attributes(name, add=["noinline", "optnone"])


def code_level(units: Sequence[Unit]) -> int:
    level = max(unit.level for unit in units)
    return level and max(2, level)


def rules_of(units: Sequence[Unit], line: CommandLine) -> Rules:
    files = [*line.rules, *(Path(path) for unit in units for path in unit.rules)]
    distinct = {os.path.realpath(path): path for path in reversed(files)}
    with stage("loading rules"):
        return Rules([*reversed(distinct.values())], line.engine)


def merge(units: Sequence[Unit], line: CommandLine, rules: Rules, bindings: Bindings) -> Native:
    """Optimised at the units' highest level, but for the functions that were compiled at -O0."""
    with stage("reading IR"):
        module = open_program(link_ir((u.name, u.ir if u.level else _tagged(u.ir)) for u in units))
    program = Program(module, rules, reduce(or_, (unit.tuning for unit in units)) | line.tuning)
    own = list(program.module.functions) if not all(unit.level for unit in units) else []
    program.resolve()
    check_weak_definitions(program)
    for name in filter(program.module.has_body, own):
        _keep_unoptimised(program.module, name)
    bindings.hide_wrapped(program.module)
    return program.finish(code_level(units), line.cpu, any(unit.wants_debug_info for unit in units))
