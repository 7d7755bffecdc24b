"""Counts how often the code that stands for a root finder has been differentiated."""

from dataclasses import replace

from gradalog.extract.passes.context import Context
from gradalog.ir import lines
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.values import integer, integer_of

ORDER = "gradalog.root.order"
"""It returns its argument, which is that count."""


def _raised(_: Module, call: Instruction) -> list[Instruction]:
    order = integer_of(call.operands[0])
    assert order is not None
    return [replace(call, operands=(integer(order + 1),))]


def raise_orders(context: Context, module: Module) -> Module:
    if ORDER in module and context.mode != "batch":
        lines.rewrite(module, module.bodies(), lines.calls_of(ORDER), _raised)
    return module
