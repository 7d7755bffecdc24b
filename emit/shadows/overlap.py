"""Notes which bytes each way to memory reaches, where the rules cannot keep two apart."""

from gradalog.emit.context import Context
from gradalog.emit.nests import Nest, access_size
from gradalog.emit.plan import Usage
from gradalog.emit.shadows.pointers import Pointers
from gradalog.extract.frontends.source_names import readable
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.names import global_at
from gradalog.ir.types import I64
from gradalog.ir.values import Value, integer

_ALL_ITERATIONS = integer(-1)


def stop_in_named_global(
    context: Context, builder: Builder, pointer: Value, at: Instruction | None
) -> None:
    start = builder.reinterpret(pointer, I64)
    for name, size in context.plan.named_floats:
        first = builder.reinterpret(global_at(name), I64)
        inside = builder.compare("ult", builder.binary("sub", start, first), size)
        context.stop_if(builder, at, inside, "named_global", readable(name[1:]))


class Notes:
    """Writes the notes of one function."""

    def __init__(self, pointers: Pointers) -> None:
        self.pointers, self.counting, self.builder = pointers, pointers.counting, pointers.builder
        self.plan, self.overlaps = pointers.plan, pointers.context.overlaps
        self.context, self.names = pointers.context, pointers.names

    def _index(self, name: str, address: Value, kind: Usage) -> Value:
        access = self.counting.instructions[name]
        owner, offset, stride = self.plan.noted_stretch[name, self.names.value(address)]
        size = 1 if access.callee else int(access_size(self.builder, access).text)
        return self.overlaps.index((owner, offset), kind, stride, size, self.context.place(access))

    def _base(self, address: Value) -> Value | None:
        name = self.plan.block_base.get(self.names.value(address))
        return self.counting.local(name) if name else None

    def before(self, name: str, instruction: Instruction) -> None:
        """Of an access that is not noted before its nest of loops."""
        builder, plan = self.builder, self.plan
        if name in plan.hoisted_check:
            return
        for operand, way, storage, use in plan.notes[name]:
            address, size = instruction.operands[operand], access_size(builder, instruction)
            index = self._index(name, address, (way, storage, use))
            if self.names.value(address) in plan.checked:
                sizes = (size, integer(0)) if storage == "shadow" else (integer(0), size)
                size = builder.select(self.pointers.sides(address)[0].present, *sizes)
            if base := self._base(address):
                self.overlaps.call(builder, "note_in_block", index, base)
            self.overlaps.call(builder, "note", index, address, size)

    def after(self, name: str, load: Instruction) -> None:
        """Of a pointer that has just been loaded."""
        context, builder = self.context, self.builder
        if name in self.plan.may_meet_global:
            stop_in_named_global(context, builder, load.value, load)
        for storage in self.plan.notes_pointer[name]:
            usage = "unknown", storage, "reads"
            index = self.overlaps.index((name,), usage, 0, 1, context.place(load))
            self.overlaps.call(builder, "note", index, load.value, integer(1))

    def before_nest(self, header: str) -> None:
        """To be called in the preheader."""
        builder, nest = self.builder, Nest(self.builder, self.counting, header)
        for name in self.plan.checks_before[header]:
            access = self.counting.instructions[name]
            for operand, way, storage, use in self.plan.notes[name]:
                address = access.operands[operand]
                index = self._index(name, address, (way, storage, use))
                if self._base(address):
                    self.overlaps.call(builder, "note_in_block", index, nest.source(address))
                start, size = nest.stretch(
                    name, address, access_size(builder, access), _ALL_ITERATIONS
                )
                if self.plan.noted_stretch[name, self.names.value(address)][0] == name:
                    width, steps = nest.runs_of(name, address, access_size(builder, access))
                    for step in steps:
                        self.overlaps.call(builder, "note_step", index, start, step, width)
                size = builder.select(nest.runs(name), size, integer(0))
                self.overlaps.call(builder, "note", index, start, size)
