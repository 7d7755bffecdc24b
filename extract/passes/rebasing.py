"""Rewrites `p + (fresh - old)`, which moves a pointer into a new block, as `fresh + (p - old)`.

The address is the same. But only the second form tells the optimiser and the rules into which block
it leads, and it must be had before the optimiser has drawn conclusions from the first.
"""

from dataclasses import replace

from gradalog.ir import lines
from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.module import Module
from gradalog.ir.types import I64, PTR
from gradalog.ir.values import Local, Value, integer_of

_CASTS, _CALLS = lines.with_opcode("ptrtoint"), lines.with_opcode("call", "invoke")


class _Rebaser:
    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.builder = module, Builder(module, function)
        blocks = {block.name: block for block in function.blocks}
        self.code = [each for name in Flow(function).order for each in blocks[name].instructions]
        self.made: dict[Value, Instruction] = {each.value: each for each in self.code if each.name}

    def _operands(self, value: Value, opcode: str) -> tuple[Value, ...]:
        made = self.made.get(value)
        return made.operands if made and made.opcode == opcode else ()

    def _is_fresh(self, address: Value) -> bool:
        """A call gives it, and promises a block of its own."""
        call = self.made.get(address)
        if not call or not (callee := call.callee_name) or callee not in self.module.functions:
            return False
        header = self.module.header(callee)
        promises = (*call.flags, *header.prefix, *self.module.attributes(header.suffix))
        return any(each == "noalias" or each.startswith("allocsize") for each in promises)

    def _is_older(self, old: Value, fresh: Value) -> bool:
        """`old` is there before anything could have made a pointer of `fresh`."""
        if old not in self.made:
            return True
        for each in self.code:
            if fresh in each.operands and each.opcode not in ("icmp", "ptrtoint"):
                return False
            if each is self.made[old]:
                return old != fresh
        return False

    def _ends(self, amount: Value, unit: int) -> tuple[Value, Value] | None:
        """Both addresses, if `amount` units lead from an old block to a fresh one."""
        if quotient := self._operands(amount, "sdiv"):
            return self._ends(quotient[0], 1) if integer_of(quotient[1]) == unit else None
        if quotient := self._operands(amount, "ashr"):
            divisor = 1 << (integer_of(quotient[1]) or 0)
            return self._ends(quotient[0], 1) if divisor == unit else None
        ends = [end for e in self._operands(amount, "sub") for end in self._operands(e, "ptrtoint")]
        if unit != 1 or amount.type != I64 or len(ends) != 2:
            return None
        fresh, old = ends
        return (fresh, old) if self._is_fresh(fresh) and self._is_older(old, fresh) else None

    def _moved(self, address: Value, fresh: Value, old: Value, like: Instruction) -> Value:
        builder, start = self.builder, len(self.builder.block.instructions)
        ends = builder.reinterpret(address, I64), builder.reinterpret(old, I64)
        inside = builder.binary("sub", *ends)
        result = builder.reinterpret(builder.offset(fresh, inside), like.type)
        written = builder.block.instructions
        places = tuple(pair for pair in like.metadata if pair[0] == "dbg")
        written[start:] = [replace(each, metadata=places) for each in written[start:]]
        return result

    def visit(self, instruction: Instruction) -> Value | bool:
        operands = instruction.operands
        if instruction.opcode == "getelementptr" and instruction.type == PTR and len(operands) == 2:
            assert instruction.element is not None
            if ends := self._ends(operands[1], self.module.layout.size(instruction.element)):
                return self._moved(operands[0], *ends, instruction)
        for address, amount in (operands, operands[::-1]) if instruction.opcode == "add" else ():
            if self._operands(address, "ptrtoint") and (ends := self._ends(amount, 1)):
                return self._moved(address, *ends, instruction)
        return False


def rebase_pointers(module: Module) -> Module:
    """Only a function that casts the result of a call to an integer is parsed."""
    for name in module.bodies():
        operands = (each.operands[0] for each in lines.find(module, name, _CASTS))
        cast = {each.name for each in operands if isinstance(each, Local) and each.type == PTR}
        if cast and not cast.isdisjoint(lines.result_names(module, name, _CALLS)):
            rebaser = _Rebaser(module, module.function(name))
            rebaser.builder.rewrite(rebaser.visit)
    return module
