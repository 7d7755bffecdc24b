"""The reverse of each instruction: it passes its adjoint on to its operands."""

from dataclasses import replace

from gradalog.emit import bits
from gradalog.emit.arithmetic import add, lane_condition, signed_like, terms
from gradalog.emit.checks import Checks
from gradalog.emit.context import Interface
from gradalog.emit.fixed_points import reverse_repeatedly
from gradalog.emit.reverse.custom import ReverseRule, put_back
from gradalog.emit.reverse.frames import PrimalLookup
from gradalog.emit.reverse.shared_updates import Updates
from gradalog.emit.reverse.summaries import reverse_call
from gradalog.emit.reverse.turns import retracing_turn
from gradalog.emit.shadows.blocks import shadow_block
from gradalog.emit.shadows.memory import unless_pointer
from gradalog.emit.teams.calls import TeamCall
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, PTR, Struct, Type
from gradalog.ir.values import Value, integer, spell, zero


class Adjoints:
    """Within a block they are sums in registers; between blocks they wait in variables."""

    def __init__(self, lookup: PrimalLookup) -> None:
        self.lookup, self.frames, self.checks = lookup, lookup.frames, Checks(lookup)
        self.context, self.plan, self.width = lookup.context, lookup.plan, lookup.width
        self.builder, self._start = lookup.builder, lookup.builder.block
        self.updates = Updates(lookup)
        self._pending: dict[tuple[str, int], Value] = {}
        self._awaited: dict[tuple[str, int], Value] = {}
        """The terms that are added last."""
        self.variables: dict[tuple[str, int], Value] = {}

    def _clear(self, variable: Value, type_: Type) -> None:
        """A batch takes the flags off a derivative's sums. Only a negative zero then folds."""
        nothing = self.builder.emit("fneg", type_, zero(type_)) if self.plan.nested else zero(type_)
        self.builder.store(nothing, variable)

    def _variable(self, key: tuple[str, int], type_: Type) -> Value:
        if key not in self.variables:
            self.variables[key] = self.builder.variable(type_, "adjoint")
            with self.builder.before_end_of(self._start):
                self._clear(self.variables[key], type_)
        return self.variables[key]

    def add(self, value: Value, offset: int, adjoint: Value, is_awaited: bool = False) -> None:
        key = self.lookup.names.value(value), offset
        if any(at == offset for at, _ in self.plan.active[key[0]]):
            sums = self._awaited if is_awaited else self._pending
            sums[key] = add(self.builder, sums.get(key), adjoint)

    def _pop(self, key: tuple[str, int]) -> Value | None:
        early, late = self._pending.pop(key, None), self._awaited.pop(key, None)
        return (
            self.builder.binary("fadd", early, late, "contract")
            if early and late
            else early or late
        )

    def take_one(self, name: str, offset: int, type_: Type) -> Value | None:
        """Gives the adjoint, or None for a known zero. It leaves zero for an earlier iteration."""
        adjoint = self._pop((name, offset))
        if name not in self.plan.adjoint_travels:
            return adjoint
        variable = self._variable((name, offset), type_)
        waiting = self.builder.load(type_, variable)
        self._clear(variable, type_)
        return add(self.builder, adjoint, waiting)

    def take(self, name: str) -> dict[int, Value]:
        """The adjoints of a value's floats, by offset, less those known to be zero."""
        pieces = self.context.pieces(name)
        taken = {at: self.take_one(name, at, self.width.of(type_)) for at, type_ in pieces}
        return {at: adjoint for at, adjoint in taken.items() if adjoint is not None}

    def are_zero(self, names: list[str]) -> Value:
        """The adjoints that wait for these values."""
        builder = self.builder
        holds: Value = integer(1, I1)
        for name in names:
            for offset, type_ in self.context.pieces(name):
                waiting = builder.load(type_, self._variable((name, offset), type_))
                holds = builder.binary("and", holds, builder.compare("oeq", waiting, zero(type_)))
        return holds

    def flush(self) -> None:
        """To be called before control leaves the block."""
        for key in [*(self._pending | self._awaited)]:
            adjoint = self._pop(key)
            assert adjoint is not None
            variable = self._variable(key, adjoint.type)
            total = add(self.builder, self.builder.load(adjoint.type, variable), adjoint)
            self.builder.store(total, variable)

    # The rules

    def reverse(self, name: str, instruction: Instruction) -> None:
        with retracing_turn(self.lookup, name, self.frames), self.updates.around(name, instruction):
            self._reverse(name, instruction)

    def _reverse(self, name: str, instruction: Instruction) -> None:
        self.checks.types(name, instruction)
        if (callee := self.plan.direct_call.get(name, "")) in self.plan.reversed:
            self._call(name, instruction, spell(callee))
        elif name in self.plan.custom_call:
            rule = ReverseRule(self.lookup, self.frames, name, "reverse")
            for value, adjoint in rule.reverse(self.take(name).get(0)):
                self.add(value, 0, adjoint)
        elif name in self.plan.calls_body:
            seed = self.take(name).get(0)
            for value, adjoint in reverse_call(self.lookup, self.frames, name, seed):
                self.add(value, 0, adjoint)
        elif name in self.plan.shadow_block:
            shadow_block(self.lookup, name, instruction, forwards=False)
        elif instruction.opcode == "store":
            self._store(name, instruction)
        elif instruction.opcode == "load":
            self.load(instruction, self.take(name))
        else:
            if name in self.plan.clears_array:
                reverse_call(self.lookup, self.frames, name, None)
            self._compute(name, instruction, self.take(name))
        if self.frames.layout.keeps_bytes(name):
            put_back(self.frames, name)
        elif name in self.plan.restores:
            old, address = (
                self.frames.fetch("old", name),
                self.lookup.value(instruction.operands[1]),
            )
            self.builder.store(old, address, instruction.alignment, self.context.scopes.primal())

    def _call(self, name: str, call: Instruction, function: str) -> None:
        lookup, operands = self.lookup, call.operands
        callee = Interface(self.context, self.context.module.function(function))
        taken = self.take(name)
        arguments = [self.frames.fetch("frame", name)] if callee.framed else []
        arguments += [lookup.value(operands[index]) for index in callee.passed_back]
        for index, at in callee.shadows_passed_back:
            arguments.append(lookup.shadow_as(callee.shadows[index, at], operands[index], at))
        for at, type_ in callee.result_actives:
            arguments.append(taken.get(at, zero(self.width.of(type_))))
        reverse = Instruction("call", Struct(tuple(callee.active_types)), tuple(arguments))

        def once() -> list[Value]:
            results = self.context.call(self.builder, callee.function, "reverse", reverse)
            return self.builder.unpack(results)

        if self.plan.direct_call[name] in self.plan.team_function:
            team = TeamCall(self.context, self.builder, callee)
            adjoints = team.reverse(arguments[0], arguments[1:])
        elif name in self.plan.solves:
            solver = self.frames.fetch("solver", name)
            adjoints = reverse_repeatedly(lookup, solver, callee.active_types, once)
        else:
            adjoints = once()
        for (index, offset, _), adjoint in zip(callee.actives, adjoints, strict=True):
            self.add(operands[index], offset, adjoint)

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
                self.add(value, offset, memory.read(offset, type_))
            if name not in self.plan.update and name not in self.plan.accumulates:
                memory.clear(offset, type_)

    def _through_bits(self, name: str, work: Instruction, offset: int, adjoint: Value) -> None:
        builder, named, primal = self.builder, self.lookup.counting.named, self.lookup.value
        for source, at in self.plan.passes_scaled[name, offset]:
            places = [(primal(named(source)), at), (primal(work.value), offset)]
            self.add(named(source), at, bits.scaled(self.context, builder, adjoint, *places))
        for pair in self.plan.passes_masked[name, offset]:
            places = [(primal(named(each)), offset) for each in pair]
            kept = bits.masked(self.context, builder, work, adjoint, *places)
            self.add(named(pair[0]), offset, kept)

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
                self.add(operands[1], offset, builder.select(condition, adjoint, nothing))
                self.add(operands[2], offset, builder.select(condition, nothing, adjoint))
            for source, at in plan.passes[name, offset]:
                self.add(lookup.counting.named(source), at, adjoint)
            for source in plan.passes_signed[name, offset]:
                operand = lookup.counting.named(source)
                sides = lookup.value(operand), lookup.value(instruction.value)
                self.add(operand, offset, signed_like(builder, adjoint, offset, *sides))
            self._through_bits(name, instruction, offset, adjoint)
        siblings = map(lookup.counting.named, plan.sibling[name])
        widened = replace(instruction, operands=(*operands, *siblings))  # as a formula sees it
        for term in terms(name, widened, plan, builder.layout):
            if term.output.offset in taken:
                product = term.times(builder, self.width, taken[term.output.offset], lookup.value)
                product = builder.convert(product, self.width.of(term.input.type))
                self.add(term.operand, term.input.offset, product, term.is_awaited)
