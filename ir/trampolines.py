"""A pointer to a Fortran procedure that uses its host's variables leads to a trampoline: a few
instructions on the host's stack, which hold the procedure and the chain to those variables."""

from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, VOID, Signature
from gradalog.ir.values import Global, Value

MAKE, ENTER, CHAIN = "llvm.init.trampoline", "llvm.adjust.trampoline", "nest"
_PROCEDURE_AT, _CHAIN_AT = 2, 12
"""As LLVM writes them for x86-64. Elsewhere no procedure is recognised, and the call stops."""
_SHOW = "gradalog.trampoline"


def takes_chain(function: Function) -> bool:
    return any(CHAIN in each.attributes for each in function.parameters[-1:])


def pointer_signature(function: Function) -> Signature:
    """The type at which a pointer to it is called."""
    taken = function.signature.parameters
    return Signature(function.result, taken[:-1]) if takes_chain(function) else function.signature


def _shown(module: Module, make: Instruction) -> list[Instruction]:
    place, _, chain = make.operands
    return [make, Instruction("call", VOID, (place, chain), callee=Global(PTR, _SHOW))]


def show_chains(module: Module) -> None:
    """Stores each chain once more, so that the rules see it and the shadow gets one too."""
    if MAKE in module and module.triple.startswith("x86_64"):
        builder, (place, chain) = Builder.define(module, _SHOW, VOID, [PTR, PTR], "alwaysinline")
        builder.store(chain, builder.offset(place, _CHAIN_AT), 1)
        builder.ret()
        lines.rewrite(module, module.bodies(), lines.calls_of(MAKE), _shown)


def procedure_in(builder: Builder, pointer: Value) -> Value:
    """Any other function has code there, which is no procedure's address."""
    return builder.load(PTR, builder.offset(pointer, _PROCEDURE_AT), 1)


def chain_in(builder: Builder, pointer: Value) -> Value:
    return builder.load(PTR, builder.offset(pointer, _CHAIN_AT), 1)
