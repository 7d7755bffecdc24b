"""What a speculative run notes before it writes the caller's memory, and what it tests."""

from gradalog.emit.forward.speculation import Verdict
from gradalog.emit.loops import Nest, access_size, distance, written_by
from gradalog.emit.primal import Primal
from gradalog.ir.code import Block, Instruction
from gradalog.ir.types import I1, I64, PTR, VOID, Float, Struct
from gradalog.ir.values import NULL, Value, integer, zero

_RUN = Struct((PTR, PTR, I64))


class Journal:
    def __init__(self, primal: Primal, verdict: Verdict, handles: list[Value]) -> None:
        """To be made in the entry block. The `handles` are a tape, and the journal's own fields."""
        self.primal, self.verdict, self._handles = primal, verdict, handles
        self.builder, self.plan, self.counting = primal.builder, primal.plan, primal.counting
        self._known: dict[tuple[str, int], Value] = {}
        for name in self.plan.journals_run:
            for side in range(1 + primal.width.count):
                self._known[name, side] = self.builder.variable(_RUN, "noted")
                self.builder.store(zero(_RUN), self._known[name, side])

    def before_loops(self, preheader: Block) -> None:
        builder, counting = self.builder, self.counting
        for header in counting.loops_entered(preheader):
            nest = Nest(builder, counting, header)
            for name in self.plan.notes_run[header]:
                store = counting.instructions[name]
                address, size = written_by(builder, store)
                first, base = nest.at(address), nest.source(address)
                step = distance(builder, nest.at(address, header, integer(1)), first)
                last = counting.last_iteration(builder, header)
                shadows = (side.shadow for side in self.primal.sides(base) if side.shadow != NULL)
                for index, start in enumerate((base, *shadows)):
                    place = builder.offset(start, distance(builder, first, base))
                    run = self._known[name, index], place, step, last, size
                    builder.call("gradalog.journal.note_run", VOID, *self._handles, *run)

    def before(self, name: str, instruction: Instruction) -> None:
        """Does not test the tangent that is stored or returned."""
        kind = self.plan.copies_tangents.get(name)
        for operand in () if kind else self.plan.tests_operand[name]:
            self.verdict.test(self.counting.named(operand))
        if name in self.plan.journalled and name not in self.plan.journals_run:
            self._note(instruction)
        if kind:
            self._inspect_copy(instruction, kind, bool(self.plan.tests_operand[name]))

    def _note(self, write: Instruction) -> None:
        """Of a store, a copy or a fill."""
        builder, (address, size) = self.builder, written_by(self.builder, write)
        for place in (address, *(side.shadow for side in self.primal.sides(address))):
            if place != NULL:
                builder.call("gradalog.journal.note", VOID, *self._handles, place, size)

    def _inspect_copy(self, copy: Instruction, kind: str, with_values: bool) -> None:
        """Tests the tangents that a copy is about to move, by a loop in a function of its own."""
        context = self.primal.context
        helper, (start, extent) = context.helper("spoilt", I1, [PTR, I64])
        found, type_ = Verdict(helper), Float(kind)
        count = helper.binary("udiv", extent, helper.layout.size(type_))
        with helper.repeat(count, context.short_loop()) as index:
            found.test(helper.load(type_, helper.offset(start, index, type_), 1))
        helper.ret(found.value())

        builder, source, size = self.builder, copy.operands[1], access_size(self.builder, copy)
        if with_values:
            self.verdict.add(builder.call(helper.function.name, I1, source, size))
        sides = self.primal.sides(source)
        size = builder.binary("mul", size, context.width.count // len(sides))
        for side in sides:
            tested = builder.select(side.present, size, integer(0))
            self.verdict.add(builder.call(helper.function.name, I1, side.shadow, tested))
