"""Runs a function's own instructions and keeps its shadow pointers in step. Forward mode and the
forward sweep of reverse mode both build on this."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from gradalog.emit import runtime
from gradalog.emit.blocks import BlockWriter, Side
from gradalog.emit.context import Context, Interface
from gradalog.emit.freeing import free_later, free_now
from gradalog.emit.products import lane_condition
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Function, Instruction
from gradalog.ir.flow import Flow
from gradalog.ir.names import Names
from gradalog.ir.types import I1, I64, PTR, VOID, Struct, Type
from gradalog.ir.values import NULL, Global, Local, Value, integer, spell, zero


def alignment_at(access: Instruction, offset: int) -> int:
    """Of the shadow of a scalar in a load or a store. A shadow need not be aligned for vectors."""
    return min(access.alignment, offset & -offset or 8, 8)


class Primal:
    def __init__(
        self, context: Context, origin: Function, builder: Builder, tape: Value | None
    ) -> None:
        """`tape` is None in forward mode."""
        self.context, self.decisions = context, context.decisions
        self.origin, self.builder, self.tape = origin, builder, tape
        self.names, self.flow = Names(origin), Flow(origin)
        self.shadows: dict[tuple[str, int], Value] = {}
        self._blocks = {block.name: Block(block.name) for block in origin.blocks}
        self._unfinished: list[tuple[Block, int, Callable[[Value], Value]]] = []
        self._edges: dict[str, list[str]] = {block.name: [] for block in origin.blocks}
        for block in origin.blocks:
            for label in block.terminator.labels:
                self._edges[label].append(block.name)
        self._sinks: dict[Type, Value] = {}

    def take_shadows(self, values: list[Value]) -> None:
        """The shadows of the parameters, in the order of the interface."""
        for (index, part), value in zip(
            Interface(self.context, self.origin).shadows, values, strict=True
        ):
            self.shadows[self.names.value(self.origin.parameters[index].value), part] = value

    def blocks(self) -> Iterator[Block]:
        """Gives the live blocks to write, each value's before its uses. Copies the others."""
        builder, start = self.builder, self.builder.block
        self._blocks[self.flow.entry] = start
        start.name = self.flow.entry
        builder.function.blocks += [block for block in self._blocks.values() if block is not start]
        originals = {block.name: block for block in self.origin.blocks}
        for name, block in originals.items():
            if name not in self.flow.loop_of:
                self._blocks[name].instructions += block.instructions
        for name in self.flow.order:
            builder.block = self._blocks[name]
            yield originals[name]
        for block, index, incoming in self._unfinished:
            phi, operands = block.instructions[index], []
            known: dict[str, Value] = {}
            for value, label in zip(phi.operands, phi.labels, strict=True):
                if label not in known:
                    with builder.before_end_of(self._blocks[label]):
                        live = label in self.flow.loop_of
                        known[label] = incoming(value) if live else zero(phi.type)
                operands.append(known[label])
            block.instructions[index] = replace(phi, operands=tuple(operands))

    def edges_into(self, label: str) -> list[str]:
        """A block's predecessors, each as often as a phi must list it."""
        return self._edges[label]

    def twin_phi(self, phi: Instruction, type_: Type, incoming: Callable[[Value], Value]) -> Value:
        """A phi beside `phi`, of what `incoming` makes of each input once all is written."""
        block = self.builder.block
        self._unfinished.append((block, len(block.instructions), incoming))
        return self.builder.add(replace(phi, name="", type=type_, flags=(), metadata=()))

    # Shadow pointers

    def shadow(self, value: Value, part: int = 0) -> Value:
        name = self.names.value(value)
        if self.decisions.holds("has_shadow", name, part) and not isinstance(value, Local):
            return self.context.constant_shadow(value, part)
        if (name, part) in self.shadows:
            return self.shadows[name, part]
        if self.decisions.holds("shadow_is_null", name, part):
            return NULL
        return self.builder.piece(value, part, PTR)

    def address(self, value: Value) -> Value:
        """The shadow of a pointer that is about to be followed or moved."""
        shadow = self.shadow(value)
        if self.decisions.holds("null_means_none", self.names.value(value)):
            return or_primal(self.builder, shadow, value)
        return shadow

    def side(self, address: Value) -> Side:
        name = self.names.value(address)
        if not self.decisions.holds("has_shadow", name, 0):
            return Side.absent(address)
        shadow = self.address(address)
        checked = self.decisions.holds("checked", name)
        return Side(
            shadow, self.builder.compare("ne", shadow, address) if checked else integer(1, I1)
        )

    def write_shadow(self, store: Instruction, offset: int, value: Value) -> None:
        """Writes a scalar that differs from the program's, so only where there is a shadow."""
        builder, address = self.builder, store.operands[1]
        side, name = self.side(address), self.names.value(address)
        place = builder.offset(side.shadow, offset)
        if isinstance(side.present, Local):
            if value.type not in self._sinks:
                self._sinks[value.type] = builder.variable(value.type, "sink", alignment=8)
            place = builder.select(side.present, place, self._sinks[value.type])
        builder.store(value, place, alignment_at(store, offset), self.context.scopes.shadow(name))

    def _derive_shadow(self, name: str, instruction: Instruction, part: int) -> Value | None:
        builder, decisions, operands = self.builder, self.decisions, instruction.operands
        by_name = {self.names.value(value): value for value in operands}
        if instruction.opcode == "phi":
            return self.twin_phi(instruction, PTR, lambda value: self.shadow(value, part))
        if instruction.opcode == "select":
            condition = lane_condition(builder, operands[0], instruction.type, part)
            return builder.select(condition, *(self.shadow(value, part) for value in operands[1:]))
        if instruction.opcode == "load":
            place = builder.offset(self.address(operands[0]), part)
            return builder.load(PTR, place, alignment_at(instruction, part))
        if home := decisions.one("shadow_home", name):
            return self._allocate_shadow(name, instruction, home)
        if decisions.holds("shadow_repeats", name):
            return repeat_on_shadow(builder, instruction, self.address(operands[0]), operands[1:])
        if source := decisions.one("shadow_shifts", name):
            start, end = (builder.reinterpret(v, I64) for v in (by_name[source], instruction.value))
            moved = builder.offset(self.address(by_name[source]), builder.binary("sub", end, start))
            return builder.select(builder.compare("eq", end, 0), NULL, moved)
        for source, source_part in decisions.rows("shadow_passes", name, part):
            return self.shadow(by_name[source], source_part)
        return None

    def _extent(self, name: str, allocation: Instruction) -> tuple[Value, Value]:
        """An allocation's size and alignment."""
        builder, operands = self.builder, allocation.operands
        if allocation.opcode == "alloca":
            assert allocation.element is not None
            size: Value = integer(builder.layout.size(allocation.element))
            alignment: Value = integer(allocation.alignment)
        else:
            aligned = self.decisions.one("aligned_by", name)
            size, alignment = integer(1), integer(16) if aligned is None else operands[aligned]
            operands = tuple(operands[i] for i in self.decisions.column("size_argument", name))
        for factor in operands:
            size = builder.binary("mul", size, builder.convert(factor, I64, signed=False))
        return size, alignment

    def _allocate_shadow(self, name: str, allocation: Instruction, home: str) -> Value:
        builder = self.builder
        if maker := self.decisions.one("shadow_maker", name):
            return builder.call(spell(maker), PTR, *allocation.operands)
        size, alignment = self._extent(name, allocation)
        if allocation.callee is not None:
            size = builder.select(builder.compare("eq", allocation.value, NULL), integer(0), size)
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

    # Instructions

    def _store_pointers(self, name: str, store: Instruction) -> None:
        """Where there is no shadow these go to the program's memory, and the store mends that."""
        builder, (value, address) = self.builder, store.operands
        parts = [
            (at, self.shadow(value, at)) for at in self.decisions.column("pointer_store", name)
        ]
        for at in self.decisions.column("mirrored_store", name):
            parts.append((at, builder.extract(value, *builder.layout.leaf_at(value.type, at).path)))
        for at, scalar in parts:
            builder.store(
                scalar, builder.offset(self.address(address), at), alignment_at(store, at)
            )

    def _block_operation(self, name: str, call: Instruction) -> None:
        target, second, length = call.operands[:3]
        is_copy = second.type == PTR
        writer = BlockWriter(self.context, name)
        source = self.side(second) if is_copy else Side.absent(NULL)
        with writer.called_by(self.builder, self.side(target), source, length):
            if self.tape is None:
                writer.tangent(is_copy)
            else:
                writer.record(
                    is_copy, self.decisions.holds("retyping_address", self.names.value(target))
                )

    def _free(self, name: str, call: Instruction) -> None:
        builder, index = self.builder, self.decisions.one("frees", name) or 0
        if self.decisions.holds("shadow_freed", name):
            side, eraser = (
                self.side(call.operands[index]),
                self.decisions.one("shadow_eraser", name),
            )
            erase = (
                replace(call, callee=Global(PTR, spell(eraser)), flags=(), suffix="")
                if eraser
                else call
            )
            if self.tape is None:
                free_now(self.context, builder, erase, index, side.shadow, side.present)
            else:
                block = builder.select(side.present, side.shadow, NULL)
                free_later(self.context, builder, erase, index, block, self.tape)
        if self.tape is not None and self.decisions.holds("deferred", name):
            free_later(self.context, builder, call, index, call.operands[index], self.tape)
            if call.name:
                builder.add(Instruction("freeze", call.type, (zero(call.type),), call.name))
        else:
            builder.add(call)

    def _measure(self, call: Instruction) -> None:
        builder, unnamed = self.builder, replace(call, name="")
        own = builder.add(unnamed)
        other = builder.add(replace(unnamed, operands=(self.address(call.operands[0]),)))
        operands = (builder.compare("ult", own, other), own, other)
        builder.add(Instruction("select", call.type, operands, call.name))

    def _stop(self, instruction: Instruction, why: str) -> None:
        condition: Value = integer(1, I1)
        if why == "no_shadow":
            address = instruction.operands[instruction.opcode == "store"]
            condition = self.builder.compare("eq", self.address(address), address)
        self.context.stop_if(self.builder, instruction, condition, why)

    def run(self, name: str, instruction: Instruction) -> None:
        """Any instruction but a return or a call of a differentiated function."""
        decisions = self.decisions
        for why in decisions.column("stops", name):
            self._stop(instruction, why)
        for offset, size in decisions.rows("checks_store", name):
            builder = self.builder
            address = builder.reinterpret(builder.offset(instruction.operands[1], offset), I64)
            astray = builder.compare("ne", builder.binary("and", address, size - 1), 0)
            self.context.stop_if(builder, instruction, astray, "unaligned_float")
        if instruction.opcode == "store":
            self._store_pointers(name, instruction)
        elif decisions.holds("shadow_block", name):
            self._block_operation(name, instruction)
        if instruction.opcode in ("load", "store"):
            instruction = replace(
                instruction, metadata=instruction.metadata + self.context.scopes.primal()
            )
        if decisions.holds("shadow_freed", name) or decisions.holds("deferred", name):
            self._free(name, instruction)
        elif self.tape and decisions.holds("lives_on_tape", name):
            place = runtime.allocate(self.builder, self.tape, *self._extent(name, instruction))
            self.builder.add(Instruction("freeze", PTR, (place,), instruction.name))
        elif decisions.holds("shadow_measured", name):
            self._measure(instruction)
        else:
            self.builder.add(instruction)
        for part in decisions.column("has_shadow", name) if instruction.name else ():
            if shadow := self._derive_shadow(name, instruction, part):
                self.shadows[name, part] = shadow

    def differentiated_callee(self, name: str) -> Interface | None:
        callee = self.decisions.one("direct_call", name)
        if callee is None or not self.decisions.holds("differentiated", callee):
            return None
        return Interface(self.context, self.context.module.function(spell(callee)))

    def call(
        self,
        name: str,
        call: Instruction,
        callee: Interface,
        role: str,
        extra: list[Value],
        more: list[Type],
    ) -> list[Value]:
        """Calls a derivative with `extra` arguments, and gives its results of the types `more`."""
        builder = self.builder
        shadows = [self.shadow(call.operands[index], part) for index, part in callee.shadows]
        target = self.context.name_of(callee.function.name, role)
        result = Struct((*callee.primal_results, *more))
        whole = builder.call(target, result, *call.operands, *shadows, *extra)
        builder.block.instructions[-1] = replace(builder.block.instructions[-1], labels=call.labels)
        values = builder.unpack(whole)
        if call.type != VOID:
            builder.add(Instruction("extractvalue", call.type, (whole,), call.name, indices=(0,)))
            del values[0]
        for part in callee.result_shadows:
            self.shadows[name, part] = values.pop(0)
        return values

    def results(self, ret: Instruction) -> list[Value]:
        """The result and its shadow pointers."""
        parts = self.decisions.column("has_shadow", self.names.result)
        return [*ret.operands, *(self.shadow(ret.operands[0], part) for part in parts)]


def repeat_on_shadow(
    builder: Builder, instruction: Instruction, base: Value, rest: tuple[Value, ...]
) -> Value:
    return builder.add(replace(instruction, name="", operands=(base, *rest), metadata=()))


def or_primal(builder: Builder, shadow: Value, primal: Value) -> Value:
    return builder.select(
        builder.compare("eq", shadow, NULL), builder.reinterpret(primal, PTR), shadow
    )
