"""Settles the rounding that IR leaves to the optimiser, so that a batch and a plain call agree.

LLVM may fuse `llvm.fmuladd` or not, and decides anew wherever it sees a constant. It may regroup
the arithmetic of a derivative in one way for scalars, and in another for vectors, and take
its calls of libm to libmvec.
"""

from dataclasses import replace
from functools import partial

from gradalog.ir import lines
from gradalog.ir.code import Function, Instruction, Parameter
from gradalog.ir.module import Module
from gradalog.ir.targets import VARIANTS, features_of
from gradalog.ir.types import PTR, mangled, scalar_of
from gradalog.ir.values import Global, affixed


def _fused(module: Module, call: Instruction) -> list[Instruction]:
    if str(scalar_of(call.type)) not in ("float", "double"):
        return _split(module, call)
    name = f"llvm.fma.{mangled(call.type)}"
    module.functions.setdefault(name, Function(name, call.type, [Parameter(call.type)] * 3))
    return [replace(call, callee=Global(PTR, name))]


def _split(_: Module, call: Instruction) -> list[Instruction]:
    left, right, addend = call.operands
    step = partial(Instruction, type=call.type, metadata=call.metadata)
    product = step("fmul", operands=(left, right), name=affixed(call.name, ".product"))
    return [product, step("fadd", operands=(product.value, addend), name=call.name)]


def _scalar(module: Module, call: Instruction) -> list[Instruction]:
    return [replace(call, suffix=module.changed_suffix(call.suffix, drop=[VARIANTS]))]


def settle_rounding(program: Module, root: str) -> None:
    """In the program's own functions that `root` reaches. Flags of -ffast-math stay."""
    offering = [group for group, held in program.attribute_groups.items() if VARIANTS in held]
    for name in filter(program.has_body, program.reachable([root])):
        features = features_of(program, program.first_line(name))
        fuses = features[0] != "x86_64" or not {"fma", "fma4"}.isdisjoint(features)
        # Nobody asked for these freedoms by name: they are Fortran's default, and a derivative's.
        lines.drop_contraction(program, name)
        lines.rewrite(program, [name], lines.calls_of("llvm.fmuladd."), _fused if fuses else _split)
        for group in offering:
            lines.rewrite(program, [name], lines.with_group(group), _scalar)
