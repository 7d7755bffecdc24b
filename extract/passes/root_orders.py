"""Counts how often code has been differentiated: that which stands for a root finder, and that
which asks."""

from dataclasses import replace
from functools import partial

from gradalog.extract.passes.context import Context
from gradalog.extract.requests.registrations import ITERATIONS
from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import Integer
from gradalog.ir.values import Value, integer, integer_of

ORDER = "gradalog.root.order"
"""It returns its argument, which is that count."""


def _raised(_: Module, call: Instruction) -> list[Instruction]:
    order = integer_of(call.operands[0])
    assert order is not None
    return [replace(call, operands=(integer(order + 1),))]


def _lengthened(builder: Builder, call: Instruction) -> Value | bool:
    kinds = [type(each.type) for each in call.operands]
    if ITERATIONS not in (call.callee_name or "") or kinds != [Integer] * 2:
        return False
    count, step = call.operands
    more = builder.binary("add", count, builder.convert(step, count.type))
    builder.add(replace(call, operands=(more, step)))
    return True


def raise_orders(context: Context, module: Module) -> Module:
    if context.mode == "batch":
        return module
    if ORDER in module:
        lines.rewrite(module, module.bodies(), lines.calls_of(ORDER), _raised)
    if any(ITERATIONS in name for name in module.functions):
        for name in [each for each in module.bodies() if ITERATIONS in module.text(each)]:
            builder = Builder(module, module.function(name))
            builder.rewrite(partial(_lengthened, builder))
    return module
