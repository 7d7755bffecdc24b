"""Has guard.c stand between a team's launcher and each member, so that a failure on any thread
ends the call, once all members are back."""

from dataclasses import replace

from gradalog.emit.statics import is_of_member
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction, Parameter
from gradalog.ir.module import Module
from gradalog.ir.types import I32, PTR, VOID
from gradalog.ir.values import NULL, Global, integer
from gradalog.kernels.interface import table

_LAUNCH, _INDEX = "gradalog.team.launch", "gradalog.team.index"
_GUARDED, _HOLD = "gradalog_launch", "gradalog_hold_members"


def _define_reset(module: Module) -> str:
    """What a member that has failed still has to do."""
    builder, _ = Builder.define(module, module.fresh_name("gradalog.reset_member"), VOID, [])
    for name in filter(is_of_member, list(module.variables)):
        builder.store(NULL, builder.call("llvm.threadlocal.address.p0", PTR, Global(PTR, name)))
    builder.ret()
    return builder.function.name


def _held(module: Module, call: Instruction) -> list[Instruction]:
    module.add(Function(_HOLD, VOID, [Parameter(I32)]))
    callee = Global(PTR, _HOLD)
    before, after = (Instruction("call", VOID, (integer(x, I32),), callee=callee) for x in (1, -1))
    return [before, call, after]


def guard_teams(module: Module) -> bool:
    """Tells whether there are any that guard.c now launches. No failure may leave the others."""
    for (name,) in table("holds_members"):
        if name in module:
            lines.rewrite(module, module.bodies(), lines.calls_of(f"{name}("), _held)
    if _LAUNCH not in module:
        return False
    launchers = [Global(PTR, name) for name, _ in table("guarded_launcher") if name in module]
    module.functions.setdefault(_INDEX, Function(_INDEX, I32, []))
    helpers = tuple(Global(PTR, name) for name in (_LAUNCH, _INDEX, _define_reset(module)))
    module.add(Function(_GUARDED, VOID, [Parameter(PTR)] * 6))

    def guarded(_: Module, call: Instruction) -> list[Instruction]:
        if call.operands[0] not in launchers:
            return _held(module, call)
        operands = *call.operands, *helpers
        return [replace(call, operands=operands, callee=Global(PTR, _GUARDED), attributes=())]

    lines.rewrite(module, module.bodies(), lines.calls_of(f"{_LAUNCH}("), guarded)
    return bool(launchers)
