"""Turns a call through a pointer into comparisons and direct calls."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.types import PTR, VOID
from gradalog.ir.unwinding import rename_predecessor
from gradalog.ir.values import Global, Value

FALLBACK = '"gradalog.fallback"'
"""The attribute of the indirect call that is left for targets that nobody foresaw."""


def _promote(builder: Builder, index: int, targets: Sequence[str], is_open: bool) -> None:
    head, tail = builder.block, builder.new_block("after")
    call, blocks = head.instructions[index], {b.name: b for b in builder.function.blocks}
    pointer = call.callee
    assert pointer is not None
    head.instructions, tail.instructions = head.instructions[:index], head.instructions[index + 1 :]
    if call.opcode == "invoke":
        tail.instructions = [Instruction("br", labels=call.labels[:1])]
        call = replace(call, labels=(tail.name, call.labels[1]))
    for name in tail.successors:
        rename_predecessor(blocks[name], head.name, tail.name)
    results: list[tuple[Value, str]] = []

    def finish(variant: Instruction) -> None:
        results.append((builder.add(replace(variant, name="")), builder.block.name))
        if variant.opcode == "call":
            builder.jump(tail.name)

    for target in targets:
        if builder.module.header(target).signature == call.signature:
            direct, other = builder.new_block("direct"), builder.new_block("other")
            builder.branch(
                builder.compare("eq", pointer, Global(PTR, target)), direct.name, other.name
            )
            builder.block = direct
            finish(replace(call, callee=Global(PTR, target)))
            builder.block = other
    if not results:
        finish(call)
    elif is_open:
        finish(replace(call, suffix=f"{call.suffix} {FALLBACK}"))
    else:
        builder.call("llvm.trap", VOID)
        builder.emit("unreachable", VOID)
    values, labels = zip(*results, strict=True)
    if call.name:
        tail.instructions.insert(0, Instruction("phi", call.type, values, call.name, labels=labels))
    for pad in (blocks[name] for name in call.labels[1:]):
        for place, phi in enumerate(pad.phis):
            pairs = [
                (value, new)
                for value, label in zip(phi.operands, phi.labels, strict=True)
                for new in (labels if label == head.name else [label])
            ]
            operands, sources = zip(*pairs, strict=True)
            pad.instructions[place] = replace(phi, operands=operands, labels=sources)


def promote_calls(
    module: Module, function: Function, targets: Mapping[str, Sequence[str]], open_: Collection[str]
) -> None:
    """`targets` and `open_` are by the calls' names in the facts."""
    builder, names = Builder(module, function), Names(function)
    for block in list(function.blocks):
        for index, (name, _) in reversed(list(enumerate(names.instructions(block)))):
            if name in targets:
                builder.block = block
                _promote(builder, index, targets[name], name in open_)
