"""Marks the loops of jitted code that `fixed_point_loop` rows name."""

from collections.abc import Callable

from gradalog.extract.passes.forcing import FAILS
from gradalog.extract.passes.marking import mark_fixed_points
from gradalog.extract.rule_set import Rules
from gradalog.ir import lines
from gradalog.ir.code import Function, Instruction
from gradalog.ir.llvm import after_passes
from gradalog.ir.module import Module
from gradalog.ir.types import I32, PTR, VOID
from gradalog.ir.values import Global, integer_of

_SUCCESSES = (0, -2)
"""The statuses of a function that has returned a value, or None."""


def _announced(_: Module, ret: Instruction) -> list[Instruction]:
    is_error = integer_of(ret.operands[0]) not in _SUCCESSES
    return [Instruction("call", callee=Global(PTR, FAILS))] * is_error + [ret]


def _has_status(header: Function) -> bool:
    return header.result == I32 and any(each.name == "excinfo" for each in header.parameters)


def with_fixed_points(
    module: Module, libraries: Module, rules: Rules, warn: Callable[[str], None]
) -> Module:
    """An exception is a status that each function returns, so only in the kernel can a copy of a
    loop raise one."""
    module.add(Function(FAILS, VOID, []))
    raising = [name for name in module.bodies() if _has_status(module.header(name))]
    lines.rewrite(module, raising, lines.with_opcode("ret"), _announced)
    module = after_passes(module, "always_inliner", "sroa", "instruction_namer")
    mark_fixed_points(libraries, rules, warn, from_python=module)
    lines.rewrite(module, module.bodies(), lines.calls_of(FAILS), lambda *_: [])
    return module
