"""Keeps a division quiet that the optimiser has taken out of its branch.

LLVM writes `r > 0 ? x / r : 0` as a division and a select, and moves the division back when it
makes machine code. It cannot once a derivative uses the quotient too, and then divides by zero.
"""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.types import Float, mangled, unmangled
from gradalog.ir.values import Local, Value

Arm = tuple[Value, bool]
"""A select's condition, and the value that it has where the arm is chosen."""


def divisions_in_arms(function: Function, quiet: Collection[str]) -> dict[str, Arm]:
    """The divisions by a variable whose quotient only serves one arm of a select in its block,
    through operations that are `quiet` on a NaN."""
    uses = Counter(value for each in function.instructions() for value in set(each.operands))
    found = {}
    for block in function.blocks:
        places: dict[Value, int] = {each.value: i for i, each in enumerate(block.instructions)}
        for select in block.instructions:
            if select.opcode != "select" or not isinstance(select.type, Float):
                continue
            condition, first, second = select.operands
            waiting = [(first, True), (second, False)] if first != second else []
            for value, side in waiting:
                if uses[value] > 1 or places.get(value, -1) <= places.get(condition, -1):
                    continue
                source = block.instructions[places[value]]
                callee = source.callee_name or ""
                is_intrinsic = callee.startswith("llvm.")
                if source.opcode in quiet or (is_intrinsic and unmangled(callee) in quiet):
                    waiting += [(operand, side) for operand in dict.fromkeys(source.operands)]
                    if source.opcode == "fdiv" and isinstance(source.operands[1], Local):
                        found[source.name] = condition, side
    return found


def quiet_division(builder: Builder, division: Instruction, arm: Arm) -> Value:
    """Where its arm is not chosen, the divisor is a quiet NaN."""
    (condition, side), (dividend, divisor), type_ = arm, division.operands, division.type
    blanks = [builder.real(number, type_) for number in ((0, math.nan) if side else (math.nan, 0))]
    quiet = builder.binary("fadd", divisor, builder.select(condition, *blanks))
    signed = builder.call(f"llvm.copysign.{mangled(type_)}", type_, quiet, divisor)
    return builder.add(replace(division, operands=(dividend, signed), name=""))
