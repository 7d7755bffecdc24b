"""Forward mode: each instruction is followed by its tangent."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from gradalog.emit import bits, runtime
from gradalog.emit.arithmetic import Term, add, lane_condition, signed_like, terms
from gradalog.emit.context import Context, Interface, Piece
from gradalog.emit.custom import CustomCall
from gradalog.emit.fixed_points import solve
from gradalog.emit.forward.journal import Journal
from gradalog.emit.forward.speculation import GUARDED, UNGUARDED, Exceptions, Verdict
from gradalog.emit.forward.unroll_and_jam import unroll_and_jam
from gradalog.emit.loops import Counting, ValueOf, itself
from gradalog.emit.primal import Primal
from gradalog.emit.shadows.memory import ATOMIC
from gradalog.emit.summaries import call_with_tangent
from gradalog.emit.teams.locking import holding_lock
from gradalog.ir.code import Function, Instruction
from gradalog.ir.layout import POINTER_BYTES
from gradalog.ir.types import I1, I32, PTR, VOID, Type, mangled
from gradalog.ir.unwinding import restore_invokes
from gradalog.ir.values import NULL, Value, spell, zero

Computation = Callable[[ValueOf], Value]
"""Writes some arithmetic, and gets each input from the function that it is given."""


class _Tangents:
    def __init__(self, context: Context, counting: Counting, role: str) -> None:
        self.context, self.plan, self.width = context, context.plan, context.width
        self.role, self.counting, origin = role, counting, counting.origin
        self.interface = own = Interface(context, origin)
        is_tested = role == UNGUARDED and origin.name == context.root.name
        results = [*own.primal_results, *own.result_active_types, *[I1] * is_tested]
        extra = [*own.shadows.values(), *own.active_types, *[PTR] * self.plan.uses_tape]
        # The journal is a tape, and the place of its own fields.
        journal = [PTR, PTR] if is_tested and self.plan.journalled else []
        self.builder, given = context.derive(origin, role, results, extra + journal, own=True)
        given, handles = given[: len(extra)], given[len(extra) :]
        self.verdict = Verdict(self.builder) if is_tested else None
        self.tape = [given.pop()] if self.plan.uses_tape else []
        self.primal = Primal(context, counting, self.builder, next(iter(self.tape), NULL), None)
        self.journal = self.verdict and Journal(self.primal, self.verdict, handles)
        self.names = self.primal.names
        self.primal.take_shadows(own, given)
        keys = [(own.parameters[index], offset) for index, offset, _ in own.actives]
        self.tangents: dict[tuple[str, int], Value] = dict(zip(keys, given, strict=True))

    def tangent(self, value: Value, offset: int, type_: Type) -> Value:
        builder, name = self.builder, self.names.value(value)
        if (name, offset) in self.tangents:
            return self.tangents[name, offset]
        if offset in self.plan.has_shadow[name] and builder.layout.size(type_) == POINTER_BYTES:
            lanes = self.width.split(builder, self.primal.shadow(value, offset))
            return self.width.join(builder, [builder.reinterpret(each, type_) for each in lanes])
        return zero(self.width.of(type_))

    def write(self) -> None:
        for block in self.primal.blocks():
            for name, instruction in self.names.instructions(block):
                if instruction is block.terminator:
                    self.primal.checks.before_nests(block)
                if self.journal:
                    if instruction is block.terminator:
                        self.journal.before_loops(block)
                    self.journal.before(name, instruction)
                    if name in self.plan.journalled:
                        self._handed_out(instruction, self.context.pieces(name))
                first = len(self.builder.block.instructions)
                with holding_lock(self.primal, name):
                    self._follow(name, instruction)
                if self.role == UNGUARDED and name in self.plan.unguarded:
                    self._drop_guards(first)

    def _drop_guards(self, first: int) -> None:
        """From what has been written, from this position of the block on."""
        builder, block = self.builder, self.builder.block
        written, block.instructions[first:] = block.instructions[first:], []
        for each in written:
            plain = runtime.unguarded(builder, each)
            builder.add(
                each if plain is None else replace(block.instructions.pop(), name=each.name)
            )

    def _follow(self, name: str, instruction: Instruction) -> None:
        if instruction.opcode == "ret":
            tangents = self._handed_out(instruction, self.interface.result_actives)
            verdict = [self.verdict.value()] if self.verdict else []
            results = [*self.primal.results(instruction), *tangents, *verdict]
            self.builder.ret(self.builder.pack(results))
        elif callee := self.primal.differentiated_callee(name):
            self._call(name, instruction, callee)
        elif name in self.plan.custom_call:
            custom = CustomCall(self.primal, name, instruction)
            for offset, tangent in custom.tangent(self.tangent).items():
                self.tangents[name, offset] = tangent
        elif name in self.plan.calls_body or name in self.plan.clears_array:
            if found := call_with_tangent(self.primal, name, self.tangent):
                self.tangents[name, 0] = found
            elif name not in self.plan.calls_body:
                self._compute(name, instruction)
        else:
            self.primal.run(name, instruction)
            follow = self._store if instruction.opcode == "store" else self._compute
            follow(name, instruction)

    def _handed_out(self, instruction: Instruction, pieces: list[Piece]) -> list[Value]:
        """The tangents of what is returned or stored for the caller."""
        tangents = [self.tangent(instruction.operands[0], *piece) for piece in pieces]
        if self.verdict:
            for tangent in tangents:
                self.verdict.test(tangent)
        return tangents

    def _call(self, name: str, call: Instruction, callee: Interface) -> None:
        given = [self.tangent(call.operands[i], at, type_) for i, at, type_ in callee.actives]
        derivative = partial(self.primal.call, name, callee, self.role, given + self.tape)
        if name in self.plan.solves:
            solve(self.primal, self.tape[0], name, derivative)
            return
        for (offset, _), value in zip(callee.result_actives, derivative(), strict=True):
            self.tangents[name, offset] = value

    def _store(self, name: str, store: Instruction) -> None:
        if self.primal.keeps_derivatives(store.operands[1]):
            memory = self.primal.memory(store)
            for offset, type_ in self.context.pieces(name):
                tangent = self.tangent(store.operands[0], offset, type_)
                if name in self.plan.accumulates:
                    replace(memory, sharing=ATOMIC).accumulate(offset, tangent)
                else:
                    memory.write(offset, tangent)
            for offset, type_ in self.context.cleared(name, store):
                memory.clear(offset, type_)

    def _compute(self, name: str, instruction: Instruction) -> None:
        builder, plan, operands = self.builder, self.plan, instruction.operands
        operand, tangents = self.counting.named, self.tangents
        for source, offset in plan.expects_no_derivative[name]:
            if tangent := tangents.get((source, offset)):
                self.context.expect_zero(builder, instruction, tangent)
        for offset, type_ in self.context.pieces(name):
            of = partial(self.tangent, offset=offset, type_=type_)
            if instruction.opcode == "phi":
                tangents[name, offset] = self.primal.twin_phi(instruction, self.width.of(type_), of)
            elif instruction.opcode == "select":
                condition = lane_condition(builder, operands[0], instruction.type, offset)
                tangents[name, offset] = builder.select(condition, *map(of, operands[1:]))
                if name in plan.fenced_choice:
                    fence = f"llvm.arithmetic.fence.{mangled(type_)}"
                    tangents[name, offset] = builder.call(fence, type_, tangents[name, offset])
            elif instruction.opcode == "load":
                tangents[name, offset] = self.primal.memory(instruction).read(offset, type_)
            for source, at in plan.passes[name, offset]:
                tangents[name, offset] = self.tangent(operand(source), at, type_)
            for source in plan.passes_signed[name, offset]:
                sides = operand(source), instruction.value
                tangents[name, offset] = signed_like(builder, of(sides[0]), offset, *sides)
            for part in self._through_bits(name, instruction, offset, type_):
                tangents[name, offset] = add(builder, tangents.get((name, offset)), part)
        for term in sorted(
            terms(name, instruction, plan, builder.layout), key=partial(self._is_late, name)
        ):
            self._add_term(name, replace(term, guard=None) if self.role == UNGUARDED else term)

    def _through_bits(
        self, name: str, work: Instruction, offset: int, type_: Type
    ) -> Iterator[Value]:
        builder, named = self.builder, self.counting.named
        for source, at in self.plan.passes_scaled[name, offset]:
            place = named(source), at
            tangent = self.tangent(*place, type_)
            yield bits.scaled(self.context, builder, tangent, place, (work.value, offset))
        for pair in self.plan.passes_masked[name, offset]:
            places = [(named(each), offset) for each in pair]
            yield bits.masked(self.context, builder, work, self.tangent(*places[0], type_), *places)

    def _is_late(self, name: str, term: Term) -> bool:
        return any(
            term.lane.inputs[index][0] == term.operand for index in self.plan.added_last[name]
        )

    def _add_term(self, name: str, term: Term) -> None:
        builder, key = self.builder, (name, term.output.offset)
        tangent = self.tangent(term.operand, term.input.offset, term.input.type)
        total = self.tangents.get(key)

        def compute(given: ValueOf) -> Value:
            product = term.times(builder, self.width, given(tangent), given)
            if total and self._is_late(name, term):
                return builder.binary("fadd", given(total), product, *self.plan.last_freedom[name])
            return add(builder, total and given(total), product)

        inputs = [tangent, total or tangent, term.instruction.value, *term.instruction.operands]
        self.tangents[key] = self._unnoticed(name, inputs, compute)

    def _unnoticed(self, name: str, inputs: list[Value], compute: Computation) -> Value:
        """Sets errno and the flags back afterwards, where the rules ask for that. The inputs and
        the result then go through volatile slots, or LLVM would move the arithmetic out."""
        builder, plan = self.builder, self.plan
        accessor, keeps_flags = plan.keeps_errno.get(name), name in plan.keeps_flags
        if not accessor and not keeps_flags:
            return compute(itself)
        volatile = partial(builder.emit, flags=["volatile"])
        slots = {value: builder.variable(value.type, "pinned") for value in inputs}
        for value, slot in slots.items():
            volatile("store", VOID, value, slot)
        exceptions = Exceptions(builder) if keeps_flags else None
        if accessor:
            errno = builder.call(spell(accessor), PTR)
            before = volatile("load", I32, errno)
        pinned = {value: volatile("load", value.type, slot) for value, slot in slots.items()}
        result = compute(pinned.__getitem__)
        volatile("store", VOID, result, builder.variable(result.type, "pinned"))
        if accessor:
            volatile("store", VOID, before, errno)
        if exceptions:
            exceptions.restore()
        return result


def write_tangent(context: Context, origin: Function) -> None:
    counting = Counting(context.plan, origin)
    roles = [UNGUARDED, GUARDED] if context.plan.speculates else [GUARDED]
    for role in roles:
        tangents = _Tangents(context, counting, role)
        tangents.write()
        if role == roles[0]:
            unroll_and_jam(context, tangents.builder, counting)
        else:
            tangents.builder.function.suffix = f"cold optsize {tangents.builder.function.suffix}"
        restore_invokes(tangents.builder)
