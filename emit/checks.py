"""Stops the program where a derivative would be lost in a way that only a run can show. Where the
rules cannot keep two ways to memory apart, each notes its range, for overlap.c to compare."""

from collections.abc import Iterator
from contextlib import contextmanager

from gradalog.emit.context import Context
from gradalog.emit.extents import extent_behind
from gradalog.emit.loops import Nest
from gradalog.emit.plan import Usage
from gradalog.emit.shadows.memory import ADDRESS_LIMIT, LOW_ADDRESSES, Pointers, is_between
from gradalog.extract.frontends.source_names import readable
from gradalog.ir.builder import Builder
from gradalog.ir.code import Block, Instruction
from gradalog.ir.names import global_at
from gradalog.ir.types import I1, I32, I64, PTR, VOID, Array, Struct
from gradalog.ir.values import NULL, Aggregate, Value, integer

_USE = Struct((I64, I64, I64, I64, PTR))
_ALL_ITERATIONS = integer(-1)


class Notebook:
    """What the checks remember during a call. An entry opens it, and is written last, when all
    ranges are known."""

    def __init__(self, context: Context, builder: Builder) -> None:
        self.context, self.plan, self.builder = context, context.plan, builder
        self._ranges = context.noted_ranges

    def _files(self) -> Value:
        return self.context.statics.table(self.builder, "files", 3)

    def _hit(self, test: str) -> Value:
        """The word that says whether the test has found its key in this call."""
        number = list(self.plan.notes_hit).index(test)
        return self.context.statics.table(self.builder, f"hit.{number}", 1)

    def open(self, tape: Value) -> None:
        """As a call of the derivative starts."""
        for test in self.plan.notes_hit:
            self.builder.store(integer(0), self._hit(test))
        if self.plan.checks_file:
            self.builder.call("gradalog.files.open", VOID, self._files(), tape)

    def _call(self, action: str, *arguments: Value) -> None:
        notes = self.context.statics.overlap_notes(self.builder, len(self._ranges))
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

    def open_ranges(self, tape: Value, shadows: dict[Value, Value]) -> None:
        """`shadows` has the arguments whose starts are noted, each with its first shadow."""
        builder, no, yes = self.builder, integer(0, I1), integer(1, I1)
        indices = [self._index(each, ("argument", "shadow", "starts"), None) for each in shadows]
        self._call("open", self._uses(), integer(len(self._ranges)), tape)
        for index, (start, shadow) in zip(indices, shadows.items(), strict=True):
            # What LLVM is sure of inside the caller, but no more than the shadow may have.
            least = builder.call("llvm.objectsize.i64.p0", I64, start, yes, yes, yes)
            most = builder.call("llvm.objectsize.i64.p0", I64, shadow, no, yes, yes)
            size = builder.call("llvm.umin.i64", I64, least, most)
            self._call("note", index, start, builder.call("llvm.umax.i64", I64, size, integer(1)))

    def compare_ranges(self) -> None:
        self._call("check", integer(len(self._ranges)))

    def stop_in_named_global(self, pointer: Value, at: Instruction | None) -> None:
        builder, start = self.builder, self.builder.reinterpret(pointer, I64)
        for name, size in self.plan.named_floats:
            first = builder.reinterpret(global_at(name), I64)
            inside = builder.compare("ult", builder.binary("sub", start, first), size)
            self.context.stop_if(builder, at, "named_global", inside, name=readable(name[1:]))


class Checks(Notebook):
    """Of one function."""

    def __init__(self, pointers: Pointers) -> None:
        super().__init__(pointers.context, pointers.builder)
        self.pointers, self.counting = pointers, pointers.counting

    def _note(self, name: str, nest: Nest | None) -> None:
        builder, plan = self.builder, self.plan
        for operand, way, storage, use in plan.notes[name]:
            access = self.counting.instructions[name]
            extent = extent_behind(builder, plan, access, operand)
            start, size = access.operands[operand], extent.span(builder)
            address, own = start, self.counting.names.value(start)
            owner, offset, stride = plan.noted_stretch[name, own]
            unit = 1 if access.callee else int(size.text)
            index = self._index((owner, offset), (way, storage, use), access, stride, unit)
            if base := plan.block_base.get(own):
                block = nest.source(address) if nest else self.counting.named(base)
                self._call("note_in_block", index, block)
            if not extent.is_one_run:
                self._call("note_step", index, start, extent.stride, extent.length)
            if nest:
                start, whole = nest.covered(plan.hoisted_over[name], address, size, _ALL_ITERATIONS)
                width, steps = nest.runs_of(name, address, size) if owner == name else (size, [])
                for step in steps:
                    self._call("note_step", index, start, step, width)
                size = builder.select(nest.runs(name), whole, integer(0))
            elif own in plan.checked:
                sizes = (size, integer(0)) if storage == "shadow" else (integer(0), size)
                size = builder.select(self.pointers.sides(address)[0].present, *sizes)
            self._call("note", index, start, size)

    def before_nests(self, preheader: Block) -> None:
        for header in self.counting.loops_entered(preheader):
            nest = Nest(self.builder, self.counting, header)
            for name in self.plan.checks_before[header]:
                self._note(name, nest)

    def _signs_of_shadow(self, value: Value) -> list[Value]:
        """That a stored value leads to derivatives. There are none unless it is one pointer."""
        builder = self.builder
        if value.type != PTR or 0 not in self.plan.has_shadow[self.counting.names.value(value)]:
            return []
        first, *_ = self.context.width.split(builder, self.pointers.shadow(value))
        return [builder.compare("ne", first, other) for other in (value, NULL)]

    def _signs(self, name: str, at: Instruction, why: str) -> Iterator[list[Value]]:
        """Each way in which a row of `stops` comes true."""
        builder, operands = self.builder, at.operands
        if why == "same_file":
            for effect, index, handle in self.plan.checks_file[name]:
                given = self._files(), operands[index], integer(int(effect == "writes"), I32)
                returns = builder.call(f"gradalog.files.{handle}", I32, *given)
                yield [builder.compare("ne", returns, 0)]
        elif why == "remembered_result":
            for test, outcome in self.plan.takes_kept[name]:
                hit = builder.compare("ne", builder.load(I64, self._hit(test)), 0)
                yield [hit] if outcome < 0 else [hit, builder.compare("eq", operands[0], outcome)]
        elif why == "untyped_message":
            yield [builder.compare("sgt", operands[0], self.plan.most_untyped[name])]
        elif why == "no_shadow":
            signs = self._signs_of_shadow(operands[0]) if at.opcode == "store" else []
            for side in self.pointers.sides(operands[at.opcode == "store"]):
                yield [builder.binary("xor", side.present, 1), *signs]
        else:
            yield []

    def before(self, name: str, at: Instruction) -> None:
        builder = self.builder
        for why in self.plan.stops[name]:
            for signs in self._signs(name, at, why):
                self.pointers.stop_if(at, why, *signs)
        for offset, size in self.plan.checks_store[name]:
            address = builder.reinterpret(builder.offset(at.operands[1], offset), I64)
            astray = builder.compare("ne", builder.binary("and", address, size - 1), 0)
            self.pointers.stop_if(at, "unaligned_float", astray)

    @contextmanager
    def around(self, name: str, at: Instruction) -> Iterator[None]:
        """To stand around an instruction of the function."""
        builder, pinned = self.builder, list[tuple[Value, Value]]()
        if name not in self.plan.hoisted_check:
            self._note(name, None)
        self.before(name, at)
        for holder, offset in self.plan.pinned_pointer[name]:
            is_null = builder.compare("eq", base := self.counting.named(holder), NULL)
            place = builder.select(is_null, builder.sink(I64), builder.offset(base, offset))
            pinned.append((place, builder.emit("freeze", I64, builder.load(I64, place, 1))))
        yield
        for place, old in pinned:
            new = builder.emit("freeze", I64, builder.load(I64, place, 1))
            self.pointers.stop_if(at, "moved_pointer", builder.compare("ne", new, old))
        for unequal in self.plan.notes_hit[name]:
            place = self._hit(name)
            is_hit = builder.compare("eq" if unequal else "ne", at.value, 0)
            builder.store(builder.select(is_hit, integer(1), builder.load(I64, place)), place)
        if name in self.plan.may_meet_global:
            self.stop_in_named_global(at.value, at)
        for storage in self.plan.notes_pointer[name]:
            index = self._index(name, ("unknown", storage, "reads"), at)
            self._call("note", index, at.value, integer(1))

    def types(self, name: str, access: Instruction) -> None:
        """In the reverse sweep: an array must not have run over a scalar of another type, and the
        aligned word around a `float` must not be a pointer."""
        builder = self.builder
        for start, distance, period, span in self.plan.must_not_reach[name]:
            ends = map(self.pointers.sides, (access.operands[-1], self.counting.named(start)))
            place, origin = (builder.reinterpret(sides[0].shadow, I64) for sides in ends)
            beyond = builder.binary("sub", place, builder.binary("add", origin, distance))
            if period:
                beyond = builder.binary("add", builder.binary("srem", beyond, period), period)
                beyond = builder.binary("urem", beyond, period)
            self.pointers.stop_if(access, "retyped", builder.compare("ult", beyond, span))
        for offset in self.plan.meets_no_pointer[name]:
            for shadow, present in self.pointers.sides(access.operands[-1]):
                place = builder.offset(shadow, offset)
                astray = builder.binary("and", builder.reinterpret(place, I64), 7)
                aligned = builder.offset(place, builder.binary("mul", astray, -1))
                word = builder.load(I64, aligned, 8)
                found = is_between(builder, word, LOW_ADDRESSES, ADDRESS_LIMIT)
                self.pointers.stop_if(access, "retyped", found, present)

    def ways_apart(self) -> None:
        """As the root starts: what a custom rule reads is not written by another way."""
        builder, plan = self.builder, self.plan

        def bounds(way: str, depth: int) -> tuple[Value, Value]:
            place = self.counting.named(way)
            start = builder.reinterpret(builder.load(PTR, place, 1) if depth else place, I64)
            return start, builder.binary("add", start, plan.way_size[way, depth])

        for call, read, depth, written, beyond in plan.must_differ:
            (start, end), (first, last) = bounds(read, depth), bounds(written, beyond)
            meet = builder.compare("ult", start, last), builder.compare("ult", first, end)
            is_given = builder.compare("ne", start, 0)
            self.pointers.stop_if(self.context.instruction(call), "rule_aliased", *meet, is_given)
