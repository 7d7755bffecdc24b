"""Runs an iteration of a loop again, in the reverse sweep, just before going back through it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from gradalog.emit import runtime
from gradalog.emit.primal import Carried, Primal
from gradalog.emit.reverse.augmented_primal import AugmentedPrimal
from gradalog.emit.reverse.checkpoints import Checkpoints
from gradalog.emit.reverse.primal_lookup import PrimalLookup
from gradalog.ir.code import Block, Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.types import I64, VOID
from gradalog.ir.values import Local, Value

Leave = Callable[[str], None]
"""Ends the current block, which an iteration comes to when it leaves the block of this label."""


class Recomputation:
    def __init__(self, lookup: PrimalLookup, loop: Loop) -> None:
        self.lookup, self.loop, self.frames = lookup, loop, lookup.frames
        self.builder, self.plan, self.names = lookup.builder, lookup.plan, lookup.names
        self.counting, self.flow = lookup.counting, lookup.frames.layout.flow
        self.header = self.names.block(loop.header)
        self.checkpoints = Checkpoints(lookup, self.header)
        self.start = self.builder.new_block("redo")
        self._mark = runtime.new_mark(self.builder)

    def _kept(self, role: str, part: int = 0) -> Value:
        return self.frames.fetch(role, self.header, part)

    def arrive(self) -> None:
        """Before the last iteration is redone."""
        if self.frames.has("modes", self.header):
            self.frames.set("modes", self.header, self.builder.call("llvm.get.fpmode.i64", I64))
            self.builder.call("llvm.set.fpmode.i64", VOID, self._kept("modes"))
        if self.header in self.plan.keeps_state:
            self.checkpoints.arrive(self._kept("checkpoints"))

    def end_iteration(self) -> None:
        if self.header in self.plan.rewinds:
            runtime.rewind(self.builder, self._kept("tape"), self._mark)

    def depart(self) -> None:
        """After the first iteration has been reversed."""
        if self.header in self.plan.keeps_state:
            self.checkpoints.depart(self._kept("checkpoints"))
        if self.frames.has("modes", self.header):
            self.builder.call("llvm.set.fpmode.i64", VOID, self.frames.get("modes", self.header))

    def write(self, leave: Leave) -> None:
        """Fills the block `start`, and those that follow it."""
        builder, carried = self.builder, Carried()
        builder.block = self.start
        self.lookup.forget()
        inputs = self._inputs()
        iteration = self.frames.get("iteration", self.header)
        if self.checkpoints.share is not None:
            reached = self.checkpoints.seek(self._kept("checkpoints"), iteration)
            if self.checkpoints.share:
                self._advance(inputs, reached, iteration)
            carried = self.checkpoints.carried(self._kept("checkpoints", 1))
        if self.header in self.plan.rewinds:
            runtime.set_mark(builder, self._kept("tape"), self._mark)
        with self._copy(inputs | carried | self._inductions(iteration), leave) as primal:
            AugmentedPrimal(primal, self.frames).write_iteration()

    def _inputs(self) -> Carried:
        inputs: Carried = {}
        for name in self.plan.redo_input[self.header]:
            value = self.counting.local(name)
            inputs[name, None] = self.lookup.value(value)
            for part in self.plan.has_shadow[name]:
                inputs[name, part] = self.lookup.shadow(value, part)
        return inputs

    def _inductions(self, iteration: Value) -> Carried:
        builder, lookup, values = self.builder, self.lookup, Carried()
        for name in self.plan.redo_counter[self.header]:
            induction = self.counting.induction(name)
            step = lookup.value(induction.step)
            start = lookup.value(induction.start)
            values[name, None] = induction.at(builder, start, step, iteration)
            if 0 in self.plan.has_shadow[name]:
                values[name, 0] = lookup.induction_shadow(name, iteration)
        return values

    def _advance(self, inputs: Carried, reached: Value, wanted: Value) -> None:
        """Runs whole iterations from a checkpoint on, and makes further checkpoints on the way."""
        builder, latch = self.builder, self.flow.latch(self.loop)
        handle, record = self._kept("checkpoints"), self._kept("checkpoints", 1)
        with builder.repeat(builder.binary("sub", wanted, reached)) as index:
            iteration, after = builder.binary("add", reached, index), builder.new_block("advanced")
            given = inputs | self.checkpoints.carried(record) | self._inductions(iteration)

            def leave(source: str) -> None:
                if source != latch:
                    builder.add(Instruction("unreachable"))
                    return
                phis = {key: self.counting.instructions[key[0]] for key in self.checkpoints.keys}
                following = {k: phi.operands[phi.labels.index(latch)] for k, phi in phis.items()}
                next_one = builder.binary("add", iteration, 1)
                self.checkpoints.visit(handle, record, next_one, primal.carried(following))
                builder.jump(after.name)

            with self._copy(given, leave) as primal:
                for block in primal.blocks():
                    for name, instruction in self.names.instructions(block):
                        if instruction.opcode != "phi" or block.name != self.loop.header:
                            primal.run_plainly(name, instruction)
            builder.block = after

    @contextmanager
    def _copy(self, given: Carried, leave: Leave) -> Iterator[Primal]:
        """What is written inside, under the loop's own names, becomes one iteration of it."""
        builder, loop, function = self.builder, self.loop, self.builder.function
        primal = Primal(self.lookup.context, self.counting, builder, self._kept("tape"), loop)
        primal.shadows = {(name, at): v for (name, at), v in given.items() if at is not None}
        labels = {label: builder.fresh(label) for label in sorted(loop.blocks)}
        builder.jump(labels[loop.header])
        first = len(function.blocks)
        yield primal
        for block in function.blocks[first:]:
            self._redirect(block, labels, leave)
        names: dict[Value, Value] = {
            each.value: Local(each.type, builder.fresh(each.name))
            for label in labels
            for each in self.counting.blocks[self.names.block(label)].instructions
            if each.name
        }
        names |= {self.counting.local(n): value for (n, at), value in given.items() if at is None}
        for block in function.blocks[first:]:
            block.name = labels.get(block.name, block.name)
            block.instructions = [_renamed(each, names, labels) for each in block.instructions]

    def _redirect(self, block: Block, labels: dict[str, str], leave: Leave) -> None:
        """A way that never returns was not taken in the first run, so it is not taken now."""
        builder, last = self.builder, block.instructions.pop()
        if block.name == self.flow.latch(self.loop):
            builder.block = block
            return leave(block.name)
        targets = {}
        for label in dict.fromkeys(last.labels):
            if label not in labels:
                builder.block = builder.new_block("left")
                targets[label] = builder.block.name
                if label in self.flow.loop_of:
                    leave(block.name)
                else:
                    builder.add(Instruction("unreachable"))
        block.instructions.append(last.retargeted(targets))


def _renamed(each: Instruction, names: dict[Value, Value], labels: dict[str, str]) -> Instruction:
    result = names.get(each.value) if each.name else None
    return replace(
        each,
        name=result.name if isinstance(result, Local) else each.name,
        operands=tuple(names.get(value, value) for value in each.operands),
        labels=() if each.opcode == "call" else tuple(labels.get(to, to) for to in each.labels),
    )
