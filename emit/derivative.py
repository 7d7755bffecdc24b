"""From a prepared module and its relations to a module with the derivative in it."""

from dataclasses import replace

from gradalog.emit.context import Context
from gradalog.emit.custom import refuse_misfits
from gradalog.emit.entries import Entry, EntryWriter, entries
from gradalog.emit.forward.tangents import write_tangent
from gradalog.emit.plan import Plan
from gradalog.emit.reverse.sweep import write_reverse
from gradalog.emit.runtime import FOUND_DERIVATIVE, HAS_DERIVATIVE
from gradalog.engine import Database
from gradalog.extract.passes.atomics import drop_stand_ins
from gradalog.ir.code import Instruction, IRError
from gradalog.ir.module import Module
from gradalog.ir.names import Names
from gradalog.ir.types import PTR
from gradalog.ir.unwinding import as_calls
from gradalog.ir.values import Global, integer, spell


def _settle_tests(module: Module, plan: Plan) -> None:
    """A call that asks for a derivative which this request has says yes from now on, and the
    program's own caches miss. Each keeps its name and its place, by which the relations know it."""
    asking, outcomes = {call for _, call in plan.finds_derivative}, dict(plan.forced_miss)
    for owner in {plan.function_of(name) for name in (*asking, *outcomes)}:
        names = Names(function := module.function(spell(owner)))
        for block in function.blocks:
            for index, (name, test) in enumerate(names.instructions(block)):
                if name in asking:
                    block.instructions[index] = replace(test, callee=Global(PTR, FOUND_DERIVATIVE))
                    module.add(replace(module.header(HAS_DERIVATIVE), name=FOUND_DERIVATIVE))
                elif name in outcomes:
                    outcome = (integer(outcomes[name], test.type),)
                    block.instructions[index] = Instruction("freeze", test.type, outcome, test.name)


def add_derivative(module: Module, relations: Database, name: str) -> list[Entry]:
    """`relations` has the facts and the derived rows, and no refusal. The entries are named after
    `name`. The runtime is only declared."""
    plan = Plan(relations)
    _settle_tests(module, plan)
    context = Context(module, plan)
    refuse_misfits(context)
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
