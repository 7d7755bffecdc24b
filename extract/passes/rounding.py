"""Settles the rounding that IR leaves to the optimiser, so that a batch and a plain call agree.

LLVM may fuse `llvm.fmuladd` or not, and decides anew wherever it sees a constant. It may regroup
the arithmetic of a derivative in one way for scalars, and in another for vectors.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from gradalog.extract.facts.batch import features_of
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.parser import parse_instruction
from gradalog.ir.printer import instruction_text
from gradalog.ir.types import PTR, Vector, mangled
from gradalog.ir.values import NAME, Global, affixed

_MULTIPLY_ADD = re.compile(rf"(?m)^  (%{NAME} = (?:tail )?call .* @llvm\.fmuladd\..*)")
# The freedoms that nobody asked for by name: Fortran's default, and a derivative's.
_FREEDOMS = re.compile(
    rf"(?m)^(  %{NAME} = (?:tail )?[a-z]+) (?:reassoc nsz )?contract(?= (?!afn))"
)


def _settled(module: Module, fuses: bool, line: re.Match[str]) -> str:
    call = parse_instruction(line[1])
    type_, (left, right, addend) = call.type, call.operands
    element = type_.element if isinstance(type_, Vector) else type_
    if fuses and str(element) in ("float", "double"):
        name = f"llvm.fma.{mangled(type_)}"
        module.functions.setdefault(name, f"declare {type_} @{name}({type_}, {type_}, {type_})")
        return f"  {instruction_text(replace(call, callee=Global(PTR, name)))}"
    step = partial(Instruction, type=type_, metadata=call.metadata)
    product = step("fmul", operands=(left, right), name=affixed(call.name, ".product"))
    total = step("fadd", operands=(product.value, addend), name=call.name)
    return f"  {instruction_text(product)}\n  {instruction_text(total)}"


def settle_rounding(program: Module, root: str) -> None:
    """In the program's own functions that `root` reaches. Flags of -ffast-math stay."""
    for name in filter(program.has_body, program.reachable([root])):
        text = program.text(name)
        features = features_of(program, text.partition("\n")[0])
        fuses = features[0] != "x86_64" or not {"fma", "fma4"}.isdisjoint(features)
        settle = partial(_settled, program, fuses)
        program.set_text(name, _MULTIPLY_ADD.sub(settle, _FREEDOMS.sub(r"\1", text)))
