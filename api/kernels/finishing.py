"""From a kernel to object code that guard.c can enter."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from gradalog.driver.native.back_end import compiled
from gradalog.driver.pipeline import with_bodies
from gradalog.driver.program import Program
from gradalog.emit.statics import is_of_member
from gradalog.emit.teams.launching import launch_teams
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module, renamed, taken_functions
from gradalog.ir.teams import team_functions
from gradalog.ir.types import I1, I64, PTR, VOID, Type
from gradalog.ir.values import NULL, Global, Value, integer, integer_of
from gradalog.kernels.guarded_teams import guard_teams
from gradalog.kernels.interface import CAPSULE, IMPORT, LAYER, UNKNOWN, Build, Fault, Linkage, table
from gradalog.kernels.kernel import Kernel, declare_guard, fail_if

_MOST_ON_STACK = 64 << 10
_KERNEL, _ONE_AT_A_TIME = "gradalog_kernel", "gradalog_one_at_a_time"
_STARTS_THREADS = "gradalog_starts_threads"
_LEVEL = 3
_Verbs = tuple[str, ...]


def _size(module: Module, alloca: Instruction) -> int:
    """0 if it is not known when compiling, or the heap's blocks are not aligned for it."""
    assert alloca.element is not None
    count = (integer_of(alloca.operands[0]) or 0) if alloca.operands else 1
    return count * module.layout.size(alloca.element) if alloca.alignment <= 64 else 0


def _spare_stack(module: Module, name: str) -> None:
    """Puts large local arrays on the heap, since shadows make a frame several times as big."""
    allocas = lines.find(module, name, lines.with_opcode("alloca"))
    if all(_size(module, each) <= _MOST_ON_STACK for each in allocas):
        return
    builder = Builder(module, function := module.function(name))
    entry = function.blocks[0].instructions
    sizes = {x.value: _size(module, x) for x in entry if x.opcode == "alloca"}
    large = [value for value, size in sizes.items() if size > _MOST_ON_STACK]

    def visit(each: Instruction) -> bool:
        if each.value in large:
            size, take = integer(sizes[each.value]), Global(PTR, "gradalog_take")
            builder.add(Instruction("call", PTR, (size,), each.name, callee=take))
            return True
        for value in large if each.opcode == "ret" else ():
            builder.call("gradalog_give", VOID, value)
        return (each.callee_name or "").startswith("llvm.lifetime.") and each.operands[-1] in large

    builder.rewrite(visit)


def _is_mutable(module: Module, name: str) -> bool:
    variable = module.variable(name)
    return variable.is_defined and variable.keyword == "global" and not name.startswith("llvm.")


def shared_definitions(module: Module) -> list[str]:
    """Variables, and the functions whose addresses these may hold."""
    variables = [name for name in module.variables if _is_mutable(module, name)]
    has_state = variables or "llvm.global_ctors" in module
    return [*variables, *filter(module.has_body, taken_functions(module) if has_state else ())]


def _add_entry(kernel: Kernel) -> list[str]:
    """It takes the words of `ENTRY`. Gives the lengths that no input has."""
    module = kernel.program.module
    builder, (words,) = Builder.define(module, _KERNEL, VOID, [PTR])
    places = (builder.offset(words, index, I64) for index in count())

    def word(type_: Type) -> Value:
        place = next(places)
        return builder.load(type_, builder.load(PTR, place, 1) if type_ == PTR else place, 1)

    lengths, owners = dict[str, Value](), dict[str, str]()
    for leaf in kernel.inputs:
        for axis, name in enumerate(leaf.shape):
            first = lengths.setdefault(name, own := word(I64))
            owner = owners.setdefault(name, f"`{leaf.name}` has along axis {axis}")
            text = f"`{leaf.name}` has {{}} element(s) along axis {axis}, and must have the {{}}"
            differs = builder.compare("ne", own, first)
            fail_if(builder, differs, Fault.VALUE, f"{text} that {owner}", own, first)
    if any(name.startswith(UNKNOWN) for name in kernel.lengths):  # The call may be made again.
        for name, size in table("generator_state"):
            if name in module:
                builder.call("gradalog_remember", VOID, builder.call(name, PTR), integer(size))
    others = map(word, kernel.parameters[len(lengths) :])
    builder.call(kernel.name, VOID, *lengths.values(), *others)
    builder.ret()
    return kernel.lengths[len(lengths) :]


def _add_import(module: Module, name: str, cell: str) -> None:
    module.define(cell, "global", NULL)
    if name in module.functions:
        header = module.header(name)
        builder, values = Builder.define(module, name, header.result, header.signature.parameters)
        callee = builder.load(PTR, Global(PTR, cell))
        builder.ret(builder.add(Instruction("call", header.result, tuple(values), callee=callee)))
    else:
        redirect(module, {name: cell})


def redirect(module: Module, names: dict[str, str]) -> None:
    """Each of these goes, and its uses go to another."""
    for name in (names := {old: new for old, new in names.items() if old in module}):
        del (module.functions if name in module.functions else module.variables)[name]
    module.rename_in([*module.variables, *module.functions], names)


def rename_declared(module: Module, pairs: Iterable[tuple[str, str]]) -> None:
    """Calls of the first of each pair go to the second, which need not be declared yet."""
    names = {old: new for old, new in pairs if old in module and old != new}
    for old, new in names.items():
        module.functions.setdefault(new, replace(module.header(old), name=new))
    redirect(module, names)


def _guard_runtime(module: Module) -> None:
    """Has the derivative's stops end the call, and tells the guard what it would have to close."""
    builder, (condition, text) = Builder.define(module, "gradalog.stop_if", VOID, [I1, PTR])
    fail_if(builder, condition, Fault.STOP, text)
    builder.ret()
    builder.function.prefix, builder.function.suffix = ("hidden",), "alwaysinline"
    _hold(module, "gradalog.tape", ("open", "create"), ("close", "release"), VOID)
    _hold(module, "gradalog.team", ("open", "reopen"), ("close",), I64)


def _hold(module: Module, kind: str, starts: _Verbs, ends: _Verbs, closed: Type) -> None:
    """What a start gives, or else takes first, is closed at a failure. That gives a `closed`."""
    close, verbs = f"{kind}.close", {f"{kind}.{verb}": verb for verb in (*starts, *ends)}
    held = {name: f"{name}.held" for name in verbs if name in module}
    module.rename_in(module.bodies(), held)
    for name, wrapper in held.items():
        header = module.header(name)
        types = header.signature.parameters
        builder, values = Builder.define(module, wrapper, header.result, types, "alwaysinline")
        if verbs[name] in ends:
            builder.call("gradalog_drop", VOID, *values)
        result = builder.call(name, header.result, *values)
        if verbs[name] in starts:
            builder.declare(close, closed, [PTR])
            thing = result if header.result == PTR else values[0]
            builder.call("gradalog_hold", VOID, thing, Global(PTR, close))
        builder.ret(result)


def _object_code(program: Program, linkage: Linkage) -> bytes:
    program.module = Module(renamed(str(program.module), linkage.shared))
    return compiled(program.finish(), ".o", _LEVEL, "native")


def finish(kernel: Kernel, warnings: list[str]) -> Build:
    """Uses up the kernel's program."""
    module, linkage, unknown = kernel.program.module, kernel.linkage, _add_entry(kernel)
    for name in filter(module.__contains__, linkage.shared):
        module.declare(name)
    module.keep_reachable([_KERNEL])
    has_teams = bool(team_functions(module))
    launch_teams(module)
    if any(name in module for (name,) in table("waits_for_member")):
        rename_declared(module, table("guarded_launcher"))
    # The library's bodies take imports and buffers too.
    module = kernel.program.module = with_bodies(module)
    # What is left to write to are the shadows of globals, of which there is one set.
    writes = any(_is_mutable(module, name) and not is_of_member(name) for name in module.variables)
    module.variables[_ONE_AT_A_TIME] = f"@{_ONE_AT_A_TIME} = constant i8 {writes:d}"
    module.variables[_STARTS_THREADS] = f"@{_STARTS_THREADS} = constant i8 {guard_teams(module):d}"
    found = [name for name in module.functions if name.startswith((CAPSULE, LAYER))]
    imports = list(dict.fromkeys([*filter(module.__contains__, linkage.imports), *found]))
    cells = {f"{IMPORT}{index}": name for index, name in enumerate(imports)}
    for cell, name in cells.items():
        _add_import(module, name, cell)
    module.hide_all_but([_KERNEL, _ONE_AT_A_TIME, _STARTS_THREADS, *cells])
    _guard_runtime(module)
    declare_guard(module)
    for name in module.bodies():
        _spare_stack(module, name)
    redirect(module, dict(table("guarded_function") + table("guarded_heap") * linkage.owns_heap))
    code = _object_code(kernel.program, linkage)
    wanted = [linkage.imports.get(name, name) for name in imports]
    needs = linkage.states, linkage.flags, has_teams
    return Build(code, kernel.inputs, kernel.result, unknown, wanted, warnings, *needs)


def state_code(program: Program, linkage: Linkage) -> bytes:
    """The shared definitions, with the constructors that set them up. Uses up the program."""
    module = program.module
    startup = [name for name in module.variables if name.startswith("llvm.global_")]
    shared = [name for name in linkage.shared if name in module]
    module.keep_reachable([*shared, *startup])
    module.hide_all_but(shared)
    return _object_code(program, linkage)
