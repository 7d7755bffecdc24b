"""Removes ways in which native code would end the interpreter with a signal."""

from __future__ import annotations

from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.module import Module
from gradalog.ir.types import I1, PTR, VOID, Integer
from gradalog.ir.values import Global, Local, integer, integer_of
from gradalog.kernels.interface import Fault
from gradalog.kernels.kernel import call_failure

_DIVISIONS = lines.with_opcode("sdiv", "udiv", "srem", "urem")
_MOST_ON_STACK = 64 << 10


def _define_check(module: Module, name: str, type_: Integer, signed: bool) -> None:
    builder, (dividend, divisor) = Builder.define(module, name, VOID, [type_] * 2, "alwaysinline")
    with builder.when(builder.compare("eq", divisor, 0)):
        call_failure(builder, Fault.DIVISION, "the function divided an integer by zero")
    if signed:
        least = builder.compare("eq", dividend, -(1 << type_.bits - 1))
        with builder.when(builder.emit("and", I1, least, builder.compare("eq", divisor, -1))):
            call_failure(builder, Fault.STOP, "the function divided the least integer by -1")
    builder.ret()


def _checked(module: Module, division: Instruction) -> list[Instruction]:
    type_, sign = division.type, division.opcode[0]
    if not (isinstance(type_, Integer) and isinstance(division.operands[1], Local)):
        return [division]
    if (name := f"gradalog.check.{sign}div.{type_}") not in module:
        _define_check(module, name, type_, sign == "s")
    return [Instruction("call", VOID, division.operands, callee=Global(PTR, name)), division]


def check_divisions(module: Module) -> None:
    """Of scalars. A batch divides vectors, and so it is made from code that has the checks."""
    lines.rewrite(module, module.bodies(), _DIVISIONS, _checked)


def soften_traps(module: Module) -> None:
    """`__builtin_trap` and its kin become failures."""
    for name in filter(module.__contains__, ("llvm.trap", "llvm.debugtrap", "llvm.ubsantrap")):
        kinds, ours = module.header(name).signature.parameters, f"gradalog.{name}"
        module.rename_in(module.bodies(), {name: ours})
        builder, _ = Builder.define(module, ours, VOID, kinds)
        text = "the function reached a trap, as `__builtin_trap` makes one"
        call_failure(builder, Fault.STOP, text)
        builder.ret()


def _size(module: Module, alloca: Instruction) -> int:
    """0 if it is not known when compiling, or the heap's blocks are not aligned for it."""
    assert alloca.element is not None
    count = (integer_of(alloca.operands[0]) or 0) if alloca.operands else 1
    return count * module.layout.size(alloca.element) if alloca.alignment <= 64 else 0


def _move_to_heap(module: Module, name: str) -> None:
    builder = Builder(module, function := module.function(name))
    sizes = {
        x.value: _size(module, x) for x in function.blocks[0].instructions if x.opcode == "alloca"
    }
    large = [value for value, size in sizes.items() if size > _MOST_ON_STACK]

    def visit(each: Instruction) -> bool:
        if each.value in large:
            size, take = integer(sizes[each.value]), Global(PTR, "gradalog_take")
            builder.add(Instruction("call", PTR, (size,), each.name, callee=take))
            return True
        for value in large if each.opcode == "ret" else ():
            builder.call("gradalog_give", VOID, value)
        return (each.callee_name or "").startswith("llvm.lifetime.") and each.operands[-1] in large

    builder.rewrite(visit)


def spare_stack(module: Module) -> None:
    """Puts large local arrays on the heap, since shadows make a frame several times as big."""
    for name in module.bodies():
        allocas = lines.find(module, name, lines.with_opcode("alloca"))
        if any(_size(module, each) > _MOST_ON_STACK for each in allocas):
            _move_to_heap(module, name)
