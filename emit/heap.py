"""Allocates and frees shadows, and puts off the frees that must wait for the reverse sweep."""

from __future__ import annotations

from dataclasses import replace

from gradalog.emit import runtime
from gradalog.emit.pointers import Pointers
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I64, PTR, VOID, Array, Struct
from gradalog.ir.values import NULL, Global, Value, integer, spell, zero

_VECTOR_ALIGNMENT = 32


def _repeat(builder: Builder, call: Instruction, operands: list[Value]) -> None:
    builder.add(replace(call, operands=tuple(operands), name="", metadata=()))


class Heap:
    def __init__(self, pointers: Pointers, tape: Value | None) -> None:
        """`tape` is None in forward mode."""
        self.pointers, self.context, self.tape = pointers, pointers.context, tape
        self.builder, self.decisions = pointers.builder, pointers.decisions

    def _extent(self, name: str, allocation: Instruction) -> tuple[Value, Value]:
        """The size and the alignment that an allocation asks for."""
        builder, operands = self.builder, allocation.operands
        if allocation.opcode == "alloca":
            assert allocation.element is not None
            size: Value = integer(builder.layout.size(allocation.element))
            alignment: Value = integer(allocation.alignment)
        else:
            size, alignment = integer(1), integer(16)
            for index, added in self.decisions.rows("aligned_by", name):
                given = builder.convert(operands[index], I64, signed=False)
                alignment = builder.binary("add", given, added) if added else given
                if added:  # a mask of all ones asks for the default
                    alignment = builder.call("llvm.umax.i64", I64, alignment, integer(16))
            operands = tuple(operands[i] for i in self.decisions.column("size_argument", name))
        for factor in operands:
            size = builder.binary("mul", size, builder.convert(factor, I64, signed=False))
        return size, alignment

    def extent(self, name: str, allocation: Instruction) -> tuple[Value, Value]:
        """The size and the alignment of an allocation that has been made, or has failed."""
        builder, (size, alignment) = self.builder, self._extent(name, allocation)
        if allocation.callee is not None:
            size = builder.select(builder.compare("eq", allocation.value, NULL), integer(0), size)
        return size, alignment

    def allocate_on_tape(self, name: str, alloca: Instruction) -> None:
        assert self.tape is not None
        place = runtime.allocate(self.builder, self.tape, *self._extent(name, alloca))
        self.builder.add(Instruction("freeze", PTR, (place,), alloca.name))

    def allocate_shadow(self, name: str, allocation: Instruction, home: str) -> Value:
        width = self.pointers.width
        if width.is_interleaved(name):
            return self._allocate_interleaved(name, allocation, home)
        lanes = [self._allocate_lane(name, allocation, home) for _ in range(width.count)]
        return width.join(self.builder, lanes, width.shadow_type(name))

    def _allocate_lane(self, name: str, allocation: Instruction, home: str) -> Value:
        builder = self.builder
        if maker := self.decisions.one("shadow_maker", name):
            return builder.call(spell(maker), PTR, *allocation.operands)
        size, alignment = self.extent(name, allocation)
        if home == "tape":
            assert self.tape is not None
            shadow = runtime.allocate(builder, self.tape, size, alignment)
        else:
            shadow = builder.add(replace(allocation, name="", metadata=()))
            if allocation.callee is not None:
                lost = builder.binary(
                    "and", builder.compare("eq", shadow, NULL), builder.compare("ne", size, 0)
                )
                runtime.stop_if(builder, lost, "out of memory for a shadow")
        if home == "tape" or not self.decisions.holds("gives_zeros", name):
            builder.fill_zero(shadow, size)
        return shadow

    def _allocate_interleaved(self, name: str, allocation: Instruction, home: str) -> Value:
        builder, count = self.builder, self.pointers.width.count
        size = builder.binary("mul", self.extent(name, allocation)[0], count)
        if home == "tape":
            assert self.tape is not None
            shadow = runtime.allocate(builder, self.tape, size, integer(_VECTOR_ALIGNMENT))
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
        if self.pointers.width.is_interleaved(self.pointers.names.value(block)):
            call, index = runtime.freeing_of_lanes(builder), 0
        elif eraser := self.decisions.one("shadow_eraser", name):
            call = replace(call, callee=Global(PTR, spell(eraser)), flags=(), suffix="")
        for side in self.pointers.sides(block):
            if self.tape is None:
                self._free_now(call, index, side.shadow, side.present)
            else:
                self._free_later(call, index, builder.select(side.present, side.shadow, NULL))

    def free(self, name: str, call: Instruction) -> None:
        builder, index = self.builder, self.decisions.one("frees", name) or 0
        if self.decisions.holds("shadow_freed", name):
            self._free_shadow(name, call, index)
        if self.tape is not None and self.decisions.holds("deferred", name):
            self._free_later(call, index, call.operands[index])
            if call.name:
                builder.add(Instruction("freeze", call.type, (zero(call.type),), call.name))
        else:
            builder.add(call)

    def _free_now(self, call: Instruction, index: int, block: Value, wanted: Value) -> None:
        helper, (condition, *parameters) = self.context.helper(
            "free", VOID, [I1, *call.signature.parameters]
        )
        with helper.when(condition):
            _repeat(helper, call, parameters)
        helper.ret()
        operands = [*call.operands[:index], block, *call.operands[index + 1 :]]
        self.builder.call(helper.function.name, VOID, wanted, *operands)

    def _free_later(self, call: Instruction, index: int, block: Value) -> None:
        """The call's other arguments wait on the tape. A null block is not freed."""
        assert self.tape is not None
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

    def measure(self, call: Instruction) -> None:
        builder, unnamed = self.builder, replace(call, name="")
        least: Value = builder.add(unnamed)
        for lane in self.pointers.width.split(builder, self.pointers.address(call.operands[0])):
            other = builder.add(replace(unnamed, operands=(lane,)))
            least = builder.select(builder.compare("ult", least, other), least, other)
        builder.add(Instruction("freeze", call.type, (least,), call.name))
