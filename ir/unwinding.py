"""Lets code treat an invoke as a call that remembers where it unwinds to, and turns it back."""

import re
from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.values import NAME

PERSONALITY = re.compile(rf"personality ptr @{NAME}")


def as_calls(function: Function) -> Function:
    """A copy in which each invoke is a call that keeps the unwind label, and then a branch."""
    blocks = []
    for block in function.blocks:
        instructions, last = list(block.instructions), block.terminator
        if last.opcode == "invoke":
            call = replace(last, opcode="call", labels=last.labels[1:])
            instructions[-1:] = [call, Instruction("br", labels=last.labels[:1])]
        blocks.append(Block(block.name, instructions))
    return replace(function, blocks=blocks)


def restore_invokes(builder: Builder) -> None:
    """The first call of a block that has an unwind label becomes an invoke again."""
    blocks = {block.name: block for block in builder.function.blocks}
    for block in list(blocks.values()):
        labelled = (
            i for i, each in enumerate(block.instructions) if each.opcode == "call" and each.labels
        )
        if (index := next(labelled, None)) is None:
            continue
        call, rest = block.instructions[index], builder.new_block("returned")
        rest.instructions = block.instructions[index + 1 :]
        block.instructions[index:] = [
            replace(call, opcode="invoke", labels=(rest.name, *call.labels))
        ]
        for name in rest.successors:
            for at, phi in enumerate(blocks[name].phis):
                blocks[name].instructions[at] = phi.retargeted({block.name: rest.name})
    prune_phis(builder.function)


def prune_phis(function: Function) -> None:
    """Drops the inputs of edges that no longer exist."""
    edges = {(b.name, label) for b in function.blocks for label in b.terminator.labels}
    for block in function.blocks:
        for index, phi in enumerate(block.phis):
            inputs = zip(phi.operands, phi.labels, strict=True)
            kept = [(value, label) for value, label in inputs if (label, block.name) in edges]
            operands, labels = tuple(v for v, _ in kept), tuple(label for _, label in kept)
            block.instructions[index] = replace(phi, operands=operands, labels=labels)


def lend_personality(module: Module, root: Function, program: Module) -> None:
    """Releasing the tape as an exception passes takes a personality routine. One that the program
    names is sure to be linked."""
    if PERSONALITY.search(root.suffix) or "nounwind" in module.attributes(root.suffix):
        return
    headers = map(program.first_line, program.functions)
    for found in filter(None, map(PERSONALITY.search, headers)):
        (name,) = references(found[0])
        module.functions.setdefault(name, f"declare i32 @{name}(...)")
        root.suffix += f" {found[0]}"
        return
