"""Allocates and frees shadows, and puts off the frees that must wait for the reverse sweep."""

from collections.abc import Sequence
from dataclasses import replace

from gradalog.emit import runtime
from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.code import Instruction
from gradalog.ir.targets import call_of
from gradalog.ir.types import I64, PTR, VOID, Array, Struct
from gradalog.ir.values import NULL, Global, Value, integer, spell, zero

_VECTOR_ALIGNMENT = 32
_FREE_TRACKED = "gradalog.tracked.free"


class Heap:
    def __init__(self, pointers: Pointers, tape: Value) -> None:
        self.pointers, self.context, self.tape = pointers, pointers.context, tape
        self.builder, self.plan = pointers.builder, pointers.plan
        self.reversing = self.plan.mode != "forward"
        self._locals: list[Value] = []
        """The tracked blocks that stand for local variables or their shadows."""
        self._marks: dict[str, runtime.Mark] = {}
        if pointers.names.function in self.plan.rewinds_on_return:
            self._mark(pointers.names.function)

    def asked(self, name: str, allocation: Instruction) -> tuple[Value, Value]:
        """The size and the alignment that a local or a call asks for."""
        builder, operands = self.builder, allocation.operands
        size: Value = integer(1)
        alignment: Value = integer(16)
        if allocation.opcode == "alloca":
            assert allocation.element is not None
            size = integer(builder.layout.size(allocation.element))
            alignment = integer(allocation.alignment)
        for index, added in self.plan.aligned_by[name]:
            alignment = builder.convert(operands[index], I64, signed=False)
            if added:  # a mask of all ones asks for the default
                alignment = builder.binary("add", alignment, added)
                alignment = builder.call("llvm.umax.i64", I64, alignment, integer(16))
        for index in self.plan.size_argument[name] if allocation.callee else range(len(operands)):
            size = builder.binary("mul", size, builder.convert(operands[index], I64, signed=False))
        return size, alignment

    def extent(self, name: str, allocation: Instruction) -> tuple[Value, Value]:
        """The size and the alignment of a local, or of a call that has been made or has failed."""
        builder, (size, alignment) = self.builder, self.asked(name, allocation)
        if allocation.callee and name not in self.plan.lives_on_tape:
            size = builder.select(builder.compare("eq", allocation.value, NULL), integer(0), size)
        return size, alignment

    def _take(self, allocation: Instruction, home: str, size: Value, alignment: Value) -> Value:
        """Room on the "tape", or a "tracked" block."""
        if home == "tape":
            return runtime.allocate(self.builder, self.tape, size, alignment)
        block = self.builder.call("gradalog.tracked.allocate", PTR, self.tape, size, alignment)
        if allocation.opcode == "alloca":
            self._locals.append(block)
        return block

    def _mark(self, owner: str) -> None:
        self._marks[owner] = runtime.Mark(self.builder)
        self._marks[owner].set(self.tape)

    def leave(self) -> None:
        """As the function returns."""
        for block in reversed(self._locals):
            self.builder.call(_FREE_TRACKED, VOID, block)
        if mark := self._marks.get(self.pointers.names.function):
            mark.rewind(self.tape)

    def run(self, name: str, instruction: Instruction) -> None:
        """Writes the instruction, and what goes with it if it has to do with the life of memory."""
        plan = self.plan
        on_tape = name in plan.lives_on_tape
        if name in plan.frees_nothing:
            return
        if name in plan.shadow_freed or name in plan.deferred:
            self._free(name, instruction)
        elif on_tape or name in plan.lives_on_heap:
            home = "tape" if on_tape else "tracked"
            size, alignment = self.extent(name, instruction)
            place = self._take(instruction, home, size, alignment)
            self.builder.add(Instruction("freeze", PTR, (place,), instruction.name))
            if name in plan.gives_zeros:
                self.builder.fill_zero(instruction.value, size)
        elif name in plan.shadow_measured:
            self._measure(name, instruction)
        else:
            self.run_plainly(name, instruction)
            if (name, name) in plan.saved_stack:
                self._mark(name)
            elif save := plan.rewinds_to.get(name):
                self._marks[save].rewind(self.tape)

    def run_plainly(self, name: str, instruction: Instruction) -> None:
        if name in self.plan.tape_on_stack:
            tape = runtime.open_tape(self.builder)
            instruction = Instruction("freeze", PTR, (tape,), instruction.name)
        elif name in self.plan.skips_rewind:
            if not instruction.name:
                return
            instruction = Instruction("freeze", PTR, (NULL,), instruction.name)
        self.builder.add(instruction)

    def allocate_shadow(self, name: str, allocation: Instruction, home: str) -> Value:
        width = self.pointers.width
        count = 1 if width.is_interleaved(name) else width.count
        lanes = [self._allocate(name, allocation, home) for _ in range(count)]
        return width.join(self.builder, lanes, width.shadow_type(name))

    def _call_of(self, function: str, operands: Sequence[Value]) -> Instruction:
        return call_of(self.context.module.header(spell(function)), operands)

    def _allocate(self, name: str, allocation: Instruction, home: str) -> Value:
        """The zeroed shadow of one lane, or of all where they are interleaved."""
        builder, width = self.builder, self.pointers.width
        is_interleaved = width.is_interleaved(name)
        if (maker := self.plan.shadow_maker.get(name)) and not is_interleaved:
            return builder.add(self._call_of(maker, allocation.operands))
        size, alignment = self.extent(name, allocation)
        if is_interleaved:
            size, alignment = builder.binary("mul", size, width.count), integer(_VECTOR_ALIGNMENT)
        elif home == "tape":
            alignment = builder.call("llvm.umax.i64", I64, alignment, integer(_VECTOR_ALIGNMENT))
        if home in ("tape", "tracked"):
            shadow = self._take(allocation, home, size, alignment)
        elif is_interleaved and home == "stack":
            assert allocation.element is not None
            element, suffix = Array(width.count, allocation.element), f", align {_VECTOR_ALIGNMENT}"
            shadow = builder.add(replace(allocation, name="", element=element, suffix=suffix))
        elif is_interleaved:
            shadow = builder.call("gradalog.buffer.allocate", PTR, size)
        else:
            shadow = builder.add(replace(allocation, name="", metadata=()))
            if allocation.callee:
                signs = builder.compare("eq", shadow, NULL), builder.compare("ne", size, 0)
                lost = builder.binary("and", *signs)
                runtime.stop_if(builder, lost, "out of memory for a shadow")
            if name in self.plan.gives_zeros:
                return shadow
        if name not in self.plan.needs_no_zeros:
            builder.fill_zero(shadow, size)
        return shadow

    def _free_shadow(self, name: str, call: Instruction, index: int) -> None:
        builder, block = self.builder, call.operands[index]
        is_tracked = name in self.plan.handles_tracked
        if is_tracked or self.pointers.width.is_interleaved(self.pointers.names.value(block)):
            ours = _FREE_TRACKED if is_tracked else "gradalog.buffer.free"
            builder.declare(ours, VOID, [PTR])
            call, index = self._call_of(ours, [block]), 0
        elif eraser := self.plan.shadow_eraser.get(name):
            call = self._call_of(eraser, call.operands)
        for shadow, present in self.pointers.sides(block):
            if self.reversing:
                self._free_later(call, index, builder.select(present, shadow, NULL))
            else:
                with self.context.outlined(builder, "free"), builder.when(present):
                    operands = (*call.operands[:index], shadow, *call.operands[index + 1 :])
                    builder.add(replace(call, operands=operands, name="", metadata=()))

    def _free(self, name: str, call: Instruction) -> None:
        builder, (index, _) = self.builder, self.plan.frees.get(name, (0, ""))
        if name in self.plan.shadow_freed:
            self._free_shadow(name, call, index)
        if self.reversing and name in self.plan.deferred:
            self._free_later(call, index, call.operands[index])
            if call.name:
                builder.add(Instruction("freeze", call.type, (zero(call.type),), call.name))
        else:
            builder.add(call)

    def _free_later(self, call: Instruction, index: int, block: Value) -> None:
        """As the tape is released. The other arguments wait there. A null block is not freed."""
        builder, others = self.builder, [*call.operands[:index], *call.operands[index + 1 :]]
        record = Struct(tuple(value.type for value in others))
        helper, (freed, kept) = self.context.helper("action", VOID, [PTR, PTR])
        operands = helper.unpack(helper.load(record, kept)) if others else []
        operands.insert(index, freed)
        helper.add(replace(call, operands=tuple(operands), name="", metadata=()))
        helper.ret()
        detail: Value = NULL
        if others:
            detail = runtime.allocate(builder, self.tape, integer(builder.layout.size(record)))
            builder.store(builder.pack(others), detail, 8)
        action = Global(PTR, helper.function.name)
        builder.call("gradalog.defer", VOID, block, self.tape, action, detail)

    def _measure(self, name: str, call: Instruction) -> None:
        """Gives the least of the sizes of a block and its shadows."""
        builder, unnamed, block = self.builder, replace(call, name=""), call.operands[0]
        least: Value = builder.add(unnamed)
        for lane in self.pointers.width.split(builder, self.pointers.address(block)):
            if name in self.plan.handles_tracked:
                lacks = builder.compare("eq", lane, block)
                size = builder.call("gradalog.tracked.size", I64, builder.select(lacks, NULL, lane))
                size = builder.select(lacks, least, size)
            else:
                size = builder.add(replace(unnamed, operands=(lane,)))
            least = builder.select(builder.compare("ult", least, size), least, size)
        builder.add(Instruction("freeze", call.type, (least,), call.name))
