"""Makes one program of several units, resolves its requests, and compiles it."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import cache, partial, reduce
from operator import or_

from gradalog.base.timings import stage
from gradalog.driver.cc.independent import Part, independent_functions, second_half
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.back_end import compiled, compiling
from gradalog.driver.native.bindings import Bindings, is_weak
from gradalog.driver.program import Program, finished
from gradalog.extract.frontends.inputs import Unit, link_ir, open_program
from gradalog.extract.frontends.toolchain import matching_clang
from gradalog.extract.rule_set import Rules
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.types import PTR, VOID
from gradalog.ir.values import Global, spell, symbol

_UNOPTIMISED = '"gradalog-O0"'
"""An attribute, since linking renames static functions."""


def _tagged(ir: bytes) -> bytes:
    module = Module(ir.decode(errors="surrogateescape"))
    module.change_all_attributes(add=[_UNOPTIMISED])
    return str(module).encode(errors="surrogateescape")


def _keep_unoptimised(module: Module, name: str) -> None:
    attributes = module.attributes(module.first_line(name))
    if _UNOPTIMISED in attributes and not {"alwaysinline", "optsize", "minsize"} & set(attributes):
        module.change_attributes(name, add=["noinline", "optnone"])


def _weak_definitions(module: Module, root: str, ruled: Collection[str]) -> list[str]:
    """A function with a rule is called by its name, and a variable that may change is read where
    it lies, whichever definition that is."""
    return [
        name
        for name in module.reachable([root], lambda name: symbol(name) not in ruled)
        if is_weak(module, name)
        and symbol(name) not in ruled
        and not (name in module.variables and module.variable(name).keyword == "global")
    ]


def _override_check(module: Module, name: str) -> Instruction:
    """A call that stops the program unless `name` is bound to its definition in the module."""
    check = module.fresh_name("gradalog.weak")
    own, pair = f"{check}.own", f"{check}.pair"
    if name in module.variables and module.variable(name).keyword == "alias":
        own = references(module.text(name))[-1]
    else:
        module.variables[own] = f"@{own} = private alias i8, ptr @{name}"
    module.variables[pair] = f"@{pair} = private global [2 x ptr] [ptr @{name}, ptr @{own}]"
    builder, _ = Builder.define(module, check, VOID, [])
    places = [builder.offset(Global(PTR, pair), index, PTR) for index in (0, 1)]
    bound, ours = (builder.emit("load", PTR, place, flags=["volatile"]) for place in places)
    text = builder.string(
        f"gradalog: a derivative was made from the weak definition of `{symbol(name)}`, which "
        "another has overridden; link both with `gradalog cc`, or give it a rule\n"
    )
    builder.call("gradalog.stop_if", VOID, builder.compare("ne", bound, ours), text)
    builder.ret()
    return Instruction("call", callee=Global(PTR, check))


def _check_overrides(program: Program) -> None:
    """Stops a derivative whose weak definitions were overridden where gradalog could not see it."""
    module, check = program.module, cache(partial(_override_check, program.module))
    for request, entries in program.entries.items():
        root, ruled = spell(request.function), program.rules.in_mode(request.mode).shielded
        weak = _weak_definitions(program.source, root, ruled) if root in program.source else []
        for name in (entry.name for entry in entries if weak and module.has_body(entry.name)):
            first = module.function(name).blocks[0].instructions
            start = next(at for at, each in enumerate(first) if each.opcode != "alloca")
            first[start:start] = map(check, weak)


def open_units(units: Sequence[Unit], line: CommandLine, rules: Rules) -> Program:
    with stage("reading IR"):
        module = open_program(link_ir((u.name, u.ir if u.level else _tagged(u.ir)) for u in units))
    return Program(module, rules, reduce(or_, (unit.tuning for unit in units)) | line.tuning)


def _resolve(program: Program, units: Sequence[Unit], keep_debug_info: bool) -> None:
    """The functions that were compiled at -O0 are closed to the optimiser."""
    own = list(program.module.functions) if not all(unit.level for unit in units) else []
    program.resolve(keep_debug_info=keep_debug_info)
    _check_overrides(program)
    for name in filter(program.module.has_body, own):
        _keep_unoptimised(program.module, name)


def _in_parts(program: Program, units: Sequence[Unit], level: int, cpu: str) -> list[bytes]:
    """One may be compiled while the derivatives are made, and another beside the rest."""
    with ExitStack() as stack:
        early, awaited = None, []
        if functions := independent_functions(program.module):
            early = Part(program.module, functions)
            awaited.append(stack.enter_context(compiling(early.module, level, cpu)))
        _resolve(program, units, keep_debug_info=False)
        if early:
            early.take_out_of(program.module)
        if functions := second_half(program.module):
            late = Part(program.module, functions)
            native = finished(late.module, program.source, keep_debug_info=False)
            awaited.append(stack.enter_context(compiling(native, level, cpu)))
            late.take_out_of(program.module)
        return [compiled(program.finish(), ".o", level, cpu), *(code() for code in awaited)]


def merged_code(
    program: Program, units: Sequence[Unit], bindings: Bindings, suffix: str | None, cpu: str
) -> list[bytes]:
    """At the units' highest level: one file with this suffix, or else objects to link in order."""
    levels, debug = [unit.level for unit in units], any(unit.debug for unit in units)
    level = max(levels) and max(2, *levels)
    options = [*dict.fromkeys(option for unit in units for option in unit.back_end)]
    is_plain = all(levels) and not (debug or options or bindings.wrapped)
    if suffix is None and is_plain and matching_clang():
        return _in_parts(program, units, level, cpu)
    _resolve(program, units, debug)
    bindings.hide_wrapped(program.module)
    return [compiled(program.finish(debug), suffix or ".o", level, cpu, options)]
