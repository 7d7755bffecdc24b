"""From a prepared module and its relations to a module with the derivative in it."""

from __future__ import annotations

from gradalog.emit.context import Context
from gradalog.emit.entries import Entry, EntryWriter, entries
from gradalog.emit.forward.tangents import write_tangent
from gradalog.emit.plan import Plan
from gradalog.emit.reverse.sweep import write_reverse
from gradalog.emit.specialising import answer_questions, force_misses
from gradalog.engine import Database
from gradalog.extract.passes.atomics import drop_stand_ins
from gradalog.ir.code import IRError
from gradalog.ir.module import Module
from gradalog.ir.unwinding import as_calls
from gradalog.ir.values import spell


def add_derivative(module: Module, relations: Database, name: str) -> list[Entry]:
    """`relations` has the facts and the derived rows, and no refusal. The entries are named after
    `name`. The runtime is only declared."""
    plan = Plan(relations)
    answer_questions(module, plan)
    force_misses(module, plan)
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
