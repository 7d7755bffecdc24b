"""Lets a recursive derivative, whose frames are larger than its function's, outgrow the stack."""

from __future__ import annotations

from collections.abc import Sequence

from gradalog.ir.builder import Builder
from gradalog.ir.module import Module
from gradalog.ir.types import I1, PTR, VOID, Struct, Type
from gradalog.ir.values import Global, affixed


def define_deep_call(
    module: Module, name: str, callee: str, result: Type, types: Sequence[Type], attributes: str
) -> None:
    """Defines `name` as a call of `callee` that goes to a second stack if the first runs low."""
    record = Struct((result, Struct(tuple(types))))
    arguments_at = module.layout.member(record, [1])[0]

    moved = module.fresh_name(affixed(name, ".moved"))
    builder, (place,) = Builder.define(module, moved, VOID, [PTR], attributes)
    arguments = builder.unpack(builder.load(record.fields[1], builder.offset(place, arguments_at)))
    builder.store(builder.call(callee, result, *arguments), place)
    builder.ret()

    moving = module.fresh_name(affixed(name, ".moving"))
    builder, arguments = Builder.define(
        module, moving, result, types, f"cold noinline {attributes}"
    )
    place = builder.variable(record, "record")
    builder.store(builder.pack(arguments), builder.offset(place, arguments_at))
    builder.call("gradalog.deep.run", VOID, Global(PTR, moved), place)
    builder.ret(builder.load(result, place))

    builder, arguments = Builder.define(module, name, result, types, attributes)
    near, far = builder.new_block("near"), builder.new_block("far")
    builder.branch(builder.call("gradalog.deep.is_near", I1), near.name, far.name)
    for builder.block, target in ((near, moving), (far, callee)):
        builder.ret(builder.call(target, result, *arguments))
