"""Gives exceptions and unstructured jumps a shape that the rules can work with."""

from gradalog.base.graphs import postorder
from gradalog.extract.passes.context import Context
from gradalog.extract.rule_set import Rules
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function
from gradalog.ir.flow import Flow
from gradalog.ir.llvm import after_passes
from gradalog.ir.metadata import PLACE
from gradalog.ir.module import Module
from gradalog.ir.types import I1, I32, VOID
from gradalog.ir.unwinding import prune_phis
from gradalog.ir.values import integer, symbol

_CANONICAL = ["unify_function_exit_nodes", "loop_simplify", "lcssa", "instruction_namer"]


def _stop_at(builder: Builder, block: Block, index: int) -> None:
    place = builder.module.metadata.place(block.instructions[index].attached(PLACE))
    message = (
        f"gradalog: {place or symbol(builder.function.name)}: an exception was thrown and caught "
        "inside a differentiated function, which has no derivative on that path\n"
    )
    builder.block, block.instructions = block, block.instructions[:index]
    builder.call("gradalog.stop_if", VOID, integer(1, I1), builder.string(message))
    builder.emit("unreachable", VOID)


def drop_unreachable(function: Function) -> None:
    graph = {block.name: block.successors for block in function.blocks}
    reached = set(postorder([function.blocks[0].name], graph))
    function.blocks = [block for block in function.blocks if block.name in reached]
    prune_phis(function)


def cut_handlers(module: Module, function: Function, rules: Rules) -> None:
    """A handler that would go on to a return stops the program, and says why."""
    if not any(block.terminator.opcode == "invoke" for block in function.blocks):
        return
    builder, catchers = Builder(module, function), rules.tables["begins_catch"]
    # Stopping where the handler starts lets an exception of another type pass. Failing that, as in
    # a language whose handlers we do not know, it is the landing pad that stops.
    for at_pad in (False, True):
        live = Flow(function).loop_of
        for block in [each for each in function.blocks if each.name in live]:
            for index, each in enumerate(block.instructions):
                if each.opcode == "landingpad" if at_pad else each.callee_name in catchers:
                    _stop_at(builder, block, index + at_pad)
                    break
        drop_unreachable(function)


def _tangled_entries(function: Function) -> list[str]:
    """Of a loop that has several."""
    return next((loop.entries for loop in Flow(function).loops if len(loop.entries) > 1), [])


def _make_reducible(module: Module, function: Function) -> None:
    """Leads all entries of a loop through one header. No value may live across blocks."""
    builder = Builder(module, function)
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


def canonicalise_flow(context: Context, module: Module) -> Module:
    """Leaves one return in each function, and natural loops in loop-closed form."""
    tangled = [name for name in context.lowered if _tangled_entries(module.function(name))]
    if not tangled:
        return after_passes(module, *_CANONICAL)
    module = after_passes(module, "register_to_memory", "instruction_namer")
    for name in tangled:
        _make_reducible(module, module.function(name))
    return after_passes(module, "sroa", *_CANONICAL)
