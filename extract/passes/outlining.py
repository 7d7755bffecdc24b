"""Copies a loop into a function of its own, which advances the loop's variables in memory."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from gradalog.base.graphs import postorder
from gradalog.extract.passes.forcing import succeeding
from gradalog.ir.builder import Attachments, Builder
from gradalog.ir.code import Block, Function, Instruction, Parameter
from gradalog.ir.flow import Flow, Loop
from gradalog.ir.module import Module
from gradalog.ir.targets import code_attributes
from gradalog.ir.types import PTR, VOID
from gradalog.ir.unwinding import PERSONALITY, prune_phis
from gradalog.ir.values import Global, Local, Value, affixed

_LIFETIME = "llvm.lifetime."


def _with_inputs(phi: Instruction, incoming: Iterable[tuple[Value, str]]) -> Instruction:
    operands, labels = zip(*incoming, strict=True)
    return replace(phi, operands=operands, labels=labels)


class LoopCopy:
    """The function takes the places of the header's phis, and then what else the loop uses. Paths
    that fail are copied with it, and the loop's own exits become traps."""

    def __init__(self, module: Module, origin: Function, header: str, inlining: str) -> None:
        self.module, self.origin, self.flow = module, origin, Flow(origin)
        self.loop: Loop = next(each for each in self.flow.loops if each.header == header)
        self.live, inside = succeeding(origin), self.loop.blocks
        ways = {
            b.name: [s for s in b.successors if b.name not in inside or s not in self.live]
            for b in origin.blocks
        }
        copied = set(postorder(sorted(inside), ways))
        self.blocks = {
            b.name: Block(b.name, list(b.instructions)) for b in origin.blocks if b.name in copied
        }
        name = module.fresh_name(affixed(origin.name, ".pass"))
        attributes = [*code_attributes(module, origin), inlining]
        suffix = " ".join([*attributes, *PERSONALITY.findall(origin.suffix)])
        module.add(function := Function(name, VOID, [], prefix=("internal",), suffix=suffix))
        self.builder = Builder(module, function, taken=origin)
        self._take_locals()
        self.entry = self.builder.block
        function.blocks += self.blocks.values()

    def _take_locals(self) -> None:
        """Those whose lives begin in the loop become the copy's own."""
        code = [each for block in self.blocks.values() for each in block.instructions]
        begun = {i.operands[-1] for i in code if (i.callee_name or "").startswith(f"{_LIFETIME}s")}
        variables = (each for each in self.origin.blocks[0].instructions if each.opcode == "alloca")
        self.builder.block.instructions += [each for each in variables if each.value in begun]
        for block in self.blocks.values():
            block.instructions = [
                replace(each, metadata=tuple(m for m in each.metadata if m[0] != "llvm.loop"))
                for each in block.instructions
                if not (each.callee_name or "").startswith(_LIFETIME) or each.operands[-1] in begun
            ]

    def _cut_exits(self) -> None:
        builder = self.builder
        own = {block.name for block in builder.function.blocks}
        builder.block = never = builder.new_block("never")
        builder.call("llvm.trap", VOID)
        builder.emit("unreachable", VOID)
        for block in self.blocks.values():
            last = block.terminator
            if last.opcode == "invoke" and last.labels[1] not in own:  # a handler has no derivative
                jump = Instruction("br", labels=last.labels[:1])
                block.instructions[-1:] = [replace(last, opcode="call", labels=()), jump]
            elif last.opcode == "ret":
                block.instructions[-1] = Instruction("br", labels=(never.name,))
            exits = dict.fromkeys(set(block.successors) - own, never.name)
            block.instructions[-1] = block.terminator.retargeted(exits)

    def close(self, goes_on: Callable[[], Value], at_end: Callable[[], None]) -> None:
        """The two write the test that precedes each iteration, and what follows each."""
        builder, header = self.builder, self.blocks[self.loop.header]
        self._cut_exits()
        phis, header.instructions = header.phis, header.instructions[len(header.phis) :]
        body = [block for block in builder.function.blocks if block is not self.entry]
        top, latch, end = map(builder.new_block, ("top", "next", "end"))
        for block in body:
            block.instructions[-1] = block.terminator.retargeted({header.name: latch.name})
        builder.block = latch
        nexts = [builder.add(replace(phi, name="")) for phi in phis]
        at_end()
        builder.jump(top.name)
        for phi, following in zip(phis, nexts, strict=True):
            builder.block, place = self.entry, builder.new_parameter(PTR, "carried")
            incoming = (builder.load(phi.type, place), self.entry.name), (following, latch.name)
            top.instructions.append(_with_inputs(phi, incoming))
            builder.block = end
            builder.store(phi.value, place)
        builder.block = self.entry
        builder.jump(top.name)
        builder.block = top
        builder.branch(goes_on(), header.name, end.name)
        builder.block = end
        builder.ret()
        prune_phis(builder.function)

    def _take_inputs(self) -> list[Local]:
        function = self.builder.function
        own = {each.name for each in function.instructions()}
        own |= {each.name for each in function.parameters}
        used = (v for each in function.instructions() for v in (*each.operands, each.callee))
        inputs = [v for v in dict.fromkeys(used) if isinstance(v, Local) and v.name not in own]
        function.parameters += [Parameter(each.type, each.name) for each in inputs]
        return inputs

    def call_before_loop(self, at: Attachments) -> Block:
        """The loop then starts from where the copy left off. Gives its header."""
        builder, blocks, inside = Builder(self.module, self.origin), self.origin.blocks, self.loop
        header = next(block for block in blocks if block.name == inside.header)
        phis, outside = header.phis, [b for b in blocks if b.name not in inside.blocks]
        builder.block = before = builder.new_block("solve")
        for block in outside:
            block.instructions[-1] = block.terminator.retargeted({header.name: before.name})
        inputs = [list(zip(phi.operands, phi.labels, strict=True)) for phi in phis]
        starts = [
            builder.phi(phi.type, *(pair for pair in pairs if pair[1] not in inside.blocks))
            for phi, pairs in zip(phis, inputs, strict=True)
        ]
        places = [builder.variable(phi.type, phi.name) for phi in phis]
        for start, place in zip(starts, places, strict=True):
            builder.store(start, place)
        operands, callee = (*places, *self._take_inputs()), Global(PTR, self.builder.function.name)
        builder.add(Instruction("call", VOID, operands, callee=callee, metadata=at))
        for index, (phi, pairs, place) in enumerate(zip(phis, inputs, places, strict=True)):
            later = [pair for pair in pairs if pair[1] in inside.blocks]
            first = builder.load(phi.type, place), before.name
            header.instructions[index] = _with_inputs(phi, [first, *later])
        builder.jump(header.name)
        return header
