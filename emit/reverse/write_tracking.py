"""Notes, in a loop's first run, which bytes are its state where no rule knows their extent."""

from dataclasses import replace
from functools import cache

from gradalog.emit.context import Context
from gradalog.emit.counting import Counting
from gradalog.emit.nests import access_size
from gradalog.emit.reverse.checkpoints import keep
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Instruction, Parameter
from gradalog.ir.types import PTR
from gradalog.ir.values import Global, Value


class WriteTracker:
    def __init__(
        self, context: Context, counting: Counting, builder: Builder, handle: Value
    ) -> None:
        self.context, self.plan, self.counting = context, context.plan, counting
        self.builder, self.handle = builder, handle

    def before(self, block: Block, name: str, instruction: Instruction) -> Instruction:
        """Gives the instruction to write."""
        for header in self.counting.loops_entered(block) if instruction is block.terminator else ():
            self._before_loop(header)
        if name in self.plan.watches:
            assert instruction.callee_name is not None
            return replace(
                instruction,
                callee=Global(PTR, _tracking_version(self.context, instruction.callee_name)),
                operands=(*instruction.operands, self.handle),
                attributes=(),
                flags=(),
                suffix="",
            )
        if name not in self.plan.watches_range:
            for index, when in self.plan.watches_operand[name]:
                size = access_size(self.builder, instruction)
                keep(self.builder, self.handle, instruction.operands[index], size, when)
        return instruction

    def _before_loop(self, header: str) -> None:
        builder, counting = self.builder, self.counting
        body = dict(counting.names.instructions(counting.blocks[header]))

        @cache
        def at_first(value: Value) -> Value:
            name = counting.names.value(value)
            if name not in body:
                return value
            if body[name].opcode == "phi":
                phi = body[name]
                return phi.operands[1 - phi.labels.index(counting.blocks[header].name)]
            return builder.add(replace(body[name].mapped(at_first), name="", metadata=()))

        for name, access in body.items():
            for _, step in self.plan.watches_range[name]:
                last = counting.last_iteration(builder, header)
                length = builder.binary("mul", last, abs(step))
                for index, when in self.plan.watches_operand[name]:
                    start = at_first(access.operands[index])
                    if step < 0:
                        start = builder.offset(start, builder.binary("mul", last, step))
                    whole = builder.binary("add", length, access_size(builder, access))
                    keep(builder, self.handle, start, whole, when)


def _tracking_version(context: Context, callee: str) -> str:
    """The function with one more parameter, the handle of the checkpoints."""
    module, name = context.module, context.name_of(callee, "watching")
    if name in module:
        return name
    origin = module.function(callee)
    builder, _ = context.derive(origin, "watching", [], [], own=True)
    function, counting = builder.function, Counting(context.plan, origin)
    function.result, function.blocks = origin.result, [Block(b.name) for b in origin.blocks]
    function.parameters.append(handle := Parameter(PTR, builder.fresh("handle")))
    tracker = WriteTracker(context, counting, builder, handle.value)
    for block, builder.block in zip(origin.blocks, function.blocks, strict=True):
        for own, instruction in counting.names.instructions(block):
            builder.add(tracker.before(block, own, instruction))
    return name
