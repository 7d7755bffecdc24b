"""Keeps it plain to see that a loop's iterations share nothing, where the source shows that."""

from collections import defaultdict
from functools import cache, partial

from gradalog.extract.rule_set import Rules
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.flow import Flow, Loop
from gradalog.ir.metadata import LIFE
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, VOID
from gradalog.ir.values import Value, symbol

_LIFE_STARTS = "llvm.lifetime.start.p0"


def mark_lives(module: Module, function: Function, rules: Rules) -> None:
    """Where a variable's life starts in a loop, leaves a copy of its address that says so."""
    flow, builder = cache(partial(Flow, function)), Builder(module, function)
    for block in function.blocks:
        for index, each in enumerate(block.instructions):
            stem = each.callee_name and rules.stem(symbol(each.callee_name))
            if stem in rules.tables["starts_life"] and flow().loop_of.get(block.name):
                name, tags = builder.fresh("life"), ((LIFE, module.metadata.add()),)
                mark = Instruction("freeze", PTR, each.operands[-1:], name, metadata=tags)
                block.instructions[index] = mark


def unmark_lives(module: Module, function: Function) -> None:
    """Puts LLVM's own marks back, which the optimiser keeps."""
    builder = Builder(module, function)

    def visit(mark: Instruction) -> bool:
        return bool(mark.attached(LIFE) and builder.call(_LIFE_STARTS, VOID, *mark.operands))

    builder.rewrite(visit)


def _always_or_never(function: Function, flow: Flow, loop: Loop, label: str) -> bool:
    """Whether only values from before the loop decide that its header leads straight through
    the block."""
    blocks = {block.name: block for block in function.blocks if block.name in loop.blocks}
    own = {each.value for block in blocks.values() for each in block.instructions}
    while (end := blocks[label].terminator).opcode != "invoke" and own.isdisjoint(end.operands):
        if label == loop.header or len(flow.predecessors[label]) > 1:
            return label == loop.header
        (label,) = flow.predecessors[label]
    return False


def drop_idle_phis(module: Module, function: Function) -> None:
    """For an inner loop that may not run at all, LLVM carries what the last iteration would have
    left in memory. A phi that is only used on such a path, and there goes round as it is, keeps its
    first value."""
    users: dict[Value, list[tuple[Instruction, str, str]]] = defaultdict(list)
    for block in function.blocks:
        for each in block.instructions:
            labels = each.labels if each.opcode == "phi" else [""] * len(each.operands)
            for value, label in zip(each.operands, labels, strict=True):
                users[value].append((each, label, block.name))
    flow, firsts = cache(partial(Flow, function)), {}
    for block in function.blocks:
        for phi in block.phis:
            edges = {edge[1:] for edge in users[phi.value]}
            carried = [user.value for user, *_ in users[phi.value] if user.value in phi.operands]
            if len(edges) != 1 or len(phi.operands) != 2 or not carried:
                continue
            (source, merge), loop = edges.pop(), flow().loop_of.get(block.name)
            if not loop or loop.entries != [block.name] or source not in loop.blocks:
                continue
            # The phi that carries it must be set once in each iteration, and after the header's.
            if merge == block.name or flow().loop_of.get(merge) is not loop:
                continue
            back = phi.operands.index(carried[0])
            if phi.labels[back] in loop.blocks and _always_or_never(function, flow(), loop, source):
                firsts[phi.name] = phi.operands[1 - back]
    if firsts:
        Builder(module, function).rewrite(lambda each: firsts.get(each.name, False))
