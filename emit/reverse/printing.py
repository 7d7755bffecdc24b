"""Makes the instructions that only print do nothing once the reverse sweep has begun to redo loops.

They are marked before any derivative is written, so that each copy has the mark."""

from dataclasses import replace
from functools import partial

from gradalog.emit.context import Context
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.names import Names
from gradalog.ir.targets import call_of
from gradalog.ir.types import I1, I64, PTR, VOID
from gradalog.ir.values import Local, Value, integer, spell, zero

_MARK, _OTHER_WAY = ("gradalog.silent", "!{}"), ("gradalog.silent.otherwise", "!{}")
_SINK_WORDS = 8


def _flag(context: Context, builder: Builder) -> Value:
    """After it stand the words that silent loads and stores go to."""
    return context.statics.table(builder, "silent", 1 + _SINK_WORDS)


def set_silent(context: Context, builder: Builder, is_silent: bool) -> None:
    if context.plan.silenced:
        builder.store(integer(int(is_silent)), _flag(context, builder))


def mark_printing(context: Context) -> None:
    plan = context.plan
    marked = {*plan.silenced, *plan.silenced_branch}
    for owner in {plan.function_of(name) for name in marked}:
        names = Names(function := context.module.function(spell(owner)))
        for block in function.blocks:
            for index, (name, each) in enumerate(names.instructions(block)):
                if name in marked:
                    way = plan.silenced_branch.get(name)
                    mark = _OTHER_WAY if way and way != names.block(each.labels[0]) else _MARK
                    block.instructions[index] = replace(each, metadata=(*each.metadata, mark))


def _guarded(context: Context, call: Instruction) -> Instruction:
    """A call of a helper that makes the call, or gives zero. A pointer may have to be valid, so
    the first operand stands for it."""
    assert call.callee
    used: list[Value] = [
        each for each in dict.fromkeys([*call.operands, call.callee]) if isinstance(each, Local)
    ]
    helper, parameters = context.helper("print", call.type, [each.type for each in used])
    inner = call.renamed(dict(zip(used, parameters, strict=True)), {})
    with helper.when(helper.compare("ne", helper.load(I64, _flag(context, helper)), 0)):
        pointers = [each for each in inner.operands[:1] if each.type == call.type == PTR]
        helper.ret(None if call.type == VOID else [*pointers, zero(call.type)][0])
    helper.ret(helper.add(replace(inner, opcode="call", name="", labels=(), metadata=())))
    new = call_of(helper.function, used)
    return replace(new, opcode=call.opcode, name=call.name, labels=call.labels)


def _silence(context: Context, builder: Builder, instruction: Instruction) -> bool:
    if not {_MARK, _OTHER_WAY} & set(instruction.metadata):
        return False
    if instruction.callee:
        builder.add(_guarded(context, instruction))
        return True
    flag, (*others, last) = _flag(context, builder), instruction.operands
    is_silent = builder.compare("ne", builder.load(I64, flag), 0)
    is_branch = instruction.opcode == "br"
    instead = (
        integer(int(_MARK in instruction.metadata), I1) if is_branch else builder.offset(flag, 8)
    )
    operands = (*others, builder.select(is_silent, instead, last))
    suffix = "" if is_branch else ", align 1"
    builder.add(replace(instruction, operands=operands, suffix=suffix, metadata=()))
    return True


def silence_marked(context: Context) -> None:
    module = context.module
    for name in module.bodies() if context.plan.silenced else ():
        if f"!{_MARK[0]}" in module.text(name):
            builder = Builder(module, module.function(name))
            builder.rewrite(partial(_silence, context, builder))
