"""The reverse of each instruction: it passes its adjoint on to its operands."""

from dataclasses import replace

from gradalog.emit.context import Interface
from gradalog.emit.custom import CustomCall
from gradalog.emit.products import lane_condition, signed_like, terms
from gradalog.emit.reverse.adjoints import Adjoints
from gradalog.emit.reverse.kept_bytes import expect_unchanged, put_back
from gradalog.emit.reverse.primal_lookup import PrimalLookup
from gradalog.emit.shadows.block_calls import reverse_block
from gradalog.emit.shadows.words import expect_no_pointer, unless_pointer
from gradalog.ir.code import Instruction
from gradalog.ir.types import I64, PTR, Struct
from gradalog.ir.values import Value, spell, zero


def _origin(lookup: PrimalLookup, address: Value, start: str) -> Value:
    """The value called `start`, from which steps and loops lead to `address`."""
    while (name := lookup.names.value(address)) != start:
        first = lookup.plan.induction[name][0] if name in lookup.plan.induction else None
        operands = lookup.counting.instructions[name].operands
        address = next(each for each in operands if first in (None, lookup.names.value(each)))
    return address


def _check_overrun(lookup: PrimalLookup, name: str, access: Instruction) -> None:
    """Stops where an array has run over a scalar of another type."""
    for start, distance, period, span in lookup.plan.must_not_reach[name]:
        builder, address = lookup.builder, access.operands[-1]
        place, origin = (
            builder.reinterpret(lookup.sides(each)[0].shadow, I64)
            for each in (address, _origin(lookup, address, start))
        )
        beyond = builder.binary("sub", place, builder.binary("add", origin, distance))
        if period:
            beyond = builder.binary("add", builder.binary("srem", beyond, period), period)
            beyond = builder.binary("urem", beyond, period)
        lookup.context.stop_if(builder, access, builder.compare("ult", beyond, span), "retyped")


class AdjointRules:
    def __init__(self, lookup: PrimalLookup, adjoints: Adjoints) -> None:
        self.lookup, self.adjoints, self.frames = lookup, adjoints, lookup.frames
        self.context, self.plan, self.width = lookup.context, lookup.plan, lookup.width
        self.builder, self.names = lookup.builder, lookup.names

    def take(self, name: str) -> dict[int, Value]:
        """The adjoints of a value's floats, by offset, less those known to be zero."""
        pieces = self.context.pieces(name)
        taken = {at: self.adjoints.take(name, at, self.width.of(type_)) for at, type_ in pieces}
        return {at: adjoint for at, adjoint in taken.items() if adjoint is not None}

    def instruction(self, name: str, instruction: Instruction) -> None:
        _check_overrun(self.lookup, name, instruction)
        callee = self.plan.direct_call.get(name)
        for offset in self.plan.meets_no_pointer[name]:
            for side in self.lookup.sides(instruction.operands[-1]):
                expect_no_pointer(self.context, self.builder, instruction, side, offset)
        if callee is not None and callee in self.plan.reversed:
            self._call(name, instruction, spell(callee))
        elif name in self.plan.custom_call:
            adjoint, tape = self.take(name).get(0), self.frames.fetch("frame", name)
            kept = put_back(self.frames, name)
            expect_unchanged(self.context, self.frames, name, instruction)
            custom = CustomCall(self.lookup, name, instruction)
            for value, each in custom.reverse(adjoint, tape, kept):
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
            put_back(self.frames, name)

    def _call(self, name: str, call: Instruction, function: str) -> None:
        lookup, operands = self.lookup, call.operands
        callee = Interface(self.context, self.context.module.function(function))
        taken = self.take(name)
        arguments = [self.frames.fetch("frame", name)] if callee.framed else []
        arguments += [lookup.value(operands[index]) for index in callee.passed_back]
        for index, at in callee.shadows_passed_back:
            arguments.append(lookup.shadow_as(callee.shadow_types[index, at], operands[index], at))
        for at, type_ in callee.result_actives:
            arguments.append(taken.get(at, zero(self.width.of(type_))))
        type_ = Struct(tuple(callee.active_types))
        results = self.context.call(self.builder, callee.function, "reverse", type_, arguments)
        adjoints = self.builder.unpack(results)
        for (index, offset, _), adjoint in zip(callee.actives, adjoints, strict=True):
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
        if self.lookup.is_retyping(address):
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
                condition = lookup.value(operands[0])
                condition = lane_condition(builder, condition, instruction.type, offset)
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
                product = builder.convert(product, self.width.of(term.input.type))
                self.adjoints.add(term.operand, term.input.offset, product)
