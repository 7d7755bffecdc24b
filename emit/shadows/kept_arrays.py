"""Finds the shadow of an array that a library has kept."""

from dataclasses import replace

from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.code import Instruction
from gradalog.ir.names import global_at
from gradalog.ir.types import I64
from gradalog.ir.values import Value


def kept_shadow(pointers: Pointers, name: str, call: Instruction) -> Value:
    builder, width, plan = pointers.builder, pointers.width, pointers.plan
    address, lanes = builder.reinterpret(call.value, I64), []
    for lane, tagged in enumerate(width.split(builder, pointers.address(call.operands[0]))):
        shadow: Value = builder.add(replace(call, name="", operands=(tagged,)))
        for variable in map(global_at, plan.finds_shadow[name]):
            distance = builder.binary("sub", address, builder.reinterpret(variable, I64))
            size = builder.layout.size(builder.module.variable(variable.name).type)
            start = pointers.context.statics.shadow(builder, variable.name, lane)
            is_inside = builder.compare("ult", distance, size)
            shadow = builder.select(is_inside, builder.offset(start, distance), shadow)
        if plan.kept_shadow[name] == "required":
            is_missing = builder.compare("eq", shadow, call.value)
            pointers.stop_if(call, "handle_without_shadow", is_missing)
        lanes.append(shadow)
    return width.join(builder, lanes, width.shadow_type(name, 0))
