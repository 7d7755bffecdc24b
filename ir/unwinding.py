"""Invokes and landing pads, in shapes that are easier to rewrite."""

import re
from dataclasses import dataclass, replace

from gradalog.base.graphs import postorder
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.module import Module, references
from gradalog.ir.types import I32, PTR, Struct
from gradalog.ir.values import NAME, Global, Value

PERSONALITY = re.compile(rf"personality ptr @{NAME}")
_CATCH_ALL = "catch ptr null"


def may_unwind(module: Module, call: Instruction) -> bool:
    """Of a direct call, as far as its attributes and its callee's say."""
    if call.callee_name not in module.functions:
        return False
    suffixes = call.suffix, module.header(call.callee_name).suffix
    return not any("nounwind" in (*each.split(), *module.attributes(each)) for each in suffixes)


def catching_all(clauses: str) -> Instruction:
    """A landing pad with these clauses, at which any other exception stops too."""
    suffix = clauses if _CATCH_ALL in clauses else f"{clauses} {_CATCH_ALL}"
    return Instruction("landingpad", Struct((PTR, I32)), suffix=suffix)


def tells_types_apart(landing: Instruction) -> bool:
    return bool(re.search(r"catch ptr @|filter ", landing.suffix))


def caught_types(landing: Instruction) -> list[Value]:
    return [Global(PTR, name) for name in re.findall(rf"catch ptr @({NAME})", landing.suffix)]


@dataclass(frozen=True)
class Pad:
    """The landing pad of one invoke. It stores what it gets in `slot`, and goes on to `handler`."""

    block: Block
    landing: Instruction
    slot: Value
    handler: str


def separate_pads(builder: Builder) -> dict[str, Pad]:
    """Gives each invoke a pad of its own, so that a branch may lead to a handler too. The function
    must have no phis."""
    handlers, pads = dict[str, tuple[Instruction, Value]](), {}
    blocks = {block.name: block for block in builder.function.blocks}
    for block in blocks.values():
        if (landing := block.instructions[0]).opcode == "landingpad":
            slot: Value = builder.variable(landing.type, "landed")
            block.instructions[0] = Instruction("load", landing.type, (slot,), landing.name)
            handlers[block.name] = landing, slot
    for block in (each for each in blocks.values() if each.terminator.opcode == "invoke"):
        call, builder.block = block.terminator, builder.new_block("pad")
        landing, slot = handlers[handler := call.labels[1]]
        builder.store(builder.add(replace(landing, name="")), slot)
        builder.jump(handler)
        block.instructions[-1] = replace(call, labels=(call.labels[0], builder.block.name))
        pads[builder.block.name] = Pad(builder.block, landing, slot, handler)
    return pads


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


def drop_unreachable(function: Function) -> None:
    graph = {block.name: block.successors for block in function.blocks}
    reached = set(postorder([function.blocks[0].name], graph))
    function.blocks = [block for block in function.blocks if block.name in reached]
    prune_phis(function)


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
