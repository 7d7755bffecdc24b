"""Changes the program's own instructions, where they must act otherwise inside a derivative."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gradalog.emit.plan import Plan
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.types import PTR
from gradalog.ir.values import Global, integer, spell

_ASKED, _FOUND = "gradalog.has_derivative", "gradalog.found_derivative"


def _change(
    module: Module, owner: str, name: str, how: Callable[[Instruction], Instruction]
) -> None:
    """The instruction keeps its name and its place, by which the relations know it."""
    function = module.function(spell(owner))
    names = Names(function)
    for block in function.blocks:
        block.instructions = [how(i) if own == name else i for own, i in names.instructions(block)]
    module.add(function)


def _constant(outcome: int, test: Instruction) -> Instruction:
    return Instruction("freeze", test.type, (integer(outcome, test.type),), test.name)


def answer_questions(module: Module, plan: Plan) -> None:
    """A call that asks for a derivative which this request has says yes from now on."""
    for function, call in plan.finds_derivative:
        _change(module, function, call, lambda asks: replace(asks, callee=Global(PTR, _FOUND)))
        module.add(replace(module.header(_ASKED), name=_FOUND))


def force_misses(module: Module, plan: Plan) -> None:
    """Makes the program's own caches miss, so that a derivative computes their results anew."""
    for test, outcome in plan.forced_miss:
        owner, _ = plan.basic_block[plan.located[test].block]
        _change(module, owner, test, partial(_constant, outcome))
