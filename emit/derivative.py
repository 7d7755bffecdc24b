"""From a prepared module and its relations to a module with the derivative in it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gradalog.emit.context import Context
from gradalog.emit.entries import Entry, EntryWriter, entries
from gradalog.emit.forward.tangents import write_tangent
from gradalog.emit.plan import Plan
from gradalog.emit.reverse.sweep import write_reverse
from gradalog.engine import Database
from gradalog.extract.passes.atomics import drop_stand_ins
from gradalog.ir.code import Instruction, IRError
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.types import PTR
from gradalog.ir.unwinding import as_calls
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


def _answer_questions(module: Module, plan: Plan) -> None:
    """A call that asks for a derivative which this request has says yes from now on."""
    for function, call in plan.finds_derivative:
        _change(module, function, call, lambda asks: replace(asks, callee=Global(PTR, _FOUND)))
        module.add(replace(module.header(_ASKED), name=_FOUND))


def _force_misses(module: Module, plan: Plan) -> None:
    """Makes the program's own caches miss, so that a derivative computes their results anew."""
    for test, outcome in plan.forced_miss:
        _change(module, plan.function_of(test), test, partial(_constant, outcome))


def add_derivative(module: Module, relations: Database, name: str) -> list[Entry]:
    """`relations` has the facts and the derived rows, and no refusal. The entries are named after
    `name`. The runtime is only declared."""
    plan = Plan(relations)
    _answer_questions(module, plan)
    _force_misses(module, plan)
    context = Context(module, plan)
    write = write_tangent if context.mode == "forward" else write_reverse
    for function in context.plan.differentiated:
        write(context, as_calls(module.function(spell(function))))
    written = entries(context, name)
    for entry in written:
        if entry.name in module:
            raise IRError(f"the program already has a `{entry.symbol}`; choose another --name")
        EntryWriter(context, entry).write()
    drop_stand_ins(module)
    return written
