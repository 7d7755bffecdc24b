"""Makes the program's own caches miss, so that a derivative computes their results anew."""

from __future__ import annotations

from gradalog.emit.decisions import Decisions
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.values import integer, spell


def force_misses(module: Module, decisions: Decisions) -> None:
    """Each test keeps its name and its place, by which the relations know it."""
    for test, outcome in decisions.rows("forced_miss"):
        owner = decisions.one("basic_block", decisions.one("located", test))
        function = module.function(spell(owner))
        for block in function.blocks:
            block.instructions = [
                Instruction("freeze", each.type, (integer(outcome, each.type),), each.name)
                if name == test
                else each
                for name, each in Names(function).instructions(block)
            ]
        module.add(function)
