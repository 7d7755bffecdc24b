"""Notes the range of bytes that each way to memory reaches, where the rules cannot keep two apart.
overlap.c compares the ranges when the call ends."""

from gradalog.emit.context import Context
from gradalog.emit.loops import Nest, access_size
from gradalog.emit.plan import Usage
from gradalog.emit.shadows.pointers import Pointers
from gradalog.extract.frontends.source_names import readable
from gradalog.ir.builder import Builder
from gradalog.ir.code import Instruction
from gradalog.ir.names import global_at
from gradalog.ir.types import I1, I64, PTR, VOID, Array, Struct
from gradalog.ir.values import Aggregate, Value, integer

_USE = Struct((I64, I64, I64, I64, PTR))
_HEAD_WORDS, _RANGE_WORDS = 5, 5
_ALL_ITERATIONS = integer(-1)


class Overlaps:
    """An entry opens and checks the notes. It is written last, when all ranges are known."""

    def __init__(self, context: Context, builder: Builder) -> None:
        self.context, self.plan, self.builder = context, context.plan, builder
        self._ranges = context.noted_ranges

    def _call(self, action: str, *arguments: Value) -> None:
        words = _HEAD_WORDS + _RANGE_WORDS * len(self._ranges)
        notes = self.context.statics.table(self.builder, "overlap", words)
        numbers = [self.builder.reinterpret(each, I64) for each in arguments]
        self.builder.call(f"gradalog.overlap.{action}", VOID, notes, *numbers)

    def _index(
        self, owner: object, kind: Usage, at: Instruction | None, stride: int = 0, size: int = 1
    ) -> Value:
        new = len(self._ranges), stride, size, self.context.place(at)
        return integer(self._ranges.setdefault((owner, kind), new)[0])

    def _uses(self) -> Value:
        kinds = list(dict.fromkeys(kind for _, kind in self._ranges))
        bits, rows = {kind: 1 << number for number, kind in enumerate(kinds)}, []
        for (_, kind), (_, stride, size, place) in self._ranges.items():
            clashes = sum(bits.get(other, 0) for other in self.plan.clashes[kind])
            numbers = map(integer, (bits[kind], clashes, stride, size))
            rows.append(Aggregate(_USE, (*numbers, self.builder.string(place)), "{}"))
        name = self.context.module.fresh_name("gradalog.uses")
        table = Aggregate(Array(len(rows), _USE), tuple(rows), "[]")
        return self.context.module.define(name, "private constant", table)

    def open(self, tape: Value, shadows: dict[Value, Value]) -> None:
        """`shadows` has the arguments whose starts are noted, each with its first shadow."""
        builder, flags = self.builder, [integer(1, I1)] * 3
        indices = [self._index(each, ("argument", "shadow", "starts"), None) for each in shadows]
        self._call("open", self._uses(), integer(len(self._ranges)), tape)
        for index, pair in zip(indices, shadows.items(), strict=True):
            # The least size that LLVM is sure of, once this function is inlined into its caller.
            sizes = [builder.call("llvm.objectsize.i64.p0", I64, each, *flags) for each in pair]
            size = builder.call("llvm.umin.i64", I64, *sizes)
            self._call("note", index, pair[0], builder.call("llvm.umax.i64", I64, size, integer(1)))

    def check(self) -> None:
        self._call("check", integer(len(self._ranges)))

    def stop_in_named_global(self, pointer: Value, at: Instruction | None) -> None:
        builder, start = self.builder, self.builder.reinterpret(pointer, I64)
        for name, size in self.plan.named_floats:
            first = builder.reinterpret(global_at(name), I64)
            inside = builder.compare("ult", builder.binary("sub", start, first), size)
            self.context.stop_if(builder, at, "named_global", inside, name=readable(name[1:]))


class Notes(Overlaps):
    """Of one function."""

    def __init__(self, pointers: Pointers) -> None:
        super().__init__(pointers.context, pointers.builder)
        self.pointers, self.counting = pointers, pointers.counting

    def _note(self, name: str, nest: Nest | None) -> None:
        builder, plan = self.builder, self.plan
        for operand, way, storage, use in plan.notes[name]:
            access = self.counting.instructions[name]
            start, size = access.operands[operand], access_size(builder, access)
            address, own = start, self.counting.names.value(start)
            owner, offset, stride = plan.noted_stretch[name, own]
            unit = 1 if access.callee else int(size.text)
            index = self._index((owner, offset), (way, storage, use), access, stride, unit)
            if base := plan.block_base.get(own):
                block = nest.source(address) if nest else self.counting.named(base)
                self._call("note_in_block", index, block)
            if nest:
                start, whole = nest.covered(name, address, size, _ALL_ITERATIONS)
                width, steps = nest.runs_of(name, address, size) if owner == name else (size, [])
                for step in steps:
                    self._call("note_step", index, start, step, width)
                size = builder.select(nest.runs(name), whole, integer(0))
            elif own in plan.checked:
                sizes = (size, integer(0)) if storage == "shadow" else (integer(0), size)
                size = builder.select(self.pointers.sides(address)[0].present, *sizes)
            self._call("note", index, start, size)

    def before(self, name: str) -> None:
        if name not in self.plan.hoisted_check:
            self._note(name, None)

    def before_nest(self, header: str) -> None:
        """To be called in the preheader."""
        nest = Nest(self.builder, self.counting, header)
        for name in self.plan.checks_before[header]:
            self._note(name, nest)

    def after(self, name: str, load: Instruction) -> None:
        """Of a pointer that has just been loaded."""
        if name in self.plan.may_meet_global:
            self.stop_in_named_global(load.value, load)
        for storage in self.plan.notes_pointer[name]:
            index = self._index(name, ("unknown", storage, "reads"), load)
            self._call("note", index, load.value, integer(1))
