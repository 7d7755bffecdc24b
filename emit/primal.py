"""Runs a function's own instructions and keeps its shadow pointers in step. Forward mode and the
forward sweep of reverse mode both build on this."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gradalog.emit.arithmetic import lane_condition
from gradalog.emit.checks import Checks
from gradalog.emit.context import Context, Interface
from gradalog.emit.fixed_points import PERIOD, StateNotes
from gradalog.emit.loops import Counting, ValueOf
from gradalog.emit.rounding import relax
from gradalog.emit.shadows.blocks import shadow_block
from gradalog.emit.shadows.heap import Heap
from gradalog.emit.shadows.kept_arrays import kept_shadow
from gradalog.emit.shadows.memory import Pointers, Side, alignment_at, store_beside_seed
from gradalog.emit.shadows.pool import Pool
from gradalog.emit.teams.calls import TeamCall
from gradalog.emit.transport import deposit_shadow, withdraw_shadow
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Instruction
from gradalog.ir.flow import Loop
from gradalog.ir.types import I64, PTR, VOID, Struct, Type
from gradalog.ir.values import NULL, Local, Value, integer, spell, zero

FIRST, FOLLOWING = "first", "following"
"""The roles of a function in a followed loop's first run, and in its later ones without a tape."""


class Primal(Pointers):
    def __init__(
        self, context: Context, counting: Counting, builder: Builder, tape: Value, loop: Loop | None
    ) -> None:
        """`tape` is null if none is used. With a `loop`, it writes only that loop's blocks."""
        super().__init__(context, counting, builder)
        self.origin, self.flow, self.loop = counting.origin, counting.flow, loop
        self.heap, self.checks = Heap(self, tape), Checks(self)
        self.notes = StateNotes(self, self.heap)
        self.shadows: dict[tuple[str, int], Value] = {}
        labels = self.flow.in_order(loop.blocks) if loop else [b.name for b in self.origin.blocks]
        self._originals = {label: counting.labelled[label] for label in labels}
        self._blocks = {label: Block(label) for label in labels}
        self._unfinished: list[tuple[Block, int, ValueOf]] = []
        self.edges_into: dict[str, list[str]] = defaultdict(list)
        """A block's predecessors, each as often as a phi must list it."""
        for block in self._originals.values():
            for label in block.terminator.labels:
                self.edges_into[label].append(block.name)

    def take_shadows(self, own: Interface, given: list[Value]) -> None:
        """Takes the shadows of the parameters off the front of `given`."""
        for index, part in own.shadows:
            self.shadows[own.parameters[index], part] = given.pop(0)

    def blocks(self) -> Iterator[Block]:
        """Gives the live blocks to write, each value's before its uses. Copies the others."""
        builder, start = self.builder, self.builder.block
        if self.loop is None:
            self._blocks[self.flow.entry] = start
            start.name = self.flow.entry
        builder.function.blocks += [block for block in self._blocks.values() if block is not start]
        for name, block in self._originals.items():
            if name not in self.flow.loop_of:
                self._blocks[name].instructions += block.instructions
        for name in self._originals if self.loop else self.flow.order:
            builder.block = self._blocks[name]
            yield self._originals[name]
        for block, index, incoming in self._unfinished:
            phi, known = block.instructions[index], {}
            for label in dict.fromkeys(phi.labels):
                with builder.before_end_of(self._blocks[label]):
                    live = label in self.flow.loop_of
                    known[label] = incoming(phi.incoming(label)) if live else zero(phi.type)
            block.instructions[index] = replace(phi, operands=tuple(known[x] for x in phi.labels))

    def runs(self, name: str) -> bool:
        """An iteration that is redone leaves out what its reverse does not need."""
        return not self.loop or (self.names.block(self.loop.header), name) in self.plan.redo_runs

    def twin_phi(self, phi: Instruction, type_: Type, incoming: ValueOf) -> Value:
        """A phi beside `phi`, of what `incoming` makes of each input once all is written."""
        block = self.builder.block
        self._unfinished.append((block, len(block.instructions), incoming))
        return self.builder.add(replace(phi, name="", type=type_, flags=(), metadata=()))

    # Shadow pointers

    def value(self, value: Value) -> Value:
        return value

    def shadow(self, value: Value, part: int = 0) -> Value:
        name = self.names.value(value)
        if part in self.plan.has_shadow[name] and not isinstance(value, Local):
            return self.constant_shadow(value, part)
        if (name, part) in self.shadows:
            return self.shadows[name, part]
        if (name, part) in self.plan.shadow_is_null:
            return NULL
        return self.builder.piece(value, part, PTR)

    def _shifted_shadow(self, name: str, shifted: Value, source: Value) -> Value:
        builder = self.builder
        start, end = (builder.reinterpret(each, I64) for each in (source, shifted))
        distance, is_null = builder.binary("sub", end, start), builder.compare("eq", end, 0)

        def move(lane: Value) -> Value:
            return builder.select(is_null, NULL, builder.offset(lane, distance))

        return self.width.moved(builder, name, self.address(source), move)

    def derive_shadow(self, name: str, instruction: Instruction, part: int) -> Value | None:
        builder, plan, operands = self.builder, self.plan, instruction.operands
        type_ = self.width.shadow_type(name, part)
        if instruction.opcode == "phi":
            return self.twin_phi(instruction, type_, lambda v: self.shadow_as(type_, v, part))
        if instruction.opcode == "select":
            condition = lane_condition(builder, operands[0], instruction.type, part)
            arms = [self.shadow_as(type_, arm, part) for arm in operands[1:]]
            return builder.select(condition, *arms)
        if name in plan.kept_shadow:
            return kept_shadow(self, name, instruction)
        if name in plan.shadow_slots:
            return withdraw_shadow(self, name, instruction)
        if home := plan.shadow_home.get(name):
            return self.heap.allocate_shadow(name, instruction, home)
        if (source := plan.shadow_shifts.get(name)) and name not in plan.shadow_repeats:
            return self._shifted_shadow(name, instruction.value, self.counting.named(source))
        return super().derive_shadow(name, instruction, part)

    def _derive_shadows(self, name: str, instruction: Instruction) -> None:
        for part in self.plan.has_shadow[name] if instruction.name else ():
            if shadow := self.derive_shadow(name, instruction, part):
                self.shadows[name, part] = shadow

    # Instructions

    def _store_pointers(self, name: str, store: Instruction) -> None:
        """Where there is no shadow these go to the program's memory, and the store mends that."""
        builder, (value, address) = self.builder, store.operands
        parts = []
        for at in self.plan.pointer_store[name]:
            lanes = self.width.split(builder, self.shadow(value, at))
            if (name, at) not in self.plan.sorted_store:
                parts.append((at, lanes))
                continue
            for (holder, present), pointer in zip(self.sides(address), lanes, strict=True):
                place = Side(builder.offset(holder, at), present)
                if (at, 0) in self.plan.expects_high_address[name]:
                    self.expect_high_address(store, pointer, place)
                store_beside_seed(self.context, builder, store, pointer, place)
        for at in self.plan.mirrored_store[name]:
            number = builder.extract(value, *builder.layout.leaf_at(value.type, at).path)
            parts.append((at, [number] * self.width.count))
        for at, lanes in parts:
            holders = self.width.split(builder, self.address(address))
            for holder, scalar in zip(holders, lanes, strict=True):
                builder.store(scalar, builder.offset(holder, at), alignment_at(store.alignment, at))

    def move_pointers(self, name: str, instruction: Instruction) -> None:
        """In the shadow, beside a store, a copy or a fill."""
        if instruction.opcode == "store":
            self._store_pointers(name, instruction)
        elif name in self.plan.shadow_block:
            shadow_block(self, name, instruction, forwards=True)
        elif name in self.plan.deposits_shadow:
            deposit_shadow(self, name, instruction)

    def use_pool(self, name: str, call: Instruction, pool: Pool) -> None:
        if name in self.plan.frees_to_pool:
            pool.free(name, call)
        elif shadow := pool.allocate(name, call):
            self.shadows[name, 0] = shadow

    def run(self, name: str, instruction: Instruction) -> None:
        """Any instruction but a return or a call of a differentiated function."""
        if name in self.plan.starts_pass:
            period = (integer(PERIOD, instruction.type),)
            instruction = Instruction("freeze", instruction.type, period, instruction.name)
        if self.loop and self.plan.relaxed.get(name) == "redone":
            instruction = relax(self.context.module, self.plan, self.origin, name, instruction)
        self.notes.before(name, instruction)
        with self.checks.around(name, instruction):
            if name in self.plan.pooled or name in self.plan.frees_to_pool:
                self.use_pool(name, instruction, Pool(self.heap))
            else:
                self.move_pointers(name, instruction)
                self.heap.run(name, self._scoped(instruction))
                self._derive_shadows(name, instruction)
        self.notes.after(name, instruction)

    def run_plainly(self, name: str, instruction: Instruction) -> None:
        """As the function itself does. No shadow is allocated or written."""
        self.heap.run_plainly(name, self._scoped(instruction))
        if name not in self.plan.shadow_home:
            self._derive_shadows(name, instruction)

    def _scoped(self, instruction: Instruction) -> Instruction:
        if instruction.opcode in ("load", "store") and (scopes := self.context.scopes.primal()):
            return replace(instruction, metadata=instruction.metadata + scopes)
        return instruction

    def differentiated_callee(self, name: str) -> Interface | None:
        if (callee := self.plan.direct_call.get(name, "")) not in self.plan.differentiated:
            return None
        return Interface(self.context, self.context.module.function(spell(callee)))

    def call(self, name: str, callee: Interface, role: str, extra: list[Value]) -> list[Value]:
        """Calls a derivative with `extra` arguments. Gives its tangents, or its frame if any."""
        builder, call = self.builder, self.counting.instructions[name]
        shadows = [self.shadow_as(t, call.operands[i], at) for (i, at), t in callee.shadows.items()]
        if self.plan.direct_call[name] in self.plan.team_function:
            return self._call_team(callee, role, [*call.operands, *shadows, *extra])
        kinds: dict[str, list[Type]] = {"record": [PTR] * callee.framed, FIRST: [], FOLLOWING: []}
        more = kinds.get(role, callee.result_active_types)
        result = Struct((*callee.primal_results, *more))
        new = Instruction("call", result, (*call.operands, *shadows, *extra), labels=call.labels)
        whole = self.context.call(builder, callee.function, role, new)
        values = builder.unpack(whole)
        if call.type != VOID:
            builder.add(Instruction("extractvalue", call.type, (whole,), call.name, indices=(0,)))
            del values[0]
        for part in callee.result_shadows:
            self.shadows[name, part] = values.pop(0)
        return values

    def _call_team(self, callee: Interface, role: str, given: list[Value]) -> list[Value]:
        team = TeamCall(self.context, self.builder, callee)
        if role in (FIRST, FOLLOWING):
            team.follow(role, given[:-1], given[-1])
        elif role == "record" and callee.framed:
            return [team.record(given[:-1], given[-1])]
        elif role == "record" or self.plan.uses_tape:
            team.run(role, given[:-1], given[-1])
        else:
            team.run(role, given, None)
        return []

    def results(self, ret: Instruction) -> list[Value]:
        """Ends the lives of the locals, and gives the result and its shadow pointers."""
        self.heap.leave()
        result = self.names.result
        types = {at: self.width.shadow_type(result, at) for at in self.plan.has_shadow[result]}
        return [*ret.operands, *(self.shadow_as(t, ret.operands[0], at) for at, t in types.items())]
