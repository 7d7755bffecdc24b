"""Gives unstructured control flow a shape that the rules can work with."""

from __future__ import annotations

import re
from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.code import Function
from gradalog.ir.flow import Flow
from gradalog.ir.module import Module
from gradalog.ir.types import I32, I64
from gradalog.ir.values import NAME, integer

_BLOCK_ADDRESS = re.compile(rf"blockaddress\(@({NAME}), %({NAME})\)")


def lower_computed_gotos(module: Module) -> None:
    """Numbers stand in for the addresses of labels, which a clone of a function could not use."""
    numbers: dict[tuple[str, str], int] = {}

    def number(address: re.Match[str]) -> str:
        label = numbers.setdefault((address[1], address[2]), len(numbers) + 1)
        return f"inttoptr (i64 {label} to ptr)"

    for name in [*module.variables, *module.functions]:
        if "blockaddress(" in (text := module.text(name)):
            module.set_text(name, _BLOCK_ADDRESS.sub(number, text))
    for name in dict.fromkeys(function for function, _ in numbers):
        _switch_on_labels(module, module.function(name), numbers)


def _switch_on_labels(
    module: Module, function: Function, numbers: dict[tuple[str, str], int]
) -> None:
    builder = Builder(module, function)
    for builder.block in [b for b in function.blocks if b.terminator.opcode == "indirectbr"]:
        jump = builder.block.instructions.pop()
        cases = [numbers.get((function.name, label), 0) for label in jump.labels]
        # A label that is listed twice keeps both edges, since the phis behind it count them.
        cases = [n if n and n not in cases[:i] else -1 - i for i, n in enumerate(cases)]
        operands = (builder.reinterpret(jump.operands[0], I64), *map(integer, cases[1:]))
        builder.add(replace(jump, opcode="switch", operands=operands))


def is_reducible(function: Function) -> bool:
    return all(len(loop.entries) == 1 for loop in Flow(function).loops)


def make_reducible(module: Module, function: Function) -> None:
    """Leads all entries of a loop through one header. No value may live across blocks."""
    builder = Builder(module, function)
    while entries := next((x.entries for x in Flow(function).loops if len(x.entries) > 1), None):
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
