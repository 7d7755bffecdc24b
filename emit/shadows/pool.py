"""Takes blocks and their shadows from the pool of a followed loop, and gives them back."""

from dataclasses import replace

from gradalog.emit.shadows.heap import Heap
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I64, PTR, VOID, Array
from gradalog.ir.values import NULL, Value, integer

_BLOCK_WORDS = 16
"""Room for a `Block` of blocks.c."""


class Pool:
    def __init__(self, heap: Heap, loop: Value | None = None) -> None:
        """Without a `loop`, it is that of the loop that the reverse sweep is in, if any."""
        self.heap, self.builder, self.plan = heap, heap.builder, heap.plan
        self.context, self.width = heap.context, heap.pointers.width
        self.loop = loop or self.builder.call("gradalog.checkpoints.current", PTR, heap.tape)

    def allocate(self, name: str, call: Instruction) -> Value | None:
        """In place of the call. Gives the shadow, if there is one."""
        builder, width, home = self.builder, self.width, self.plan.shadow_home.get(name)
        lanes = 0 if not home else 1 if width.is_interleaved(name) else width.count
        pointers = builder.variable(Array(1 + lanes, PTR), "pooled")
        with self.context.outlined(builder, "allocate"):
            size, alignment = self.heap.asked(name, call)
            place = builder.binary("mul", alignment, len(self.plan.pooled))
            place = builder.binary("add", place, list(self.plan.pooled).index(name))
            key, zeroed = (self.loop, place, size), integer(int(name in self.plan.gives_zeros), I1)
            is_found = builder.call("gradalog.blocks.reuse", I1, *key, zeroed, pointers)
            with builder.when(builder.binary("xor", is_found, 1)):
                made: list[Value] = [builder.add(plain := replace(call, labels=(), metadata=()))]
                if home:
                    made += width.split(builder, self.heap.allocate_shadow(name, plain, home))[
                        :lanes
                    ]
                for index, pointer in enumerate(made):
                    builder.store(pointer, builder.offset(pointers, index, PTR))
                each = builder.binary("mul", size, width.count // max(lanes, 1))
                builder.call("gradalog.blocks.add", VOID, *key, pointers, integer(lanes), each)
        builder.block.instructions[-1] = replace(builder.block.instructions[-1], labels=call.labels)
        block, *shadows = (
            builder.load(PTR, builder.offset(pointers, at, PTR)) for at in range(1 + lanes)
        )
        builder.add(Instruction("freeze", PTR, (block,), call.name))
        return width.join(builder, shadows, width.shadow_type(name)) if shadows else None

    def free(self, name: str, call: Instruction) -> None:
        builder, (index, _) = self.builder, self.plan.frees[name]
        other = builder.slot("other", None, Array(_BLOCK_WORDS, I64))
        with self.context.outlined(builder, "release"):
            block = builder.call(
                "gradalog.blocks.release", PTR, self.loop, call.operands[index], other
            )
            with builder.when(builder.compare("ne", block, NULL)):
                self.heap.run(name, replace(call, labels=()))
                builder.call("gradalog.blocks.put_off", VOID, block, self.heap.tape)
