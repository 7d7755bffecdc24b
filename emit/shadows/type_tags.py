"""Copies whose types are known only at run time. rules/library/bodies/tags.c does the work."""

from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.code import Instruction
from gradalog.ir.types import I64, VOID, Float
from gradalog.ir.values import NULL, integer


def tagged_copy(pointers: Pointers, name: str, call: Instruction, forwards: bool) -> None:
    builder, context, plan = pointers.builder, pointers.context, pointers.plan
    if forwards and name not in plan.tagged_takes:
        return
    length = builder.convert(pointers.value(call.operands[2]), I64, signed=False)
    untagged = sum(builder.layout.size(Float(kind)) for kind in plan.untagged_kind[name])
    sides = zip(*map(pointers.sides, call.operands[:2]), strict=True)
    for (target, has_target), (source, has_source) in sides:
        differs = builder.binary("and", has_target, builder.compare("ne", target, source))
        with context.outlined(builder, "tagged"), builder.when(differs):
            if not forwards:
                table, given = (
                    context.statics.sparse_table(builder),
                    builder.select(has_source, source, NULL),
                )
                if_split = builder.string(context.stop_message(call, "unaligned_copy"))
                sizes = map(integer, (untagged, sum(plan.tagged_size)))
                arguments = table, target, given, length, *sizes, if_split
                builder.call("gradalog.tags.pass_back", VOID, *arguments)
                continue
            with builder.when(has_source):
                builder.copy_bytes(target, source, length, overlap=True)
                if plan.tagged_takes[name] == "pointers":
                    builder.call("gradalog.tags.sift", VOID, target, source, length)
            with builder.when(builder.binary("xor", has_source, 1)):
                builder.fill_zero(target, length)
