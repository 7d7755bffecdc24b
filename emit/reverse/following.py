"""Runs a followed loop without a tape: the function's own code, with shadow pointers in step."""

from gradalog.emit import runtime
from gradalog.emit.context import Interface
from gradalog.emit.loops import Counting
from gradalog.emit.primal import FIRST, FOLLOWING, Primal
from gradalog.emit.reverse.instrumentation import WriteTracker
from gradalog.emit.shadows.pool import Pool
from gradalog.ir.code import Block, Instruction
from gradalog.ir.layout import POINTER_BYTES
from gradalog.ir.types import I64, PTR
from gradalog.ir.unwinding import as_calls, restore_invokes
from gradalog.ir.values import Value, integer, spell


class Follower:
    """`loop` is the checkpoints' handle. The first run also `watches` the program's memory."""

    def __init__(self, primal: Primal, loop: Value, watches: bool) -> None:
        self.primal, self.loop, self.watches = primal, loop, watches
        self.context, self.builder, self.plan = primal.context, primal.builder, primal.plan
        self.tracker = WriteTracker(self.context, primal.counting, self.builder, loop)

    def run(self, block: Block, name: str, instruction: Instruction) -> None:
        primal, plan = self.primal, self.plan
        if name in plan.calls_follower:
            return self._call(name)
        if self.watches:
            instruction = self.tracker.before(block, name, instruction)
        for index, when in plan.notes_shadow[name]:
            self._note_shadow(name, instruction, index, when)
        if name in plan.pooled or name in plan.frees_to_pool:
            return primal.use_pool(name, instruction, Pool(primal.heap, self.loop))
        if name in plan.shadow_measured:
            return primal.heap.run(name, instruction)
        if name in plan.moves_pointers:
            primal.move_pointers(name, instruction)
        if "variable" in plan.on_scratch[name]:
            place = self._scratch(*primal.heap.asked(name, instruction))
            instruction = Instruction("freeze", PTR, (place,), instruction.name)
        primal.run_plainly(name, instruction)
        if "shadow" in plan.on_scratch[name]:
            self._give_shadow(name)

    def _scratch(self, size: Value, alignment: Value) -> Value:
        tape = self.builder.call("gradalog.blocks.scratch", PTR, self.loop)
        return runtime.allocate(self.builder, tape, size, alignment)

    def _give_shadow(self, name: str) -> None:
        primal, width = self.primal, self.primal.width
        size, alignment = primal.heap.extent(name, primal.counting.instructions[name])
        lanes = [self._scratch(size, alignment) for _ in range(width.count)]
        for lane in lanes:
            self.builder.fill_zero(lane, size)
        primal.shadows[name, 0] = width.join(self.builder, lanes, width.shadow_type(name))

    def _words(self, name: str, access: Instruction) -> list[tuple[int, Value]]:
        """The offset and the length of what it reads or writes in a shadow."""
        builder, plan, pointer = self.builder, self.plan, integer(POINTER_BYTES)
        if access.callee:
            return [(0, builder.convert(access.operands[2], I64, signed=False))]
        if access.opcode == "load":
            return [(at, pointer) for at in plan.has_shadow[name]]
        layout, type_ = builder.layout, access.operands[0].type
        numbers = ((at, layout.leaf_at(type_, at).type) for at in plan.mirrored_store[name])
        words = [(at, integer(layout.stored_size(each))) for at, each in numbers]
        return [*words, *((at, pointer) for at in plan.pointer_store[name])]

    def _note_shadow(self, name: str, access: Instruction, index: int, when: str) -> None:
        builder, address = self.builder, access.operands[index]
        for shadow, _ in self.primal.sides(address):
            is_shadow = builder.compare("ne", shadow, address)
            for at, length in self._words(name, access):
                length = builder.select(is_shadow, length, integer(0))
                self.tracker.note(builder.offset(shadow, at), length, when)

    def _call(self, name: str) -> None:
        context = self.context
        callee = Interface(context, context.module.function(spell(self.plan.direct_call[name])))
        watches = self.watches and name in self.plan.watches
        role = FIRST if watches else FOLLOWING
        if context.name_of(callee.function.name, role) not in context.module:
            self._write_copy(callee, role, watches)
        self.primal.call(name, callee, role, [self.loop])

    def _write_copy(self, own: Interface, role: str, watches: bool) -> None:
        context, origin = self.context, as_calls(own.function)
        extra = [*own.shadows.values(), PTR]
        builder, given = context.derive(origin, role, own.primal_results, extra, own=True)
        loop = given.pop()
        tape = builder.call("gradalog.blocks.tape", PTR, loop)
        primal = Primal(context, Counting(self.plan, origin), builder, tape, None)
        primal.take_shadows(own, given)
        inner = Follower(primal, loop, watches)
        for block in primal.blocks():
            for name, instruction in primal.names.instructions(block):
                if instruction.opcode == "ret":
                    builder.ret(builder.pack(primal.results(instruction)))
                else:
                    inner.run(block, name, instruction)
        restore_invokes(builder)
