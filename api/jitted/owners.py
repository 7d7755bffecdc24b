"""Takes the reference counts off arrays that are made before a loop and handed round in it.

LLVM removes most counts by itself, but not those of `old, new = new, old`. Each release there might
free an array for all that the rules can tell, so the loop could have no checkpoints. Such an array
is made once at most, so it can go without an owner, as an argument does, and be freed at the end.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from gradalog.ir.builder import Builder
from gradalog.ir.code import Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.module import Module
from gradalog.ir.types import PTR, VOID
from gradalog.ir.values import NULL, Value

_NEW, _DATA = "NRT_MemInfo_alloc_aligned", "NRT_MemInfo_data_fast"
_COUNTS = ("NRT_incref", "NRT_decref")


def _takes_block(user: Instruction) -> bool:
    """Asks for the data, or whether the allocation failed."""
    return user.callee_name == _DATA or (user.opcode == "icmp" and NULL in user.operands)


def _handed_round(function: Function) -> set[Value]:
    flow, users = Flow(function), defaultdict[Value, list[Instruction]](list)
    for instruction in function.instructions():
        for operand in instruction.operands:
            users[operand].append(instruction)
    blocks = [block for block in function.blocks if block.name in flow.loop_of]
    in_loops = {phi.value for block in blocks if flow.loop_of[block.name] for phi in block.phis}

    def is_only_counted_in_a_loop(owner: Value) -> bool:
        holders = [owner]
        for holder in holders:
            for user in users[holder]:
                if user.opcode in ("phi", "select"):
                    holders += [user.value] * (user.value not in holders)
                elif not (user.callee_name in _COUNTS or (holder == owner and _takes_block(user))):
                    return False
        return not in_loops.isdisjoint(holders)

    return {
        each.value
        for block in blocks
        if not flow.loop_of[block.name]
        for each in block.instructions
        if each.callee_name == _NEW and is_only_counted_in_a_loop(each.value)
    }


def drop_counts(module: Module, name: str) -> None:
    """The function has its callees inline, but for Numba's runtime."""
    if _NEW not in module or not (owners := _handed_round(function := module.function(name))):
        return
    builder = Builder(module, function)
    ordered: list[Value] = [each.value for each in function.instructions() if each.value in owners]
    places = {owner: builder.variable(PTR, "block") for owner in ordered}

    def visit(instruction: Instruction) -> Value | bool:
        if instruction.value in owners:
            block = builder.call("NRT_Allocate", PTR, instruction.operands[0])
            builder.store(block, places[instruction.value])
            return NULL
        if instruction.value in places.values():
            builder.store(NULL, builder.add(instruction))
        elif instruction.callee_name in _COUNTS:  # without any promise that the owner is not null
            builder.call(instruction.callee_name, VOID, *instruction.operands)
        elif _takes_block(instruction) and (own := owners.intersection(instruction.operands)):
            block = builder.load(PTR, places[own.pop()])
            if instruction.callee:
                return block
            builder.add(replace(instruction, operands=(block, NULL)))
        else:
            for place in places.values() if instruction.opcode == "ret" else ():
                builder.call("NRT_Free", VOID, builder.load(PTR, place))
            return False
        return True

    builder.rewrite(visit)
    module.add(function)
