"""Turns jumps to the address of a label into switches."""

import re
from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.module import Module
from gradalog.ir.types import I64
from gradalog.ir.values import NAME, integer

_BLOCK_ADDRESS = re.compile(rf"blockaddress\(@({NAME}), %({NAME})\)")


def lower_computed_gotos(module: Module) -> None:
    """Numbers stand in for the addresses of labels, which a clone of a function could not use."""
    numbers: dict[tuple[str, str], int] = {}

    def number(address: re.Match[str]) -> str:
        label = numbers.setdefault((address[1], address[2]), len(numbers) + 1)
        return f"inttoptr (i64 {label} to ptr)"

    users = [name for name in module if "blockaddress(" in module.text(name)]
    module.edit(users, _BLOCK_ADDRESS, number)
    for name in dict.fromkeys(function for function, _ in numbers):
        builder = Builder(module, function := module.function(name))
        for builder.block in [b for b in function.blocks if b.terminator.opcode == "indirectbr"]:
            jump = builder.block.instructions.pop()
            cases = [numbers.get((name, label), 0) for label in jump.labels]
            # A label that is listed twice keeps both edges, since the phis behind it count them.
            cases = [n if n and n not in cases[:i] else -1 - i for i, n in enumerate(cases)]
            operands = (builder.reinterpret(jump.operands[0], I64), *map(integer, cases[1:]))
            builder.add(replace(jump, opcode="switch", operands=operands))
