"""Repeats the derivative of a marked loop's pass, and notes what that writes. runtime/fixed.c
decides how often."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import IntEnum

from gradalog.emit.arithmetic import add
from gradalog.emit.extents import extent_behind
from gradalog.emit.loops import written_by
from gradalog.emit.plan import Plan
from gradalog.emit.shadows.heap import Heap
from gradalog.emit.shadows.memory import Pointers, ShadowMemory
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I8, I64, PTR, VOID, Float, Type
from gradalog.ir.values import NULL, Value, integer, zero

PERIOD = 2


class _Role(IntEnum):
    """As in the runtime."""

    BYTES, COUNTER, INDEX, ANCHOR, DERIVATIVE = range(5)


def _bits(plan: Plan, stores: list[str]) -> Value:
    """A set of the memories that some pass must write."""
    every = sorted({store for each in plan.must_renew.values() for store in each})
    return integer(sum({1 << every.index(store) % 63 for store in stores}))


@contextmanager
def _while(builder: Builder, test: Callable[[], Value]) -> Iterator[None]:
    top = builder.new_block("again")
    builder.jump(top.name)
    builder.block, body, after = top, builder.new_block("pass"), builder.new_block("converged")
    builder.branch(test(), body.name, after.name)
    builder.block = body
    yield
    builder.jump(top.name)
    builder.block = after


def solve(
    pointers: Pointers, tape: Value, name: str, derivative: Callable[[], list[Value]]
) -> list[Value]:
    """In place of the call of a pass. Gives what the reverse sweep needs: the solver, and the
    last frame if the `derivative` gives one."""
    builder, plan, call = pointers.builder, pointers.plan, pointers.counting.instructions[name]
    places = [builder.variable(PTR, "solver")]
    with pointers.context.outlined(builder, "solve"):
        if plan.nested:  # for the next derivative to repeat in its turn
            builder.add(replace(call, labels=()))
        given = builder.string(plan.solves[name]), _bits(plan, plan.must_renew[name])
        flags = (integer(int(each), I1) for each in (plan.mode != "forward", plan.nested))
        builder.call("gradalog.fixed.open", VOID, tape, *given, *flags)
        with _while(builder, lambda: builder.call("gradalog.fixed.next", I1, tape)):
            for frame in derivative():
                places.append(builder.variable(PTR, "frame"))
                builder.store(frame, places[-1])
            code = builder.block.instructions
            code[:] = [replace(each, labels=()) for each in code]  # the helper's call unwinds
        builder.store(builder.call("gradalog.fixed.close", PTR, tape), places[0])
    builder.add(replace(builder.block.instructions.pop(), labels=call.labels))
    return [builder.load(PTR, place) for place in places]


def reverse_repeatedly(
    pointers: Pointers, solver: Value, types: list[Type], reverse: Callable[[], list[Value]]
) -> list[Value]:
    """Gives the sums of the adjoints that the `reverse` of a pass gives."""
    builder = pointers.builder
    sums = [builder.variable(type_, "sum") for type_ in types]
    for type_, place in zip(types, sums, strict=True):
        builder.store(zero(type_), place)
    with (
        pointers.context.outlined(builder, "settle"),
        _while(builder, lambda: builder.call("gradalog.fixed.again", I1, solver)),
    ):
        for adjoint, place in zip(reverse(), sums, strict=True):
            builder.store(add(builder, builder.load(adjoint.type, place), adjoint), place)
    return [builder.load(type_, place) for type_, place in zip(types, sums, strict=True)]


class StateNotes:
    def __init__(self, pointers: Pointers, heap: Heap) -> None:
        self.pointers, self.heap = pointers, heap
        self.builder, self.plan = pointers.builder, pointers.plan

    def _note(self, owner: Value, place: Value, size: Value, role: _Role) -> None:
        arguments = self.heap.tape, owner, place, size, integer(role, I8)
        self.builder.call("gradalog.fixed.note", VOID, *arguments)

    def _shadows(
        self, owner: Value, memory: ShadowMemory, offset: Value | int, type_: Type
    ) -> None:
        builder, role = self.builder, _Role.BYTES if type_ == PTR else _Role.DERIVATIVE
        size = integer(builder.layout.stored_size(type_))
        owner = builder.offset(owner, offset)
        for place, present in memory.lanes(offset, type_):
            self._note(owner, builder.select(present, place, NULL), size, role)

    def before(self, name: str, instruction: Instruction) -> None:
        builder, plan, tape = self.builder, self.plan, self.heap.tape
        if name in plan.tells_end:
            builder.call("gradalog.fixed.ended", VOID, tape, *instruction.operands)
        for index in plan.notes_death[name]:
            builder.call("gradalog.fixed.freed", VOID, tape, instruction.operands[index])
        if plan.renews[name]:
            builder.call("gradalog.fixed.renewed", VOID, tape, _bits(plan, plan.renews[name]))
        for index in plan.notes_operand[name]:
            if instruction.opcode == "store":
                self._store(name, instruction)
                continue
            with (
                self.pointers.context.outlined(builder, "notes"),
                builder.when(builder.call("gradalog.fixed.is_noting", I1, tape)),
            ):
                self._array(name, instruction, index)

    def _store(self, name: str, store: Instruction) -> None:
        pointers, (address, size) = self.pointers, written_by(self.builder, store)
        self._note(address, address, size, _Role[self.plan.notes_role.get(name, "bytes").upper()])
        if not pointers.keeps_derivatives(address):
            return
        context, memory = pointers.context, pointers.behind(address)
        for offset, type_ in context.pieces(name) + context.cleared(name, store):
            if isinstance(type_, Float):
                self._shadows(address, memory, offset, type_)
        for offset in self.plan.pointer_store[name]:
            self._shadows(address, replace(memory, sparse=None), offset, PTR)

    def _array(self, name: str, call: Instruction, index: int) -> None:
        builder, pointers, address = self.builder, self.pointers, call.operands[index]
        extent = extent_behind(builder, self.plan, call, index)
        floats = self.plan.notes_floats[name, index] if pointers.keeps_derivatives(address) else ()
        with extent.each_line(builder) as (start, _):
            self._note(address, builder.offset(address, start), extent.length, _Role.BYTES)
            for offset, period, kind in floats:
                size = builder.layout.stored_size(type_ := Float(kind))
                step = max(period, builder.layout.size(type_))
                room = builder.binary("add", extent.length, step - offset - size)
                room = builder.call("llvm.smax.i64", I64, room, integer(0))
                count = builder.binary("udiv", room, step)
                count = count if period else builder.call("llvm.umin.i64", I64, count, integer(1))
                first, memory = builder.binary("add", start, offset), pointers.behind(address)
                with builder.repeat(count) as number:
                    at = builder.binary("add", builder.binary("mul", number, step), first)
                    self._shadows(address, memory, at, type_)

    def after(self, name: str, instruction: Instruction) -> None:
        if ways := self.plan.notes_birth[name]:
            size = self.heap.extent(name, instruction)[0] if "whole" in ways else integer(1)
            arguments = self.heap.tape, instruction.value, size, integer(int("freed" in ways), I1)
            self.builder.call("gradalog.fixed.born", VOID, *arguments)
