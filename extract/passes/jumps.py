"""Gives unstructured jumps a shape that the rules can work with."""

from gradalog.extract.passes.context import Context
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function
from gradalog.ir.flow import Flow
from gradalog.ir.llvm import after_passes
from gradalog.ir.module import Module
from gradalog.ir.types import I32
from gradalog.ir.unwinding import separate_pads
from gradalog.ir.values import Local, integer

_CANONICAL = ["unify_function_exit_nodes", "loop_simplify", "lcssa", "instruction_namer"]


def _tangled_entries(function: Function) -> list[str]:
    """Of a loop that has several."""
    return next((loop.entries for loop in Flow(function).loops if len(loop.entries) > 1), [])


def _make_reducible(module: Module, function: Function) -> None:
    """Leads all entries of a loop through one header. No value may live across blocks."""
    builder = Builder(module, function)
    separate_pads(builder)
    while entries := _tangled_entries(function):
        blocks = list(function.blocks)
        chosen = builder.variable(I32, "entry")
        header = builder.block = builder.new_block("dispatch")
        builder.switch(builder.load(I32, chosen), entries)
        for block in blocks:
            for entry in [each for each in entries if each in block.successors]:
                builder.block = builder.new_block("enter")
                builder.store(integer(entries.index(entry), I32), chosen)
                builder.jump(header.name)
                block.instructions[-1] = block.terminator.retargeted({entry: builder.block.name})


def _hoist_variables(function: Function) -> None:
    """Those of a fixed size in the entry block last for the call, but not once that is split."""
    function.blocks[0].instructions.sort(
        key=lambda each: each.opcode != "alloca" or any(isinstance(n, Local) for n in each.operands)
    )


def canonicalise_flow(context: Context, module: Module) -> Module:
    """Leaves one return in each function, and natural loops in loop-closed form."""
    for name in context.lowered:
        _hoist_variables(module.function(name))
    tangled = [name for name in context.lowered if _tangled_entries(module.function(name))]
    if not tangled:
        return after_passes(module, *_CANONICAL)
    module = after_passes(module, "register_to_memory", "instruction_namer")
    for name in tangled:
        _make_reducible(module, module.function(name))
    return after_passes(module, "sroa", *_CANONICAL)
