"""The reverse of each instruction: it passes its adjoint on to its operands."""

from __future__ import annotations

from contextlib import nullcontext

from gradalog.emit.adjoints import Adjoints
from gradalog.emit.blocks import BlockWriter
from gradalog.emit.context import Context, Interface, Piece
from gradalog.emit.custom import CustomCall
from gradalog.emit.pointers import Side, alignment_at
from gradalog.emit.products import add, lane_condition, signed_like, terms
from gradalog.emit.recall import Recall
from gradalog.ir.code import Instruction
from gradalog.ir.types import PTR, Struct, Type
from gradalog.ir.values import NULL, Local, Value, spell, zero


class Undo:
    def __init__(self, context: Context, recall: Recall, adjoints: Adjoints) -> None:
        self.context, self.decisions = context, context.decisions
        self.recall, self.adjoints = recall, adjoints
        self.builder, self.names = recall.builder, recall.names

    def take(self, name: str) -> dict[int, Value]:
        """The adjoints of a value's floats, by offset, less those known to be zero."""
        taken = {at: self.adjoints.take(name, at, type_) for at, type_ in self.context.pieces(name)}
        return {at: adjoint for at, adjoint in taken.items() if adjoint is not None}

    def instruction(self, name: str, instruction: Instruction) -> None:
        callee = self.decisions.one("direct_call", name)
        if callee is not None and self.decisions.holds("reversed", callee):
            self._call(name, instruction, spell(callee))
        elif self.decisions.holds("custom_call", name):
            custom, recall = CustomCall(self.context, name, instruction), self.recall
            adjoint, tape = self.take(name).get(0), recall.frames.fetch(("frame", name, 0))
            for value, each in custom.reverse(
                self.builder, recall.value, recall.side, adjoint, tape
            ):
                self.adjoints.add(value, 0, each)
        elif self.decisions.holds("shadow_block", name):
            self._block_operation(name, instruction)
        elif instruction.opcode == "store":
            self._store(name, instruction)
        elif instruction.opcode == "load":
            self.load(instruction, self.take(name))
        else:
            self._compute(name, instruction, self.take(name))

    def _call(self, name: str, call: Instruction, function: str) -> None:
        recall, operands = self.recall, call.operands
        callee, taken = (
            Interface(self.context, self.context.module.function(function)),
            self.take(name),
        )
        arguments = [
            *([recall.frames.fetch(("frame", name, 0))] if callee.framed else []),
            *(recall.value(operands[index]) for index in callee.passed_back),
            *(recall.shadow(operands[index], part) for index, part in callee.shadows_passed_back),
            *(taken.get(offset, zero(type_)) for offset, type_ in callee.result_actives),
        ]
        target = self.context.name_of(function, "reverse")
        results = self.builder.call(target, Struct(tuple(callee.active_types)), *arguments)
        for (index, offset, _), adjoint in zip(
            callee.actives, self.builder.unpack(results), strict=True
        ):
            self.adjoints.add(operands[index], offset, adjoint)

    def _block_operation(self, name: str, call: Instruction) -> None:
        target, second, length = call.operands[:3]
        source = self.recall.side(second) if second.type == PTR else Side.absent(NULL)
        writer = BlockWriter(self.context, name)
        with writer.called_by(
            self.builder, self.recall.side(target), source, self.recall.value(length)
        ):
            for size in self.decisions.column("checks_alignment", name):
                writer.check_alignment(call, size)
            writer.reverse(self.decisions.holds("retyping_address", self.names.value(target)))

    def load(self, load: Instruction, taken: dict[int, Value]) -> None:
        builder, address = self.builder, load.operands[0]
        side, scopes = (
            self.recall.side(address),
            self.context.scopes.shadow(self.names.value(address)),
        )
        with builder.when(side.present) if isinstance(side.present, Local) else nullcontext():
            for offset, adjoint in taken.items():
                place, alignment = builder.offset(side.shadow, offset), alignment_at(load, offset)
                total = add(builder, builder.load(adjoint.type, place, alignment, scopes), adjoint)
                builder.store(total, place, alignment, scopes)

    def _store(self, name: str, store: Instruction) -> None:
        builder, (value, address) = self.builder, store.operands
        if not self.decisions.holds("has_shadow", self.names.value(address), 0):
            return
        side, scopes = (
            self.recall.side(address),
            self.context.scopes.shadow(self.names.value(address)),
        )
        active, cleared = self.context.pieces(name), self.context.cleared(name, store)
        if self.decisions.holds("retyping_address", self.names.value(address)):
            pointers: list[Piece] = [
                (at, PTR) for at in self.decisions.column("pointer_store", name)
            ]
            cleared += pointers
        for offset, type_ in active + cleared:
            place, alignment = builder.offset(side.shadow, offset), alignment_at(store, offset)
            if isinstance(side.present, Local):
                place = builder.select(side.present, place, self._zero_slot(type_))
            if (offset, type_) in active:
                self.adjoints.add(value, offset, builder.load(type_, place, alignment, scopes))
            builder.store(zero(type_), place, alignment, scopes)

    def _zero_slot(self, type_: Type) -> Value:
        slot = self.builder.variable(type_, "nothing", alignment=8)
        self.builder.store(zero(type_), slot)
        return slot

    def _compute(self, name: str, instruction: Instruction, taken: dict[int, Value]) -> None:
        builder, decisions, recall = self.builder, self.decisions, self.recall
        operands = instruction.operands
        for offset, adjoint in taken.items():
            if decisions.holds("expects_no_derivative", name, name, offset):
                self.context.expect_zero(builder, instruction, adjoint)
            if instruction.opcode == "select":
                condition = lane_condition(
                    builder, recall.value(operands[0]), instruction.type, offset
                )
                nothing = zero(adjoint.type)
                self.adjoints.add(operands[1], offset, builder.select(condition, adjoint, nothing))
                self.adjoints.add(operands[2], offset, builder.select(condition, nothing, adjoint))
            for source, at in decisions.rows("passes", name, offset):
                self.adjoints.add(recall.counting.operand(instruction, source), at, adjoint)
            for source in decisions.column("passes_signed", name, offset):
                operand = recall.counting.operand(instruction, source)
                sides = recall.value(operand), recall.value(instruction.value)
                self.adjoints.add(operand, offset, signed_like(builder, adjoint, offset, *sides))
        for term in terms(name, instruction, decisions, builder.layout):
            if term.output.offset in taken:
                product = term.times(builder, decisions, taken[term.output.offset], recall.value)
                self.adjoints.add(
                    term.operand, term.input.offset, builder.convert(product, term.input.type)
                )
