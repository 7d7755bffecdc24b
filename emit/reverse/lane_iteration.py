"""Copies the code that takes the reverse sweep through one iteration, for several at once."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from gradalog.emit import runtime
from gradalog.emit.reverse.gathering import Gathering
from gradalog.emit.reverse.lane_memory import LaneMemory
from gradalog.emit.reverse.widening import Wide
from gradalog.ir.code import Block, Instruction
from gradalog.ir.types import I1, I64, PTR, Type
from gradalog.ir.values import Value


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


class LaneIteration:
    """The last lane has the iteration that the loop's counter names, the others those before."""

    def __init__(self, memory: LaneMemory, forward: Collection[str], parted: str) -> None:
        """`forward` has the blocks that redo an iteration. Lanes that part there go to `parted`."""
        self.memory, self.wide, self.forward, self.parted = memory, memory.wide, forward, parted
        self.builder, self.plan, self.frames = memory.builder, memory.plan, memory.frames
        self.origins, self.header = memory.lookup.origins, memory.header
        self.gathering = Gathering(self.wide)
        self._values: dict[Value, Value] = {}
        self._ends: dict[str, Block] = {}
        self._phis: list[tuple[Instruction, Block, int]] = []
        self._carried: dict[tuple[Value, str], Value] = {}

    def _get(self, value: Value) -> Value:
        return self._values.get(value, value)

    def _name(self, value: Value) -> str:
        return self.origins[value][0] if value in self.origins else ""

    def write(self, blocks: list[Block], exits: Mapping[str, str]) -> str:
        """Each value's block comes before its uses. Gives the label of the first one's copy."""
        builder = self.builder
        copies = [builder.new_block("lanes") for _ in blocks]
        labels = {old.name: new.name for old, new in zip(blocks, copies, strict=True)}
        first = copies[0].name
        labels |= {label: labels.get(target, target) for label, target in exits.items()}
        for block, builder.block in zip(blocks, copies, strict=True):
            for instruction, *update in _with_updates(block.instructions[:-1]):
                self._widen(instruction, update)
            self.gathering.finish()
            builder.add(self._branch(block).retargeted(labels))
            self._ends[block.name] = builder.block
        for phi in self._phis:
            self._finish(*phi)
        return first

    # Control flow

    def _branch(self, block: Block) -> Instruction:
        builder, last = self.builder, block.terminator.mapped(self._get)
        if any(self._name(phi.value) in self.plan.lane_search for phi in block.phis):
            return self._repeat_until_all_end(block, last)
        if block.name in self.forward and any(isinstance(each, Wide) for each in last.operands):
            together = builder.new_block("together")
            builder.branch(self.wide.disagree(last.operands[0]), self.parted, together.name)
            builder.block = together
        return last.mapped(self.wide.first)

    def _repeat_until_all_end(self, block: Block, branch: Instruction) -> Instruction:
        (test,), wide, goes_on = branch.operands, self.wide, branch.labels[0] == block.name
        for phi in block.phis:
            arms = self._get(phi.incoming(block.name)), self._get(phi.value)
            choice = Instruction("select", phi.type, (test, *(arms if goes_on else arms[::-1])))
            self._carried[phi.value, block.name] = wide.run(choice)
        name = f"llvm.vector.reduce.{'or' if goes_on else 'and'}.v{wide.width}i1"
        return replace(branch, operands=(self.builder.call(name, I1, wide.vector(test)),))

    def _phi(self, phi: Instruction) -> Value:
        builder, is_wide = self.builder, self._name(phi.value) in self.plan.lane_value
        self._phis.append((phi, builder.block, len(builder.block.instructions)))
        types = self.wide.register_types(phi.type) if is_wide else [phi.type]
        phis = tuple(builder.add(Instruction("phi", each)) for each in types)
        return Wide(phi.type, phis) if is_wide else phis[0]

    def _finish(self, phi: Instruction, block: Block, first: int) -> None:
        rows, is_wide = {}, isinstance(self._values[phi.value], Wide)
        for label in dict.fromkeys(phi.labels):
            with self.builder.before_end_of(self._ends[label]):
                value = self._carried.get((phi.value, label)) or self._get(phi.incoming(label))
                rows[label] = self.wide.registers(value) if is_wide else [self.wide.first(value)]
        labels = tuple(self._ends[label].name for label in phi.labels)
        for index, inputs in enumerate(zip(*map(rows.get, phi.labels), strict=True), first):
            own = block.instructions[index]
            block.instructions[index] = replace(own, operands=inputs, labels=labels)

    # Instructions

    def _widen(self, instruction: Instruction, update: list[Instruction]) -> None:
        memory, own = self.memory, instruction.mapped(self._get)
        operands, result = instruction.operands, instruction.value
        if own.opcode == "phi":
            self._values[result] = self._phi(instruction)
        elif update and not memory.has_copies(operands[0]):
            self._accumulate(instruction, self._get(update[0].operands[1]))
        elif own.opcode in ("load", "store"):
            self._values[result] = self._access(instruction)
            for each in update:
                self._widen(each, [])
        elif own.callee_name in runtime.TAKING_ROOM:
            tape, size, *rest = map(self.wide.first, own.operands)
            size = self.builder.binary("mul", size, self.wide.width)
            self._values[result] = self.wide.run(replace(own, operands=(tape, size, *rest)))
        elif own.callee and operands and memory.behind(operands[0]):
            self._block(instruction)
        else:
            self._values[result] = self.wide.run(own)
        if own.opcode == "getelementptr" and (found := memory.behind(operands[0])):
            memory.pointers[result] = found
        if (found := memory.behind(result)) and found[0] in {self._name(result)} & memory.inside:
            memory.place(found, self._values[result], self._values[result])

    def _frame_at(self, address: Value) -> tuple[str, Value | None]:
        """Of an address on the tape, the loop or function and the start of its frames."""
        (key, start), layout = self.frames.places.get(address, (None, None)), self.frames.layout
        if key is None:
            return "", None
        return layout.shared[key][0] if key in layout.shared else layout.home[key], start

    def _address(self, address: Value, type_: Type) -> Value:
        memory, (frame, start) = self.memory, self._frame_at(address)
        if found := memory.behind(address):
            return memory.spread(self._get(address), *memory.placed(found))
        if start and self.forward and (frame, self.header) in self.plan.block_in_loop:
            start = self.wide.first(self._get(start))
            return memory.spread(self.wide.first(self._get(address)), start, start)
        return memory.variable(address, type_) if memory.has_copies(address) else self._get(address)

    def _direction(self, address: Value, type_: Type) -> int:
        """1 if the lanes' floats follow each other there, -1 if they do backwards, and else 0."""
        step = self.plan.lane_step.get((self._name(address), self.header), 0)
        if str(type_) not in ("double", "float") or not isinstance(self._get(address), Wide):
            return 0
        if self._frame_at(address)[0] == self.header:
            return int(self.header in self.plan.tape_in_columns or self._is_shared(address))
        return {(size := self.builder.layout.size(type_)): 1, -size: -1}.get(step, 0)

    def _is_shared(self, address: Value) -> bool:
        return self.frames.places[address][0] in self.frames.layout.shared

    def _counter(self) -> Value:
        last, width = self.frames.get("iteration", self.header), self.wide.width
        numbers = (self.builder.binary("add", last, 1 + k - width, "nsw") for k in range(width))
        return Wide(I64, tuple(numbers))

    def _access(self, access: Instruction) -> Value:
        wide, (*stored, address) = self.wide, access.operands
        values, type_ = [*map(self._get, stored)], stored[0].type if stored else access.type
        if address == self.builder.slot("iteration", self.header, I64):
            return self._counter()
        place, direction = self._address(address, type_), 1
        if not self.memory.has_copies(address):
            if not (direction := self._direction(address, type_)):
                values = values if isinstance(place, Wide) else [*map(wide.first, values)]
                return wide.run(replace(access, operands=(*values, place)))
            place = wide.scalars(place)[min(direction, 0)]
        if values:
            wide.store(access, wide.in_order(values[0], direction), place)
            return place
        return wide.in_order(wide.load(access, place), direction)

    def _accumulate(self, load: Instruction, adjoint: Value) -> None:
        wide, (address,) = self.wide, load.operands
        places, direction = wide.scalars(self._get(address)), self._direction(address, load.type)
        if direction:
            load = replace(load, operands=(places[min(direction, 0)],))
            vector = wide.vector(wide.in_order(adjoint, direction))
            if row := self.plan.gathered.get((self._name(address), self.header)):
                self.gathering.put_off(*row, load, vector)
            else:
                wide.add_to(load, vector)
        elif isinstance(self._get(address), Wide):  # in turn, since some addresses may be the same
            for place, part in zip(places, wide.scalars(adjoint), strict=True):
                wide.add_to(replace(load, operands=(place,)), part)
        else:
            wide.add_to(load.mapped(self._get), wide.total(adjoint))

    def _block(self, call: Instruction) -> None:
        """A fill, or a copy to the lanes' own memory."""
        builder, (target, source, length, *rest) = self.builder, call.operands
        length, found = self.wide.first(self._get(length)), self.memory.behind(target)
        if source.type != PTR:
            whole = builder.binary("mul", length, self.wide.width)
            operands = self._address(target, source.type), source, whole, *rest
            builder.add(replace(call, operands=operands, attributes=()))
            return
        assert found is not None
        type_ = self.memory.element(found[0])
        with builder.repeat(builder.binary("udiv", length, builder.layout.size(type_))) as index:
            steps = [
                Instruction("getelementptr", PTR, (each, index), builder.fresh(), element=type_)
                for each in (source, target)
            ]
            load = Instruction("load", type_, (steps[0].value,), builder.fresh())
            for each in (*steps, load, Instruction("store", operands=(load.value, steps[1].value))):
                self._widen(each, [])
