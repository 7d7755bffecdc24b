"""Redoes and reverses several iterations of a loop at once, by a wide copy of the code for one."""

from collections.abc import Iterator
from dataclasses import replace

from gradalog.base.graphs import postorder
from gradalog.emit import runtime
from gradalog.emit.arithmetic import add
from gradalog.emit.loops import distance
from gradalog.emit.reverse.adjoint_rules import Adjoints
from gradalog.emit.reverse.recomputation import Recomputation
from gradalog.emit.reverse.widening import Wide, Widening
from gradalog.ir.code import Block, Instruction
from gradalog.ir.types import I1, I64, PTR, Array, Float, Integer, Type
from gradalog.ir.values import Value, integer, zero

_LONGEST_PAUSE = 1024
"""After the lanes have parted, so many iterations at most are taken one by one."""
_LARGEST_SCRATCH = 64 << 10
_ALIGNMENT = 32

Memory = tuple[str, int | None]
"""An object, or for a part its shadow."""


class _WideIteration:
    """The blocks of one iteration, both ways, for all lanes."""

    def __init__(self, owner: "Lockstep", parted: str, done: str) -> None:
        self.owner, self.parted, self.wide = owner, parted, owner.wide
        self.builder, self.plan, self.frames = owner.builder, owner.plan, owner.frames
        self.origins, self.header = owner.redo.lookup.origins, owner.header
        self.labels = {owner.redo.start.name: done}
        self.values: dict[Value, Value] = {}
        self.memories: dict[Value, Memory] = {}
        """The pointers into objects of which each lane has a copy."""
        self.variables: dict[Value, tuple[Type, Value]] = {}
        """Those of one iteration, each with its type and the variable of the lanes."""
        self._ends: dict[str, Block] = {}
        self._phis: list[tuple[Instruction, Block, int]] = []
        self._carried: dict[tuple[Value, str], Value] = {}

    def _get(self, value: Value) -> Value:
        return self.values.get(value, value)

    def _name(self, value: Value) -> str:
        return self.origins[value][0] if value in self.origins else ""

    def write(self, blocks: list[Block]) -> str:
        """Each value's block comes before its uses. Gives the label of the first."""
        builder = self.builder
        copies = [builder.new_block("lanes") for _ in blocks]
        self.labels |= {old.name: new.name for old, new in zip(blocks, copies, strict=True)}
        for block, builder.block in zip(blocks, copies, strict=True):
            if block.name == self.owner.way_out:
                builder.add(Instruction("unreachable"))
                continue
            for instruction, *following in _with_updates(block.instructions[:-1]):
                self._widen(instruction, following)
            self._leave(block)
        for phi, block, first in self._phis:
            self._finish(phi, block, first)
        return copies[0].name

    def _leave(self, block: Block) -> None:
        builder, last = self.builder, block.terminator.mapped(self._get)
        if any(self._name(phi.value) in self.plan.lane_search for phi in block.phis):
            last = self._repeat_until_all_end(block, last)
        elif last.operands and isinstance(last.operands[0], Wide):
            if block.name in self.owner.forward:
                together = builder.new_block("together")
                builder.branch(self.wide.disagree(last.operands[0]), self.parted, together.name)
                builder.block = together
            last = last.mapped(self.wide.first)
        builder.add(last.retargeted(self.labels))
        self._ends[block.name] = builder.block

    def _repeat_until_all_end(self, block: Block, branch: Instruction) -> Instruction:
        (test,), wide, goes_on = branch.operands, self.wide, branch.labels[0] == block.name
        for phi in block.phis:
            arms = self._get(phi.incoming(block.name)), self._get(phi.value)
            choice = Instruction("select", phi.type, (test, *(arms if goes_on else arms[::-1])))
            self._carried[phi.value, block.name] = wide.run(choice)
        name = f"llvm.vector.reduce.{'or' if goes_on else 'and'}.v{wide.width}i1"
        return replace(branch, operands=(self.builder.call(name, I1, wide.vector(test)),))

    def _finish(self, phi: Instruction, block: Block, first: int) -> None:
        rows, is_wide = {}, isinstance(self.values[phi.value], Wide)
        for label in dict.fromkeys(phi.labels):
            with self.builder.before_end_of(self._ends[label]):
                value = self._carried.get((phi.value, label)) or self._get(phi.incoming(label))
                rows[label] = self.wide.registers(value) if is_wide else [self.wide.first(value)]
        labels = tuple(self._ends[label].name for label in phi.labels)
        for index, inputs in enumerate(zip(*map(rows.get, phi.labels), strict=True), first):
            own = block.instructions[index]
            block.instructions[index] = replace(own, operands=inputs, labels=labels)

    def _widen(self, instruction: Instruction, update: list[Instruction]) -> None:
        builder, wide, own = self.builder, self.wide, instruction.mapped(self._get)
        operands, result = instruction.operands, instruction.value
        name = self._name(result)
        if own.opcode == "phi":
            self._phis.append((instruction, builder.block, len(builder.block.instructions)))
            is_wide = name in self.plan.lane_value
            types = wide.register_types(own.type) if is_wide else [own.type]
            phis = tuple(builder.add(Instruction("phi", each)) for each in types)
            self.values[result] = Wide(own.type, phis) if is_wide else phis[0]
        elif update and not self._is_own(operands[0]):
            wide.accumulate(own, self._get(update[0].operands[1]))
        elif own.opcode in ("load", "store"):
            self.values[result] = self._access(instruction)
            for each in update:
                self._widen(each, [])
        elif own.callee_name in runtime.TAKING_ROOM:
            tape, size, *rest = map(wide.first, own.operands)
            size = builder.binary("mul", size, wide.width)
            self.values[result] = builder.add(replace(own, name="", operands=(tape, size, *rest)))
        elif own.callee and operands and self._memory(operands[0]) and own.type != PTR:
            self._block(instruction)
        else:
            self.values[result] = wide.run(own)
        if own.opcode == "getelementptr" and (memory := self._memory(operands[0])):
            self.memories[result] = memory
        if (memory := self._memory(result)) and name == memory[0] and name in self.owner.inside:
            self.owner.place(memory, self.values[result], self.values[result])

    # Memory

    def _memory(self, pointer: Value) -> Memory | None:
        name, part = self.origins.get(pointer, ("", None))
        row = self.plan.lane_memory.get((name, self.header))
        return (row[0], part) if row else self.memories.get(pointer)

    def _is_own(self, address: Value) -> bool:
        """Whether each lane has its own scalar there."""
        if place := self.frames.places.get(address):
            role, name, _ = place[0]
            return role in ("value", "shadow") and self._is_lanes(name)
        return address in self.owner.adjoint_variables or self._memory(address) is not None

    def _is_lanes(self, name: str) -> bool:
        return name in self.plan.lane_value and name in self.owner.inside

    def _spread(self, address: Value, start: Value, wide_start: Value) -> Value:
        builder = self.builder
        places = [
            builder.offset(
                wide_start, builder.binary("mul", distance(builder, each, start), self.wide.width)
            )
            for each in (self.wide.scalars(address) if isinstance(address, Wide) else [address])
        ]
        return Wide(PTR, tuple(places)) if isinstance(address, Wide) else places[0]

    def _address(self, address: Value, type_: Type) -> Value:
        """Where the lanes have what one iteration has at the address."""
        if memory := self._memory(address):
            return self._spread(self._get(address), *self.owner.placed(memory))
        key, start = self.frames.places.get(address, (("", "", 0), None))
        if start and self.owner.is_taped_inside(key):
            start = self.wide.first(self._get(start))
            return self._spread(self.wide.first(self._get(address)), start, start)
        if not self._is_own(address):
            return self._get(address)
        if address not in self.variables:
            room = self.builder.variable(Array(self.wide.width, type_), "lanes", _ALIGNMENT)
            self.variables[address] = type_, room
        return self.variables[address][1]

    def _access(self, access: Instruction) -> Value:
        wide, (*stored, address) = self.wide, access.operands
        values, type_ = [*map(self._get, stored)], stored[0].type if stored else access.type
        if address == self.owner.counter:
            return self.owner.iterations()
        place = self._address(address, type_)
        if self._is_own(address):
            if not values:
                return wide.load(access, place)
            wide.store(access, values[0], place)
            return place
        if not isinstance(place, Wide):
            values = [*map(wide.first, values)]
        return wide.run(replace(access, operands=(*values, place)))

    def _block(self, call: Instruction) -> None:
        """A fill, or a copy to the lanes' own memory."""
        builder, (target, source, length, *rest) = self.builder, call.operands
        length, memory = self.wide.first(self._get(length)), self._memory(target)
        if source.type != PTR:
            whole = builder.binary("mul", length, self.wide.width)
            operands = self._address(target, source.type), source, whole, *rest
            builder.add(replace(call, operands=operands, attributes=()))
            return
        assert memory is not None
        type_ = self.owner.element(memory[0])
        with builder.repeat(builder.binary("udiv", length, builder.layout.size(type_))) as index:
            places = []
            for pointer in (source, target):
                step = Instruction("getelementptr", PTR, (pointer, index), builder.fresh())
                self._widen(replace(step, element=type_), [])
                places.append(step.value)
            load = Instruction("load", type_, (places[0],), builder.fresh(), suffix=", align 1")
            self._widen(load, [])
            self._widen(Instruction("store", operands=(load.value, places[1])), [])


def _with_updates(instructions: list[Instruction]) -> Iterator[list[Instruction]]:
    """One by one, but a load together with the sum and the store that add to its address."""
    index = 0
    while index < len(instructions):
        group = instructions[index : index + 3]
        is_update = (
            [each.opcode for each in group] == ["load", "fadd", "store"]
            and group[1].operands[0] == group[0].value
            and group[2].operands == (group[1].value, *group[0].operands)
        )
        yield (group := group if is_update else group[:1])
        index += len(group)


class Lockstep:
    """The last iteration and the first are always taken alone, and so are those left over."""

    def __init__(self, redo: Recomputation, adjoints: Adjoints) -> None:
        self.redo, self.header, self.adjoints = redo, redo.header, adjoints
        self.builder, self.plan, self.frames = redo.builder, redo.plan, redo.frames
        self.wide = Widening(self.builder, self.plan, self.plan.lockstep[self.header])
        self.counter = self.builder.slot("iteration", self.header, I64)
        self.forward = {redo.start.name}
        """The labels of the blocks that redo an iteration."""
        self.way_out = ""
        """The block that the reverse sweep leaves the loop by."""
        blocks = [redo.counting.labelled[label] for label in redo.loop.blocks]
        self.inside = {name for block in blocks for name, _ in redo.names.instructions(block)}
        self.adjoint_variables: dict[Value, str] = {}

    def arrive(self) -> None:
        self.frames.set("limit", self.header, self.frames.get("iteration", self.header))
        self.frames.set("pause", self.header, integer(self.wide.width))

    def iterations(self) -> Value:
        last, width = self.frames.get("iteration", self.header), self.wide.width
        numbers = (self.builder.binary("add", last, 1 + k - width, "nsw") for k in range(width))
        return Wide(I64, tuple(numbers))

    def is_taped_inside(self, key: tuple[str, str, int]) -> bool:
        layout = self.frames.layout
        frame = layout.shared[key][0] if key in layout.shared else layout.home[key]
        return (frame, self.header) in self.plan.block_in_loop

    def element(self, name: str) -> Type:
        _, kind, size = self.plan.lane_memory[name, self.header]
        return Integer(8 * size) if kind == "integer" else Float(kind)

    def place(self, memory: Memory, start: Value, wide_start: Value) -> None:
        """Says where one iteration has the memory, and where the lanes have."""
        self.builder.store(start, self.builder.slot("start", memory, PTR))
        self.builder.store(wide_start, self.builder.slot("lanes", memory, PTR))

    def placed(self, memory: Memory) -> list[Value]:
        slots = (self.builder.slot(role, memory, PTR) for role in ("start", "lanes"))
        return [self.builder.load(PTR, slot) for slot in slots]

    def _each_element(self, name: str, part: int | None) -> Iterator[tuple[Type, Value, Value]]:
        """What is written meanwhile runs for each, with its address and that of the lanes'."""
        builder, type_ = self.builder, self.element(name)
        start, wide_start = self.placed((name, part))
        count = builder.binary("udiv", self.frames.get("size", name), builder.layout.size(type_))
        with builder.repeat(count) as index:
            row = builder.offset(wide_start, index, Array(self.wide.width, type_))
            yield type_, builder.offset(start, index, type_), row

    def _enter(self, tape: Value, variables: dict[Value, tuple[Type, Value]]) -> None:
        """A sum's adjoint goes to all lanes. Those of values from before the loop start at zero."""
        builder, wide, plain = self.builder, self.wide, Instruction("store")
        for name in self.plan.lane_scratch[self.header]:
            start, size = self.frames.extent(name)
            size, alignment = builder.binary("mul", size, wide.width), integer(_ALIGNMENT)
            self.place((name, None), start, runtime.allocate(builder, tape, size, alignment))
            for type_, own, row in self._each_element(name, None):
                wide.store(plain, builder.load(type_, own), row)
            if self.plan.has_shadow[name]:
                builder.fill_zero(shadow := runtime.allocate(builder, tape, size, alignment), size)
                self.place((name, 0), self.frames.get("shadow", name), shadow)
        for variable, (type_, room) in variables.items():
            if variable in self.adjoint_variables:
                is_inside = self.adjoint_variables[variable] in self.inside
                wide.store(plain, builder.load(type_, variable) if is_inside else zero(type_), room)

    def _leave(self, variables: dict[Value, tuple[Type, Value]]) -> None:
        def hand_back(type_: Type, own: Value, row: Value) -> None:
            total = self.wide.total(self.wide.load(Instruction("load", type_), row))
            self.builder.store(add(self.builder, self.builder.load(type_, own), total), own)

        for name in filter(self.plan.has_shadow.get, self.plan.lane_scratch[self.header]):
            for element in self._each_element(name, 0):
                hand_back(*element)
        for variable, (type_, room) in variables.items():
            if self.adjoint_variables.get(variable, "") not in ("", *self.inside):
                hand_back(type_, variable, room)

    def _blocks(self) -> list[Block]:
        """Those of one iteration. The block that it started with is left empty."""
        builder, start = self.builder, self.redo.start
        alone = builder.new_block("alone")
        alone.instructions, start.instructions = start.instructions, []
        blocks = {block.name: block for block in builder.function.blocks}
        graph = {name: b.successors if b.instructions else [] for name, b in blocks.items()}
        graph[self.way_out] = []
        return [blocks[name] for name in reversed(postorder([alone.name], graph, {start.name}))]

    def write(self) -> None:
        """Once the code for one iteration is complete."""
        builder, frames, header, width = self.builder, self.frames, self.header, self.wide.width
        self.adjoint_variables = {place: key[0] for key, place in self.adjoints.variables.items()}
        blocks, mark = self._blocks(), runtime.Mark(builder)
        entry, done, parted, end = map(builder.new_block, ("together", "done", "parted", "end"))
        iteration = _WideIteration(self, parted.name, done.name)
        first = iteration.write(blocks)

        builder.block = self.redo.start
        number, tape = frames.get("iteration", header), frames.fetch("tape", header)
        fits = builder.compare("slt", number, frames.get("limit", header))
        fits = builder.binary("and", fits, builder.compare("sge", number, width))
        for name in self.plan.lane_scratch[header]:
            is_small = builder.compare("ule", frames.get("size", name), _LARGEST_SCRATCH)
            fits = builder.binary("and", fits, is_small)
        builder.branch(fits, entry.name, blocks[0].name)

        builder.block, takes_room = (
            entry,
            self.plan.lane_scratch[header] or header in self.plan.rewinds,
        )
        if takes_room:
            mark.set(tape)
        self._enter(tape, iteration.variables)
        builder.jump(first)

        builder.block = done
        following = builder.binary("add", frames.get("iteration", header), -width, "nsw")
        frames.set("iteration", header, following)
        frames.set("pause", header, integer(width))
        builder.branch(builder.compare("sge", following, width), first, end.name)

        builder.block, limit = parted, integer(_LONGEST_PAUSE)
        pause = frames.get("pause", header)
        frames.set("limit", header, builder.binary("sub", frames.get("iteration", header), pause))
        longer = builder.call("llvm.umin.i64", I64, builder.binary("mul", pause, 2), limit)
        frames.set("pause", header, longer)
        builder.jump(end.name)

        builder.block = end
        self._leave(iteration.variables)
        if takes_room:
            mark.rewind(tape)
        builder.jump(blocks[0].name)
