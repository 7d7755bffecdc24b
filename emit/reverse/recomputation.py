"""Runs an iteration of a loop again, in the reverse sweep, just before going back through it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from gradalog.emit import runtime
from gradalog.emit.primal import Primal
from gradalog.emit.reverse.augmented_primal import AugmentedPrimal, Registers
from gradalog.emit.reverse.following import Follower
from gradalog.emit.reverse.frames import PrimalLookup
from gradalog.emit.reverse.printing import set_silent
from gradalog.emit.shadows.memory import Carried
from gradalog.emit.transport import replay_log
from gradalog.ir.code import Block, Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.types import I1, I32, I64, VOID
from gradalog.ir.values import NULL, Local, Value, integer

Leave = Callable[[str], None]
"""Ends the current block, which an iteration comes to when it leaves the block of this label."""


class Recomputation:
    def __init__(self, lookup: PrimalLookup, loop: Loop) -> None:
        self.lookup, self.loop, self.frames = lookup, loop, lookup.frames
        self.builder, self.plan, self.names = lookup.builder, lookup.plan, lookup.names
        self.counting, self.flow = lookup.counting, lookup.counting.flow
        self.header = self.names.block(loop.header)
        self.registers = Registers(lookup, self.header)
        self.checkpoints = self.registers.checkpoints
        self.start = self.builder.new_block("redo")
        self._mark = runtime.Mark(self.builder, self.plan.nested)
        for name in self.plan.redo_variable[self.header]:
            alloca = self.counting.instructions[name]
            assert alloca.element is not None
            for part in (None, *self.plan.has_shadow[name]):
                own = self.builder.variable(alloca.element, "own", alloca.alignment)
                lookup.given[name, part] = own

    def _kept(self, role: str) -> Value:
        return self.frames.fetch(role, self.header)

    def _put_back(self, leaving: bool) -> None:
        careful = self.header in self.plan.may_hold_constants
        flags = integer(int(leaving), I1), integer(int(careful), I1)
        self.checkpoints.call("checkpoints.put_back", self._kept("checkpoints"), *flags)

    def _tell_tape(self, is_used: bool) -> None:
        if self.header in self.plan.known_to_tape:
            loop = self._kept("checkpoints") if is_used else NULL
            self.builder.call("gradalog.checkpoints.enter", VOID, self._kept("tape"), loop)

    def _unwind(self, is_reversed: bool) -> None:
        if self.header in self.plan.followed:
            flag = integer(int(is_reversed), I1)
            self.checkpoints.call("blocks.unwind", self._kept("checkpoints"), flag)

    def arrive(self) -> None:
        """Before the last iteration is redone."""
        set_silent(self.lookup.context, self.builder, True)
        if self.header in self.plan.keeps_log:
            self.checkpoints.once(
                partial(replay_log, self.lookup.context, self.builder, self._kept("log"))
            )
        self._tell_tape(True)
        self._unwind(is_reversed=False)
        if self.header in self.plan.keeps_modes:
            self.frames.set("modes", self.header, self.builder.call("llvm.get.fpmode.i64", I64))
            self.builder.call("llvm.set.fpmode.i64", VOID, self._kept("modes"))
        if setting := self.plan.keeps_setting.get(self.header):
            self.frames.set("setting", self.header, self.builder.call(setting[0], I32))
            self.builder.call(setting[1], VOID, self._kept("setting"))
        if self.header in self.plan.restores_last_state:
            self.checkpoints.call("checkpoints.hold", self._kept("checkpoints"))
        if self.header in self.plan.keeps_state:
            self._put_back(leaving=False)
        if self.header in self.plan.copies_outer_state:
            self.builder.call("gradalog.checkpoints.revert", VOID, self._kept("copy"))
        for name in self.plan.redo_variable[self.header]:
            if shadow := self.lookup.given.get((name, 0)):
                type_ = self.counting.instructions[name].element or VOID
                self.builder.fill_zero(shadow, integer(self.builder.layout.size(type_)))

    def end_iteration(self) -> None:
        self._unwind(is_reversed=True)
        if self.header in self.plan.rewinds:
            self._mark.rewind(self._kept("tape"))

    def depart(self) -> None:
        """After the first iteration has been reversed."""
        self._tell_tape(False)
        if self.header in self.plan.restores_last_state:
            self._put_back(leaving=True)
        if self.header in self.plan.keeps_modes:
            self.builder.call("llvm.set.fpmode.i64", VOID, self.frames.get("modes", self.header))
        if setting := self.plan.keeps_setting.get(self.header):
            self.builder.call(setting[1], VOID, self.frames.get("setting", self.header))

    def write(self, leave: Leave) -> None:
        """Fills the block `start`, and those that follow it."""
        builder, lookup, plan, header = self.builder, self.lookup, self.plan, self.header
        builder.block, inputs = self.start, Carried()
        lookup.forget()
        for name in plan.redo_input[header]:
            inputs[name, None] = lookup.value(value := self.counting.named(name))
            inputs |= {(name, part): lookup.shadow(value, part) for part in plan.has_shadow[name]}
        iteration = self.frames.get("iteration", header)
        if header in plan.checkpointed:
            reached = self.checkpoints.seek(self._kept("checkpoints"), iteration)
            if plan.checkpointed[header]:
                self._advance(inputs, reached, iteration)
            inputs |= self.registers.read(self._kept("registers"))
        else:
            self.checkpoints.gather()
        if header in plan.rewinds:
            self._mark.set(self._kept("tape"))

        def turn_back(source: str) -> None:
            self.checkpoints.gather()  # All tickets are taken before the first is passed.
            leave(source)

        with self._copy(inputs | self._inductions(iteration), turn_back) as primal:
            AugmentedPrimal(primal, self.frames).write_iteration()

    def _inductions(self, iteration: Value) -> Carried:
        return {
            (name, part): self.lookup.induction(name, iteration, part)
            for name in self.plan.redo_counter[self.header]
            for part in (None, *self.plan.has_shadow[name])
        }

    def _advance(self, inputs: Carried, reached: Value, wanted: Value) -> None:
        """Runs whole iterations from a checkpoint on, and makes further checkpoints on the way."""
        builder, latch = self.builder, self.flow.latch(self.loop)
        handle, record = self._kept("checkpoints"), self._kept("registers")
        log = self._kept("writes") if self.checkpoints.is_shared else handle
        with builder.repeat(builder.binary("sub", wanted, reached)) as index:
            iteration, after = builder.binary("add", reached, index), builder.new_block("advanced")
            given = inputs | self.registers.read(record) | self._inductions(iteration)

            def leave(source: str) -> None:
                if source != latch:
                    builder.add(Instruction("unreachable"))
                    return
                following = builder.binary("add", iteration, 1)
                self.registers.visit(primal, handle, record, following, latch)
                builder.jump(after.name)

            with self._copy(given, leave) as primal:
                for block in primal.blocks():
                    for name, instruction in self.names.instructions(block):
                        if instruction.opcode == "phi" and block.name == self.loop.header:
                            continue
                        if self.header in self.plan.followed:
                            Follower(primal, log, False).run(block, name, instruction)
                        else:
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
            for each in self.counting.labelled[label].instructions
            if each.name
        }
        names |= {self.counting.named(n): value for (n, at), value in given.items() if at is None}
        origins = self.lookup.origins
        origins |= {new: (self.names.value(old), None) for old, new in names.items()}
        origins |= {names.get(each, each): key for key, each in primal.shadows.items()}
        for block in function.blocks[first:]:
            block.name = labels.get(block.name, block.name)
            for index, each in enumerate(block.instructions):
                each = replace(each, labels=()) if each.opcode == "call" else each  # none unwinds
                block.instructions[index] = each.renamed(names, labels)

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
