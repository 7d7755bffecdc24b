"""From a kernel to object code that guard.c can enter."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from gradalog.driver.program import Program
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction, Parameter
from gradalog.ir.module import Module, renamed, taken_functions
from gradalog.ir.types import I1, I32, I64, PTR, VOID
from gradalog.ir.values import NULL, Global, affixed, integer, spell
from gradalog.kernels.interface import UNKNOWN, Build, Fault, Linkage, import_symbol
from gradalog.kernels.kernel import Kernel, allocator_declarations, call_failure
from gradalog.kernels.traps import soften_traps, spare_stack

_KERNEL, _ONE_AT_A_TIME = "gradalog_kernel", "gradalog_one_at_a_time"
_TRACKED = {"malloc": "gradalog_take", "calloc": "gradalog_take_zeroed", "free": "gradalog_give"}
_LANES = {"gradalog.lanes.allocate": "gradalog_take", "gradalog.lanes.free": "gradalog_give"}
_LEVEL = 3


def is_mutable(module: Module, name: str) -> bool:
    variable = module.variable(name)
    return variable.is_defined and variable.keyword == "global" and not name.startswith("llvm.")


def shared_definitions(module: Module) -> list[str]:
    """Variables, and the functions whose addresses these may hold."""
    variables = [name for name in module.variables if is_mutable(module, name)]
    has_state = variables or "llvm.global_ctors" in module
    return [*variables, *filter(module.has_body, taken_functions(module) if has_state else ())]


def _renamed(module: Module, names: dict[str, str]) -> Module:
    return Module(renamed(str(module), names)) if names else module


def _add_entry(module: Module, kernel: Kernel, linkage: Linkage) -> None:
    builder, (words, indirect) = Builder.define(module, _KERNEL, VOID, [PTR, I32])
    may_repeat = any(name.startswith(UNKNOWN) for name in kernel.lengths)
    for name in filter(module.__contains__, linkage.generators) if may_repeat else ():
        size = integer(linkage.generators[name])
        builder.call("gradalog_remember", VOID, builder.call(name, PTR), size)
    operands = []
    for index, type_ in enumerate(kernel.parameters):
        place = builder.offset(words, index, I64)
        if type_ == PTR:
            is_direct = builder.compare("eq", indirect, 0)
            place = builder.select(is_direct, place, builder.load(PTR, place, 1))
        operands.append(builder.load(type_, place, 1))
    builder.call(kernel.name, VOID, *operands)
    builder.ret()


def _cell(name: str) -> str:
    return spell(import_symbol(name))


def _add_import(module: Module, name: str) -> None:
    header, cell = module.header(name), _cell(name)
    module.variables[cell] = f"@{cell} = global ptr null"
    builder, values = Builder.define(module, name, header.result, header.signature.parameters)
    callee = builder.load(PTR, Global(PTR, cell))
    builder.ret(builder.add(Instruction("call", header.result, tuple(values), callee=callee)))


def _guard_runtime(module: Module) -> None:
    """Has the derivative's stops end the call, and tells the guard which tapes are open."""
    builder, (condition, text) = Builder.define(module, "gradalog.stop_if", VOID, [I1, PTR])
    with builder.when(condition):
        call_failure(builder, Fault.STOP, text)
    builder.ret()
    builder.function.prefix, builder.function.suffix = ("hidden",), "alwaysinline"
    for start, end in (("open", "close"), ("create", "release")):
        start, end = f"gradalog.tape.{start}", f"gradalog.tape.{end}"
        if start not in module:
            continue
        header = module.header(start)
        held = {name: f"{name}.held" for name in (start, end)}
        module.rename_in(module.bodies(), held)
        builder, values = Builder.define(
            module, held[start], header.result, header.signature.parameters, "alwaysinline"
        )
        result = builder.call(start, header.result, *values)
        builder.call("gradalog_hold", VOID, values[0] if values else result, Global(PTR, end))
        builder.ret(result)
        builder, (tape,) = Builder.define(module, held[end], VOID, [PTR], "alwaysinline")
        builder.call("gradalog_drop", VOID, tape)
        builder.call(end, VOID, tape)
        builder.ret()


def _track(module: Module, allocators: dict[str, str]) -> None:
    """Puts guard.c's allocator in the place of these."""
    names = {name: ours for name, ours in allocators.items() if name in module}
    for name in names:
        del module.functions[name]
    zeroing = Function("gradalog_take_zeroed", PTR, [Parameter(I64)] * 2, prefix=("noalias",))
    for declaration in (*allocator_declarations(), zeroing):
        module.add(declaration)
    module.rename_in(module.bodies(), names)


def _object_code(program: Program) -> bytes:
    return program.finish(_LEVEL, "native", False).object_code(_LEVEL, "native")


def finish(kernel: Kernel, linkage: Linkage, warnings: Collection[str]) -> Build:
    """Uses up the kernel's program."""
    module = kernel.program.module
    _add_entry(module, kernel, linkage)
    for name in filter(module.__contains__, linkage.shared):
        module.declare(name)
    module.keep_reachable([_KERNEL])
    # What is left to write to are the shadows of globals, of which there is one set.
    writes = any(is_mutable(module, name) for name in module.variables)
    module.variables[_ONE_AT_A_TIME] = f"@{_ONE_AT_A_TIME} = constant i8 {writes:d}"
    imports = tuple(filter(module.__contains__, linkage.imports))
    for name in imports:
        if name in module.functions:
            _add_import(module, name)
        else:
            cell = _cell(name)
            module.variables[cell] = f"@{cell} = global {NULL}"
            del module.variables[name]
            module = _renamed(module, {name: cell})
    module.hide_all_but([_KERNEL, _ONE_AT_A_TIME, *map(_cell, imports)])
    _guard_runtime(module)
    soften_traps(module)
    spare_stack(module)
    _track(module, _LANES | (_TRACKED if linkage.owns_heap else {}))
    names = {name: affixed(name, linkage.suffix) for name in linkage.shared if name in module}
    kernel.program.module = _renamed(module, names)
    inputs = tuple(replace(leaf, weak=False) for leaf in kernel.inputs)
    code = _object_code(kernel.program)
    return Build(code, inputs, kernel.result, tuple(kernel.lengths), imports, tuple(warnings))


def state_code(program: Program, linkage: Linkage) -> bytes:
    """The shared definitions, with the constructors that set them up. Uses up the program."""
    module = program.module
    startup = [name for name in module.variables if name.startswith("llvm.global_")]
    shared = [name for name in linkage.shared if name in module]
    module.keep_reachable([*shared, *startup])
    module.hide_all_but(shared)
    program.module = _renamed(module, {name: affixed(name, linkage.suffix) for name in shared})
    return _object_code(program)
