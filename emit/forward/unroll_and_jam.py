"""Puts before a loop a copy that takes several iterations at once. The loop does the rest."""

from dataclasses import replace
from functools import partial

from gradalog.emit.arithmetic import Width
from gradalog.emit.context import Context
from gradalog.emit.loops import Counting
from gradalog.emit.runtime.variants import PURE, offered_by
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.targets import add_feature
from gradalog.ir.types import I32, I64, Float
from gradalog.ir.values import Local, Value, integer


class _JammedLoop:
    def __init__(self, context: Context, builder: Builder, counting: Counting, loop: Loop) -> None:
        self.context, self.builder, self.counting = context, builder, counting
        self.plan, flow = context.plan, counting.flow
        self.blocks = blocks = {block.name: block for block in builder.function.blocks}
        self.header, self.latch = blocks[loop.header], blocks[flow.latch(loop)]
        self._offered = partial(offered_by, module=context.module)
        self.name = counting.names.block(loop.header)

        self.preheader = blocks[flow.preheader(loop)]
        self.copies = {label: builder.new_block("group") for label in flow.in_order(loop.blocks)}
        self.labels = {label: block.name for label, block in self.copies.items()}
        own = [each.value for label in self.copies for each in blocks[label].instructions]
        self.iterations: list[dict[Value, Value]] = [
            {value: Local(value.type, builder.fresh()) for value in own if value.name}
            for _ in range(self.plan.grouped[self.name])
        ]
        """For each, what stands for the loop's values."""

    def _copy(self, instruction: Instruction, iteration: int) -> Instruction:
        return instruction.renamed(self.iterations[iteration], self.labels)

    def _carried(self, phi: Instruction, iteration: int) -> Value:
        """What an iteration hands to the next."""
        value = phi.incoming(self.latch.name)
        return self.iterations[iteration].get(value, value)

    def _write_header_phis(self) -> None:
        builder, phis = self.builder, self.header.phis
        for earlier, values in enumerate(self.iterations[1:]):
            for phi in phis:
                name = self.counting.names.value(phi.value)
                if name in self.plan.plain_counter:
                    advance = self._copy(self.counting.induction(name).next, earlier)
                    values[phi.value] = builder.add(replace(advance, name=""))
                else:
                    values[phi.value] = self._carried(phi, earlier)
        labels = self.preheader.name, self.labels[self.latch.name]
        for phi in phis:
            inputs = phi.incoming(self.preheader.name), self._carried(phi, -1)
            first = replace(self._copy(phi, 0), operands=inputs, labels=labels)
            builder.block.instructions.insert(0, first)

    def _write_together(self, copies: list[Instruction]) -> None:
        """LLVM packs what leads to a store, but a partial leads to none. So divisions are packed
        here, and it goes on from those. So are calls that have a vector form."""
        builder, first = self.builder, copies[0]
        variant = next((v for v in self._offered(first) if v.lanes == len(copies)), None)
        if not (variant or (first.opcode == "fdiv" and isinstance(first.type, Float))):
            builder.block.instructions += copies
            return
        width = Width(len(copies), self.plan)
        columns = zip(*(each.operands for each in copies), strict=True)
        sides = [width.join(builder, column) for column in columns]
        if variant:
            results = builder.call(variant.name, sides[0].type, *sides, traits=PURE)
        else:
            results = builder.emit("fdiv", sides[0].type, *sides, flags=first.flags)
        for lane, each in enumerate(copies):
            operands = results, integer(lane, I32)
            builder.add(Instruction("extractelement", each.type, operands, each.name))

    def _leaders(self, body: list[Instruction]) -> list[Instruction]:
        """With the calls in their partials, which take the same operands."""
        names, leaders = self.counting.names, self.plan.leads_group
        own = [each for each in body if each.name and names.value(each.value) in leaders]
        given = {each.operands for each in own if self._offered(each)}
        return own + [i for i in body if self._offered(i) and i.operands in given and i not in own]

    def _write_blocks(self) -> None:
        """All but the latch's branch. Any other goes the same way in every iteration."""
        builder, numbers = self.builder, range(len(self.iterations))
        for label, builder.block in self.copies.items():
            block = self.blocks[label]
            phis = block.phis
            if block is self.header:
                self._write_header_phis()
            else:
                builder.block.instructions += [self._copy(p, n) for n in numbers for p in phis]
            body = block.instructions[len(phis) : -1]
            together = body if self.name in self.plan.in_step else self._leaders(body)
            for instruction in together:
                self._write_together([self._copy(instruction, n) for n in numbers])
            done = set(map(id, together))
            rest = [each for each in body if id(each) not in done]
            builder.block.instructions += [self._copy(i, n) for n in numbers for i in rest]
            if block is not self.latch:
                builder.add(replace(self._copy(block.terminator, 0), metadata=()))

    def _may_start(self, groups: Value) -> Value:
        builder = self.builder
        allowed = builder.compare("ne", groups, 0)
        for *bases, least in self.plan.groups_if_apart[self.name]:
            one, other = (builder.reinterpret(self.counting.named(base), I64) for base in bases)
            shifted = builder.binary("add", builder.binary("sub", one, other), least - 1)
            allowed = builder.binary("and", allowed, builder.compare("ugt", shifted, 2 * least - 2))
        return allowed

    def write(self) -> None:
        builder, count, header = self.builder, len(self.iterations), self.name
        first, last = self.copies[self.header.name], self.copies[self.latch.name]
        builder.block = self.preheader
        self.preheader.instructions.pop()
        trips = self.counting.trips(builder, header)
        groups = builder.binary("udiv", trips, count)
        builder.branch(self._may_start(groups), first.name, self.header.name)

        self._write_blocks()
        builder.block, after = last, builder.new_block("grouped")
        done = Local(I64, builder.fresh("done"))
        following = builder.binary("add", done, 1, "nuw")
        more = builder.compare("ne", following, groups)
        back = Instruction("br", operands=(more,), labels=(first.name, after.name))
        builder.add(self.context.back_edge(back, header))
        ways = self.preheader.name, last.name
        counter = Instruction("phi", I64, (integer(0), following), done.name, labels=ways)
        first.instructions.insert(0, counter)

        builder.block = after
        (end,) = (self.blocks[s] for s in self.latch.successors if s != self.header.name)
        rest = builder.compare("ne", builder.binary("urem", trips, count), 0)
        builder.branch(rest, self.header.name, end.name)
        for block in (self.header, end):
            for index, phi in enumerate(block.phis):
                inputs, labels = (*phi.operands, self._carried(phi, -1)), (*phi.labels, after.name)
                block.instructions[index] = replace(phi, operands=inputs, labels=labels)
        self.latch.instructions[-1] = self.context.back_edge(self.latch.terminator, header)


def unroll_and_jam(context: Context, builder: Builder, counting: Counting) -> None:
    """In a finished derivative, whose blocks are still those of its origin."""
    grouped = context.plan.grouped
    loops = [loop for loop in counting.flow.loops if grouped.get(counting.names.block(loop.header))]
    for loop in loops:
        _JammedLoop(context, builder, counting, loop).write()
    if loops:
        # Under AVX-512, LLVM would pack a group's strided loads into a gather, which is slower.
        add_feature(builder.function, "prefer-no-gather", beside="avx512f")
