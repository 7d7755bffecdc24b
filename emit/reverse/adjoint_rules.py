"""The reverse of each instruction: it passes its adjoint on to its operands."""

from __future__ import annotations

from dataclasses import replace

from gradalog.emit.context import Context, Interface
from gradalog.emit.custom import CustomCall
from gradalog.emit.products import lane_condition, signed_like, terms
from gradalog.emit.reverse.adjoints import Adjoints
from gradalog.emit.reverse.kept_bytes import expect_unchanged, put_back
from gradalog.emit.reverse.primal_lookup import Recall
from gradalog.emit.shadows.block_calls import reverse_block
from gradalog.emit.shadows.words import expect_no_pointer, unless_pointer
from gradalog.ir.code import Instruction
from gradalog.ir.types import PTR, Struct
from gradalog.ir.values import Value, spell, zero


class Undo:
    def __init__(self, context: Context, recall: Recall, adjoints: Adjoints) -> None:
        self.context, self.decisions = context, context.decisions
        self.recall, self.adjoints, self.width = recall, adjoints, context.width
        self.builder, self.names = recall.builder, recall.names

    def take(self, name: str) -> dict[int, Value]:
        """The adjoints of a value's floats, by offset, less those known to be zero."""
        pieces = self.context.pieces(name)
        taken = {at: self.adjoints.take(name, at, self.width.of(type_)) for at, type_ in pieces}
        return {at: adjoint for at, adjoint in taken.items() if adjoint is not None}

    def instruction(self, name: str, instruction: Instruction) -> None:
        callee = self.decisions.one("direct_call", name)
        for offset in self.decisions.column("meets_no_pointer", name):
            for side in self.recall.sides(instruction.operands[-1]):
                expect_no_pointer(self.context, self.builder, instruction, side, offset)
        if callee is not None and self.decisions.holds("reversed", callee):
            self._call(name, instruction, spell(callee))
        elif self.decisions.holds("custom_call", name):
            custom, recall = CustomCall(self.context, name, instruction), self.recall
            adjoint, tape = self.take(name).get(0), recall.frames.fetch(("frame", name, 0))
            kept = put_back(recall.frames, name)
            expect_unchanged(self.context, recall.frames, name, instruction)
            for value, each in custom.reverse(
                self.builder, recall.value, recall.sides, adjoint, tape, kept
            ):
                self.adjoints.add(value, 0, each)
        elif self.decisions.holds("shadow_block", name):
            reverse_block(self.recall, name, instruction)
        elif instruction.opcode == "store":
            self._store(name, instruction)
        elif instruction.opcode == "load":
            self.load(instruction, self.take(name))
        else:
            self._compute(name, instruction, self.take(name))
        if self.decisions.holds("keeps_old_bytes", name):
            put_back(self.recall.frames, name)

    def _call(self, name: str, call: Instruction, function: str) -> None:
        recall, operands = self.recall, call.operands
        callee, taken = (
            Interface(self.context, self.context.module.function(function)),
            self.take(name),
        )
        arguments = [
            *([recall.frames.fetch(("frame", name, 0))] if callee.framed else []),
            *(recall.value(operands[index]) for index in callee.passed_back),
            *(
                recall.shadow_as(callee.shadow_types[index, part], operands[index], part)
                for index, part in callee.shadows_passed_back
            ),
            *(
                taken.get(offset, zero(self.width.of(type_)))
                for offset, type_ in callee.result_actives
            ),
        ]
        type_ = Struct(tuple(callee.active_types))
        results = self.context.call(self.builder, callee.function, "reverse", type_, arguments)
        for (index, offset, _), adjoint in zip(
            callee.actives, self.builder.unpack(results), strict=True
        ):
            self.adjoints.add(operands[index], offset, adjoint)

    def load(self, load: Instruction, taken: dict[int, Value]) -> None:
        memory = self.recall.memory(load)
        for offset, adjoint in taken.items():
            memory.accumulate(offset, adjoint)

    def _store(self, name: str, store: Instruction) -> None:
        value, address = store.operands
        if not self.recall.keeps_derivatives(address):
            return
        whole = self.recall.memory(store)
        active, cleared = self.context.pieces(name), self.context.cleared(name, store)
        if self.decisions.holds("retyping_address", self.names.value(address)):
            cleared += [(at, PTR) for at in self.decisions.column("pointer_store", name)]
        for offset, type_ in active + cleared:
            memory = whole
            if self.decisions.holds("sorted_store", name, offset):
                sides = [unless_pointer(self.builder, side, offset) for side in whole.sides]
                memory = replace(whole, sides=sides)
            if (offset, type_) in active:
                self.adjoints.add(value, offset, memory.read(offset, type_))
            memory.clear(offset, type_)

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
        siblings = [
            recall.counting.instructions[n].value for n in decisions.column("sibling", name)
        ]
        for term in terms(name, instruction, decisions, builder.layout, *siblings):
            if term.output.offset in taken:
                product = term.times(builder, self.width, taken[term.output.offset], recall.value)
                self.adjoints.add(
                    term.operand,
                    term.input.offset,
                    builder.convert(product, self.width.of(term.input.type)),
                )
