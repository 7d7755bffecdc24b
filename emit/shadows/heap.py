"""Allocates and frees shadows, and puts off the frees that must wait for the reverse sweep."""

from dataclasses import replace

from gradalog.emit import runtime
from gradalog.emit.shadows.pointers import Pointers
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.targets import call_of
from gradalog.ir.types import I1, I64, PTR, VOID, Array, Struct
from gradalog.ir.values import NULL, Global, Value, integer, spell, zero

_VECTOR_ALIGNMENT = 32
_OUR_HOMES = ("tape", "tracked")
_FREE_TRACKED = "gradalog.tracked.free"


def _repeat(builder: Builder, call: Instruction, operands: list[Value]) -> None:
    builder.add(replace(call, operands=tuple(operands), name="", metadata=()))


class Heap:
    def __init__(self, pointers: Pointers, tape: Value | None) -> None:
        """`tape` is None in forward mode, unless the derivative uses one."""
        self.pointers, self.context, self._tape = pointers, pointers.context, tape
        self.builder, self.plan = pointers.builder, pointers.plan
        self.reversing = self.context.mode != "forward"
        self._locals: list[Value] = []
        """The tracked blocks that stand for local variables or their shadows."""
        self._marks: dict[str, Value] = {}

    @property
    def tape(self) -> Value:
        assert self._tape is not None
        return self._tape

    def _extent(self, name: str, allocation: Instruction) -> tuple[Value, Value]:
        """The size and the alignment that an allocation asks for."""
        builder, operands = self.builder, allocation.operands
        if allocation.opcode == "alloca":
            assert allocation.element is not None
            size: Value = integer(builder.layout.size(allocation.element))
            alignment: Value = integer(allocation.alignment)
        else:
            size, alignment = integer(1), integer(16)
            for index, added in self.plan.aligned_by[name]:
                given = builder.convert(operands[index], I64, signed=False)
                alignment = builder.binary("add", given, added) if added else given
                if added:  # a mask of all ones asks for the default
                    alignment = builder.call("llvm.umax.i64", I64, alignment, integer(16))
            operands = tuple(operands[i] for i in self.plan.size_argument[name])
        for factor in operands:
            size = builder.binary("mul", size, builder.convert(factor, I64, signed=False))
        return size, alignment

    def extent(self, name: str, allocation: Instruction) -> tuple[Value, Value]:
        """The size and the alignment of an allocation that has been made, or has failed."""
        builder, (size, alignment) = self.builder, self._extent(name, allocation)
        if allocation.callee is not None:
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
        self._marks[owner] = runtime.new_mark(self.builder)
        runtime.set_mark(self.builder, self.tape, self._marks[owner])

    def _rewind(self, owner: str) -> None:
        runtime.rewind(self.builder, self.tape, self._marks[owner])

    def enter(self) -> None:
        """As a tangent function starts."""
        if self.pointers.names.function in self.plan.rewinds_on_return:
            self._mark(self.pointers.names.function)

    def leave(self) -> None:
        """As the function returns."""
        for block in reversed(self._locals):
            self.builder.call(_FREE_TRACKED, VOID, block)
        if self.pointers.names.function in self._marks:
            self._rewind(self.pointers.names.function)

    def run(self, name: str, instruction: Instruction) -> bool:
        """Writes the instruction if it has to do with the life of memory, and says if it did."""
        plan = self.plan
        on_tape = name in plan.lives_on_tape
        if name in plan.shadow_freed or name in plan.deferred:
            self._free(name, instruction)
        elif on_tape or name in plan.lives_on_heap:
            home = "tape" if on_tape else "tracked"
            place = self._take(instruction, home, *self._extent(name, instruction))
            self.builder.add(Instruction("freeze", PTR, (place,), instruction.name))
        elif name in plan.shadow_measured:
            self._measure(name, instruction)
        elif (name, name) in plan.saved_stack:
            self.builder.add(instruction)
            self._mark(name)
        elif save := plan.rewinds_to.get(name):
            self.builder.add(instruction)
            self._rewind(save)
        else:
            return False
        return True

    def allocate_shadow(self, name: str, allocation: Instruction, home: str) -> Value:
        width = self.pointers.width
        if width.is_interleaved(name):
            return self._allocate_interleaved(name, allocation, home)
        lanes = [self._allocate_lane(name, allocation, home) for _ in range(width.count)]
        return width.join(self.builder, lanes, width.shadow_type(name))

    def _in_place_of(self, call: Instruction, name: str) -> Instruction:
        """A call of the user's function for shadows, which takes what the call's callee does."""
        helper, types = self.context.module.header(spell(name)), call.signature.parameters
        allocates = call.type == PTR
        if helper.signature.parameters != types or (allocates and helper.result != PTR):
            wanted = f"take ({', '.join(map(str, types))}){' and return a pointer' * allocates}"
            raise self.context.misfit(call, helper, "shadow", wanted)
        return call_of(helper, call.operands)

    def _allocate_lane(self, name: str, allocation: Instruction, home: str) -> Value:
        builder = self.builder
        if maker := self.plan.shadow_maker.get(name):
            return builder.add(self._in_place_of(allocation, maker))
        size, alignment = self.extent(name, allocation)
        if home in _OUR_HOMES:
            shadow = self._take(allocation, home, size, alignment)
        else:
            shadow = builder.add(replace(allocation, name="", metadata=()))
            if allocation.callee is not None:
                signs = builder.compare("eq", shadow, NULL), builder.compare("ne", size, 0)
                lost = builder.binary("and", *signs)
                runtime.stop_if(builder, lost, "out of memory for a shadow")
        if home in _OUR_HOMES or name not in self.plan.gives_zeros:
            builder.fill_zero(shadow, size)
        return shadow

    def _allocate_interleaved(self, name: str, allocation: Instruction, home: str) -> Value:
        builder, count = self.builder, self.pointers.width.count
        size = builder.binary("mul", self.extent(name, allocation)[0], count)
        if home in _OUR_HOMES:
            shadow = self._take(allocation, home, size, integer(_VECTOR_ALIGNMENT))
        elif home == "stack":
            assert allocation.element is not None
            element, suffix = Array(count, allocation.element), f", align {_VECTOR_ALIGNMENT}"
            shadow = builder.add(replace(allocation, name="", element=element, suffix=suffix))
        else:
            shadow = runtime.allocate_lanes(builder, size)
        builder.fill_zero(shadow, size)
        return shadow

    def _free_shadow(self, name: str, call: Instruction, index: int) -> None:
        builder, block = self.builder, call.operands[index]
        if name in self.plan.handles_tracked:
            builder.declare(_FREE_TRACKED, VOID, [PTR])
            call, index = call_of(builder.module.header(_FREE_TRACKED), [block]), 0
        elif self.pointers.width.is_interleaved(self.pointers.names.value(block)):
            call, index = runtime.freeing_of_lanes(builder), 0
        elif eraser := self.plan.shadow_eraser.get(name):
            call = self._in_place_of(call, eraser)
        for side in self.pointers.sides(block):
            if not self.reversing:
                self._free_now(call, index, side.shadow, side.present)
            else:
                self._free_later(call, index, builder.select(side.present, side.shadow, NULL))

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

    def _free_now(self, call: Instruction, index: int, block: Value, wanted: Value) -> None:
        types = [I1, *call.signature.parameters]
        helper, (condition, *parameters) = self.context.helper("free", VOID, types)
        with helper.when(condition):
            _repeat(helper, call, parameters)
        helper.ret()
        operands = [*call.operands[:index], block, *call.operands[index + 1 :]]
        self.builder.call(helper.function.name, VOID, wanted, *operands)

    def _free_later(self, call: Instruction, index: int, block: Value) -> None:
        """The call's other arguments wait on the tape. A null block is not freed."""
        builder, others = self.builder, [*call.operands[:index], *call.operands[index + 1 :]]
        record = Struct(tuple(value.type for value in others))
        helper, (freed, kept) = self.context.helper("action", VOID, [PTR, PTR])
        operands = helper.unpack(helper.load(record, kept)) if others else []
        _repeat(helper, call, [*operands[:index], freed, *operands[index:]])
        helper.ret()
        detail: Value = NULL
        if others:
            detail = runtime.allocate(builder, self.tape, integer(builder.layout.size(record)))
            builder.store(builder.pack(others), detail, 8)
        runtime.defer(builder, block, self.tape, Global(PTR, helper.function.name), detail)

    def _measure(self, name: str, call: Instruction) -> None:
        builder, unnamed = self.builder, replace(call, name="")
        least: Value = builder.add(unnamed)
        for lane in self.pointers.width.split(builder, self.pointers.address(call.operands[0])):
            if name in self.plan.handles_tracked:
                other = self._tracked_size(call.operands[0], lane, least)
            else:
                other = builder.add(replace(unnamed, operands=(lane,)))
            least = builder.select(builder.compare("ult", least, other), least, other)
        builder.add(Instruction("freeze", call.type, (least,), call.name))

    def _tracked_size(self, block: Value, shadow: Value, own: Value) -> Value:
        """Gives the block's `own` size if it stands for its shadow."""
        builder = self.builder
        lacks = builder.compare("eq", shadow, block)
        size = builder.call("gradalog.tracked.size", I64, builder.select(lacks, NULL, shadow))
        return builder.select(lacks, own, size)
