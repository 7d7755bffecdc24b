"""Repeats a call that frees a block: on another block, under a condition, or later."""

from __future__ import annotations

from dataclasses import replace

from gradalog.emit import runtime
from gradalog.emit.context import Context
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, PTR, VOID, Struct
from gradalog.ir.values import NULL, Global, Value, integer


def _repeat(builder: Builder, call: Instruction, operands: list[Value]) -> None:
    builder.add(replace(call, operands=tuple(operands), name="", metadata=()))


def free_now(
    context: Context, builder: Builder, call: Instruction, index: int, block: Value, wanted: Value
) -> None:
    helper, (condition, *parameters) = context.helper(
        "free", VOID, [I1, *call.signature.parameters]
    )
    with helper.when(condition):
        _repeat(helper, call, parameters)
    helper.ret()
    operands = [*call.operands[:index], block, *call.operands[index + 1 :]]
    builder.call(helper.function.name, VOID, wanted, *operands)


def free_later(
    context: Context, builder: Builder, call: Instruction, index: int, block: Value, tape: Value
) -> None:
    """The call's other arguments wait on the tape. A null block is not freed."""
    others = [*call.operands[:index], *call.operands[index + 1 :]]
    record = Struct(tuple(value.type for value in others))
    helper, (freed, kept) = context.helper("action", VOID, [PTR, PTR])
    operands = helper.unpack(helper.load(record, kept)) if others else []
    _repeat(helper, call, [*operands[:index], freed, *operands[index:]])
    helper.ret()
    detail: Value = NULL
    if others:
        detail = runtime.allocate(builder, tape, integer(builder.layout.size(record)))
        builder.store(builder.pack(others), detail, 8)
    runtime.defer(builder, block, tape, Global(PTR, helper.function.name), detail)
