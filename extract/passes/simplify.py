"""Lets LLVM optimise what a request reaches, in ways that change no derivative."""

from collections.abc import Collection
from dataclasses import replace

from gradalog.base.errors import InputError
from gradalog.extract.passes.atomics import lower_atomics
from gradalog.extract.passes.context import Context
from gradalog.extract.passes.fortran.calls import FortranCalls
from gradalog.extract.passes.fortran.tables import TABLE
from gradalog.extract.passes.library import use_own_substitutes, with_substitutes
from gradalog.extract.passes.packets import wrap_packet_functions
from gradalog.extract.passes.standard_library import close_functions, open_standard_library
from gradalog.extract.rule_set import CATCHER, Rules
from gradalog.ir import lines
from gradalog.ir.code import Function, Instruction, Parameter
from gradalog.ir.constrained import constrain
from gradalog.ir.debug_info import keep_only_lines
from gradalog.ir.inlining import limit_inlining
from gradalog.ir.layout import POINTER_BYTES
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module, renamed, taken_functions
from gradalog.ir.parser import without_records
from gradalog.ir.rust_symbols import rust_path
from gradalog.ir.types import PTR, mangled
from gradalog.ir.values import Global, affixed, integer_of, spell, symbol

LINEARISED = "gradalog.linearised."
"""The prefix of a residual's derivatives, whose addresses only the runtime gets."""

_EQUALITIES = lines.with_opcode("fcmp", flags=("oeq", "one", "ueq", "une"))
_EXACT_QUOTIENTS = lines.with_opcode("sdiv", flags=("exact",))
_COMPARE = "gradalog.compare."
_PURE = "memory(none) nounwind willreturn speculatable"


def _hidden(module: Module, comparison: Instruction) -> list[Instruction]:
    """Where `x == 1` holds, the optimiser would put 1 for x, and with that lose its slope."""
    type_ = comparison.operands[0].type
    name = f"{_COMPARE}{comparison.flags[-1]}.{mangled(type_)}"
    module.add(Function(name, comparison.type, [Parameter(type_)] * 2, suffix=_PURE))
    return [replace(comparison, opcode="call", flags=(), callee=Global(PTR, name))]


def _revealed(_: Module, call: Instruction) -> list[Instruction]:
    predicate = (call.callee_name or "").split(".")[2]
    return [replace(call, opcode="fcmp", flags=(predicate,), callee=None, suffix="")]


def _inexact(_: Module, quotient: Instruction) -> list[Instruction]:
    """Where a count of structs is exact, the optimiser adds their distance in bytes in its place.
    Such an address could be that of any field."""
    is_struct = (integer_of(quotient.operands[1]) or 0) > POINTER_BYTES
    return [replace(quotient, flags=()) if is_struct else quotient]


def resolve_aliases(module: Module) -> None:
    aliases = {name: to for name in module.variables if (to := module.variable(name).aliasee)}
    others = [name for name in module if name not in aliases]
    module.rename_in(others, aliases)


def companions(module: Module, names: Collection[str], rules: Rules) -> list[str]:
    """The user's functions that the derivatives of these may call."""
    pairs = [(f, helper) for f, helper in rules.companions if spell(f) in names]
    for function, helper in pairs:
        if spell(helper) not in module.functions:
            raise InputError(
                f"{rules.place_of(helper)}: a rule for `{function}` names `{helper}`, which is not "
                "among the inputs"
            )
    return [spell(helper) for _, helper in pairs]


def reached_part(
    program: Module, root: str, excluded: Collection[str], rules: Rules
) -> tuple[Module, list[str]]:
    """A copy of what `root` may run, and the functions in it whose address the program takes.
    A call through a pointer may run any of those but the `excluded`."""
    module = program.copy()
    resolve_aliases(module)
    close_functions(module, rules)
    roots = [root, use_own_substitutes(module, rules).get(root, root)]
    fortran = FortranCalls(module, program, rules)
    taken = [name for name in taken_functions(module) if LINEARISED not in name]
    reached = module.reachable(roots, fortran.rewrite)
    stems = (rules.stem(symbol(name)) for name in reached)
    if any(lines.calls_through_pointer(module, name) for name in reached) or any(
        stem in rules.tables["calls_pointer"] for stem in stems
    ):
        possible = (name for name in taken if name not in excluded)
        reached = module.reachable([*roots, *possible], fortran.rewrite)
    module.keep_reachable([*reached, *companions(module, reached, rules)])
    lines.drop_surroundings(module)
    return module, [name for name in taken if name in module]


def _keep_ruled_calls(module: Module, rules: Rules) -> None:
    """A user's rule for `round` also holds where the call has become `llvm.round`."""
    for name in sorted(rules.shielded & rules.intrinsics.keys()):
        if (intrinsic := rules.intrinsics[name]) in module:
            module.functions.setdefault(name, replace(module.header(intrinsic), name=name))
            module.rename_in(module.bodies(), {intrinsic: name})
        if name in module.functions and not module.has_body(name):
            header = module.header(name)
            module.add(replace(header, suffix=f"{header.suffix} nobuiltin"))


def simplify(
    module: Module, program: Module | None, exported: Collection[str], rules: Rules, unroll: bool
) -> Module:
    """Uses up `module`, a part of `program`. Variables and `exported` functions keep names.
    Without a `program`, library functions get no substitutes."""
    wrappers = [name for name in module.bodies() if name.startswith(CATCHER)]
    wrappers += wrap_packet_functions(module, rules) if program else []
    for name in module:
        if module.is_defined(name):
            module.set_text(name, without_records(module.text(name)))
            is_variable = name in module.variables and not name.startswith(TABLE)
            shared = name in exported or is_variable or name in wrappers
            module.set_linkage(name, "" if shared else "internal")
    # With `noinline` alone, `x * stop(x)` would still become `x * x`.
    shielded = filter(module.has_body, map(spell, sorted(rules.shielded)))
    moved = {affixed(name, ".shielded"): name for name in (*shielded, *wrappers)}
    for aside, name in moved.items():
        module.move_body(name, aside)
    _keep_ruled_calls(module, rules)
    limit_inlining(module)
    constrain(module)
    lines.rewrite(module, module.functions, _EQUALITIES, _hidden)
    lines.rewrite(module, module.functions, _EXACT_QUOTIENTS, _inexact)
    if program and not rules.is_batch:
        lower_atomics(module)
    native = with_substitutes(module, program, rules) if program else Native(str(module))
    # The last adjoints of a reversed loop would sink past its exit, and its trip count be lost.
    sink = not any(name.startswith("gradalog.tape.") for name in module.functions)
    result = Module(str(native.simplify(unroll, sink).run(["instruction_namer"])))
    lines.rewrite(result, result.functions, lines.calls_of(_COMPARE), _revealed)
    lines.drop_callees(result)
    for aside, name in moved.items():
        result.functions[name] = renamed(result.text(aside), moved)
        del result.functions[aside]
    for name in wrappers:
        result.set_linkage(name, "internal")
    return result


def optimise(context: Context, module: Module) -> Module:
    # Short loops are unrolled for reverse mode, where each loop costs tape. Rust swaps two structs
    # in one, which would run their fields together.
    unroll = context.mode != "forward" or any(rust_path(symbol(name)) for name in module.functions)
    # Nothing may use these yet, so the optimiser drops them.
    unused = (n for n in context.exported if n in module.functions and not module.has_body(n))
    declarations = [replace(module.header(name), suffix="") for name in unused]
    keep_only_lines(module)
    module = open_standard_library(module, context.rules)
    module = simplify(module, context.program, context.exported, context.rules, unroll)
    for header in declarations:
        if header.name not in module:  # nor, perhaps, a struct that it passes through memory
            module.add(header)
            module.types.update(context.program.types | module.types)
    return module
