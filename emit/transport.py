"""What a derivative that communicates tells its transport, by the functions that the rules name.

Role      When it is called
`enter`   as a derivative or a half starts, with the number of reverse sweeps that it will owe
`turn`    between the two sweeps
`leave`   as it ends, with the number that it has done
`block`   before a call that may wait for other ranks
`open`    before the first run of a loop with a log. It gives the log, whose first word is its place
`replay`  when the reverse sweep reaches that loop
`close`   when the tape is released
"""

from dataclasses import replace
from functools import partial

from gradalog.emit.context import Context
from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.names import Names
from gradalog.ir.types import I64, PTR, VOID
from gradalog.ir.values import NULL, Global, Value, integer, integer_of, spell

_LOGGED, _BLOCKS = ("gradalog.logged", "!{}"), ("gradalog.blocks", "!{}")


def tell(context: Context, builder: Builder, role: str, *given: Value) -> None:
    if context.plan.communicates:
        builder.call(context.plan.transport_function[role], VOID, *given, traits="nounwind")


# The shadows of pointers that wait with a transfer


def _in_slots(pointers: Pointers, name: str, call: Instruction) -> list[Instruction]:
    """The same call for each lane's slot."""
    transfer, own, *rest = call.operands
    first, step = integer_of(own) or 0, pointers.plan.shadow_slots[name]
    slots = (integer(first + step * (lane + 1)) for lane in range(pointers.width.count))
    return [replace(call, name="", operands=(transfer, slot, *rest), labels=()) for slot in slots]


def deposit_shadow(pointers: Pointers, name: str, call: Instruction) -> None:
    lanes = pointers.width.split(pointers.builder, pointers.address(call.operands[-1]))
    for each, shadow in zip(_in_slots(pointers, name, call), lanes, strict=True):
        pointers.builder.add(replace(each, operands=(*each.operands[:-1], shadow), attributes=()))


def withdraw_shadow(pointers: Pointers, name: str, call: Instruction) -> Value:
    lanes = [pointers.builder.add(each) for each in _in_slots(pointers, name, call)]
    return pointers.width.join(pointers.builder, lanes, pointers.width.shadow_type(name))


# Logs


def _current_log(context: Context, builder: Builder) -> Value:
    return context.statics.table(builder, "log", 1)


def use_log(context: Context, builder: Builder, log: Value = NULL) -> None:
    if context.plan.keeps_log:
        builder.store(builder.reinterpret(log, I64), _current_log(context, builder))


def open_log(context: Context, builder: Builder, tape: Value) -> Value:
    functions = context.plan.transport_function
    use_log(context, builder, log := builder.call(functions["open"], PTR, traits="nounwind"))
    builder.declare(functions["close"], VOID, [PTR, PTR])
    builder.call("gradalog.defer", VOID, log, tape, Global(PTR, functions["close"]), NULL)
    return log


def replay_log(context: Context, builder: Builder, log: Value) -> Value:
    use_log(context, builder, log)
    tell(context, builder, "replay", log)
    return log


def mark_transfers(context: Context) -> None:
    """Before any derivative is written, so that each copy has the mark."""
    plan = context.plan
    marks = dict.fromkeys(plan.logged, _LOGGED) | dict.fromkeys(plan.blocks_unseen, _BLOCKS)
    for owner in {plan.function_of(name) for name in marks}:
        names = Names(function := context.module.function(spell(owner)))
        for block in function.blocks:
            for index, (name, each) in enumerate(names.instructions(block)):
                if name in marks:
                    block.instructions[index] = replace(
                        each, metadata=(*each.metadata, marks[name])
                    )


def _complete(context: Context, builder: Builder, call: Instruction) -> bool:
    kept = tuple(each for each in call.metadata if each not in (_LOGGED, _BLOCKS))
    if _LOGGED in call.metadata:
        log = builder.load(I64, _current_log(context, builder))
        builder.add(replace(call, operands=(log, *call.operands[1:]), metadata=kept))
    elif _BLOCKS in call.metadata:
        tell(context, builder, "block")
        builder.add(replace(call, metadata=kept))
    return kept != tuple(call.metadata)


def complete_marked(context: Context) -> None:
    module = context.module
    for name in module.bodies() if context.plan.logged or context.plan.blocks_unseen else ():
        if any(f"!{kind} " in module.text(name) for kind, _ in (_LOGGED, _BLOCKS)):
            builder = Builder(module, module.function(name))
            builder.rewrite(partial(_complete, context, builder))
