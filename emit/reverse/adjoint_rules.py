"""The reverse of each instruction: it passes its adjoint on to its operands."""

from __future__ import annotations

from dataclasses import replace

from gradalog.emit.context import Context, Interface
from gradalog.emit.custom import CustomCall
from gradalog.emit.products import lane_condition, signed_like, terms
from gradalog.emit.reverse.adjoints import Adjoints
from gradalog.emit.reverse.kept_bytes import expect_unchanged, put_back
from gradalog.emit.reverse.primal_lookup import PrimalLookup
from gradalog.emit.shadows.block_calls import reverse_block
from gradalog.emit.shadows.words import expect_no_pointer, unless_pointer
from gradalog.ir.code import Instruction
from gradalog.ir.types import PTR, Struct
from gradalog.ir.values import Value, spell, zero


class AdjointRules:
    def __init__(self, context: Context, lookup: PrimalLookup, adjoints: Adjoints) -> None:
        self.context, self.plan = context, context.plan
        self.lookup, self.adjoints, self.width = lookup, adjoints, context.width
        self.builder, self.names = lookup.builder, lookup.names

    def take(self, name: str) -> dict[int, Value]:
        """The adjoints of a value's floats, by offset, less those known to be zero."""
        pieces = self.context.pieces(name)
        taken = {at: self.adjoints.take(name, at, self.width.of(type_)) for at, type_ in pieces}
        return {at: adjoint for at, adjoint in taken.items() if adjoint is not None}

    def instruction(self, name: str, instruction: Instruction) -> None:
        callee = self.plan.direct_call.get(name)
        for offset in self.plan.meets_no_pointer[name]:
            for side in self.lookup.sides(instruction.operands[-1]):
                expect_no_pointer(self.context, self.builder, instruction, side, offset)
        if callee is not None and callee in self.plan.reversed:
            self._call(name, instruction, spell(callee))
        elif name in self.plan.custom_call:
            custom, lookup = CustomCall(self.context, name, instruction), self.lookup
            adjoint, tape = self.take(name).get(0), lookup.frames.fetch(("frame", name, 0))
            kept = put_back(lookup.frames, name)
            expect_unchanged(self.context, lookup.frames, name, instruction)
            for value, each in custom.reverse(
                self.builder, lookup.value, lookup.sides, adjoint, tape, kept
            ):
                self.adjoints.add(value, 0, each)
        elif name in self.plan.shadow_block:
            reverse_block(self.lookup, name, instruction)
        elif instruction.opcode == "store":
            self._store(name, instruction)
        elif instruction.opcode == "load":
            self.load(instruction, self.take(name))
        else:
            self._compute(name, instruction, self.take(name))
        if name in self.plan.keeps_old_bytes:
            put_back(self.lookup.frames, name)

    def _call(self, name: str, call: Instruction, function: str) -> None:
        lookup, operands = self.lookup, call.operands
        callee, taken = (
            Interface(self.context, self.context.module.function(function)),
            self.take(name),
        )
        arguments = [
            *([lookup.frames.fetch(("frame", name, 0))] if callee.framed else []),
            *(lookup.value(operands[index]) for index in callee.passed_back),
            *(
                lookup.shadow_as(callee.shadow_types[index, part], operands[index], part)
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
        memory = self.lookup.memory(load)
        for offset, adjoint in taken.items():
            memory.accumulate(offset, adjoint)

    def _store(self, name: str, store: Instruction) -> None:
        value, address = store.operands
        if not self.lookup.keeps_derivatives(address):
            return
        whole = self.lookup.memory(store)
        active, cleared = self.context.pieces(name), self.context.cleared(name, store)
        if self.names.value(address) in self.plan.retyping_address:
            cleared += [(at, PTR) for at in self.plan.pointer_store[name]]
        for offset, type_ in active + cleared:
            memory = whole
            if (name, offset) in self.plan.sorted_store:
                sides = [unless_pointer(self.builder, side, offset) for side in whole.sides]
                memory = replace(whole, sides=sides)
            if (offset, type_) in active:
                self.adjoints.add(value, offset, memory.read(offset, type_))
            memory.clear(offset, type_)

    def _compute(self, name: str, instruction: Instruction, taken: dict[int, Value]) -> None:
        builder, plan, lookup = self.builder, self.plan, self.lookup
        operands = instruction.operands
        for offset, adjoint in taken.items():
            if (name, offset) in plan.expects_no_derivative[name]:
                self.context.expect_zero(builder, instruction, adjoint)
            if instruction.opcode == "select":
                condition = lane_condition(
                    builder, lookup.value(operands[0]), instruction.type, offset
                )
                nothing = zero(adjoint.type)
                self.adjoints.add(operands[1], offset, builder.select(condition, adjoint, nothing))
                self.adjoints.add(operands[2], offset, builder.select(condition, nothing, adjoint))
            for source, at in plan.passes[name, offset]:
                self.adjoints.add(lookup.counting.operand(instruction, source), at, adjoint)
            for source in plan.passes_signed[name, offset]:
                operand = lookup.counting.operand(instruction, source)
                sides = lookup.value(operand), lookup.value(instruction.value)
                self.adjoints.add(operand, offset, signed_like(builder, adjoint, offset, *sides))
        siblings = [lookup.counting.instructions[n].value for n in plan.sibling[name]]
        for term in terms(name, instruction, plan, builder.layout, *siblings):
            if term.output.offset in taken:
                product = term.times(builder, self.width, taken[term.output.offset], lookup.value)
                self.adjoints.add(
                    term.operand,
                    term.input.offset,
                    builder.convert(product, self.width.of(term.input.type)),
                )
