"""What a copy or a fill of a block of bytes does to shadows, as small functions of their own."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

from gradalog.emit.arithmetic import add
from gradalog.emit.shadows import memory
from gradalog.emit.shadows.memory import Pointers
from gradalog.emit.shadows.type_tags import tagged_copy
from gradalog.emit.tables import Table
from gradalog.ir.code import Instruction
from gradalog.ir.types import DOUBLE, I1, I8, I32, I64, PTR, VOID, Float, Type
from gradalog.ir.values import NULL, Value, integer, zero

WORD = I64
"""The type of a run whose scalars are told to be pointers or doubles at run time."""


@dataclass(frozen=True)
class Run:
    offset: int
    period: int
    type: Type
    yields: bool


class _BlockWriter:
    """Writes one function of the target and the source, each with whether it is a shadow, and
    the length."""

    def __init__(self, pointers: Pointers, operation: str, call: Instruction) -> None:
        self.context, self.plan = context, plan = pointers.context, pointers.plan
        self.operation, self.call, self.is_copy = operation, call, call.operands[1].type == PTR
        self.retyping = pointers.is_retyping(call.operands[0])
        self.tags_source = pointers.names.value(call.operands[1]) in plan.tagged_address
        self.builder, parameters = context.helper("block", VOID, [PTR, I1, PTR, I1, I64])
        self.target, self.has_target, self.source, self.has_source, self.length = parameters
        self.overlaps, self.wipes = operation in plan.may_overlap, operation in plan.wipes
        rows = plan.run[operation]
        kind = plan.blind_block.get(operation) or plan.uniform_block.get(operation)
        self.partly_typed = operation in plan.partly_typed
        if self.partly_typed:
            kind, rows = None, [(*row, 0) for row in plan.typed_run[operation]]
        self.uniform = kind is not None
        self.runs = [self._run(*row) for row in ([(0, 1, kind, 0)] if kind else rows)]
        self.pointers = [run for run in self.runs if run.type in (PTR, WORD)]
        self.floats = [run for run in self.runs if run.type != PTR]

    def _run(self, offset: int, period: int, kind: str, yields: int) -> Run:
        type_: Type = PTR if kind == "pointer" else Float(kind)
        if (self.operation, offset, period, kind) in self.plan.sorted_run:
            type_ = WORD
        period = period and max(period, self.builder.layout.size(type_))
        return Run(offset, period, type_, bool(yields))

    def _words(self, table: Table[str, tuple[int, int]]) -> list[Run]:
        rows = table[self.operation]
        return [Run(offset, period and max(period, 8), WORD, False) for offset, period in rows]

    def write(self, forwards: bool) -> None:
        """Nothing is done unless the target has a shadow that is not the source's."""
        builder, in_sweep = self.builder, self._record if forwards else self._reverse
        ends = self.target, self.source
        with builder.when(self.has_target), builder.when(builder.compare("ne", *ends)):
            (self._tangent if self.plan.mode == "forward" else in_sweep)()
        builder.ret()

    def _unless(self, condition: Value) -> AbstractContextManager[None]:
        return self.builder.when(self.builder.binary("xor", condition, 1))

    def _misses(self, position: Value, run: Run, firm: Run) -> Value:
        builder, size = self.builder, self.builder.layout.stored_size
        distance = builder.binary("add", position, firm.period + size(run.type) - 1 - firm.offset)
        if firm.period:
            distance = builder.binary("urem", distance, firm.period)
        return builder.compare("uge", distance, size(run.type) + size(firm.type) - 1)

    def _each(
        self, runs: list[Run], *blocks: Value, descending: Value | None = None
    ) -> Iterator[tuple[Type, list[Value]]]:
        """Gives the type of each run, and the address of its scalar in each of the blocks. What is
        written meanwhile runs for all its scalars."""
        builder = self.builder
        for run in runs:
            end = run.offset + builder.layout.stored_size(run.type)
            with builder.when(builder.compare("uge", self.length, end)), ExitStack() as stack:
                position: Value = integer(run.offset)
                if run.period:
                    last = builder.binary("sub", self.length, end)
                    last = builder.binary("udiv", last, run.period)
                    index = stack.enter_context(builder.repeat(builder.binary("add", last, 1)))
                    if descending:
                        mirrored = builder.binary("sub", last, index)
                        index = builder.select(descending, mirrored, index)
                    distance = builder.binary("mul", index, run.period)
                    position = builder.binary("add", distance, position)
                for firm in self.runs if run.yields else ():
                    if not firm.yields and firm.type != run.type:
                        stack.enter_context(builder.when(self._misses(position, run, firm)))
                yield run.type, [builder.offset(block, position) for block in blocks]

    def _clear(self, runs: list[Run]) -> None:
        """`runs` are the pointers or the floats. A sorted word is cleared if it is one of those."""
        builder = self.builder
        if (runs and self.uniform) or (runs is self.floats and self.partly_typed):
            return builder.fill_zero(self.target, self.length)
        for type_, (place,) in self._each(runs, self.target):
            left: Value = zero(type_)
            if type_ == WORD:
                word = builder.load(PTR, place, 1)
                sides = (NULL, word) if runs is self.pointers else (word, NULL)
                left = builder.select(memory.is_pointer(builder, word), *sides)
            builder.store(left, place, 1)

    @contextmanager
    def _scratch(self) -> Iterator[Value]:
        block = self.builder.call("calloc", PTR, integer(1), self.length)
        yield block
        self.builder.call("free", VOID, block)

    def _copy_pointers_between(self, target: Value, source: Value) -> None:
        builder = self.builder
        for type_, (here, there) in self._each(self.pointers, source, target):
            pointer = builder.load(PTR, here, 1)
            if type_ == WORD:
                pointer, place = memory.pointer_in(builder, pointer), memory.Side(there)
                memory.store_beside_seed(self.context, builder, self.call, pointer, place)
            else:
                builder.store(pointer, there, 1)

    def _copy_pointers(self) -> None:
        if self.uniform and self.pointers:
            self.builder.copy_bytes(self.target, self.source, self.length, self.overlaps)
        elif self.overlaps and self.pointers:
            with self._scratch() as scratch:
                self._copy_pointers_between(scratch, self.source)
                self._copy_pointers_between(self.target, scratch)
        else:
            self._copy_pointers_between(self.target, self.source)

    def _drain(self, full: Value, into: Value, descending: Value | None = None) -> None:
        """Runs may share scalars: the second to come finds a zero."""
        builder = self.builder
        self._move(self._words(self.plan.moves_word), full, into)
        self._expect_none(self._words(self.plan.cannot_add_word), full, 1, -1, "retyped")
        for type_, (here, there) in self._each(self.floats, full, into, descending=descending):
            adjoint = builder.load(DOUBLE if type_ == WORD else type_, here, 1)
            is_pointer = memory.is_pointer(builder, adjoint) if type_ == WORD else None
            with self._unless(is_pointer) if is_pointer else nullcontext():
                builder.store(zero(adjoint.type), here, 1)
                if self.tags_source and into == self.source:
                    table = self.context.statics.sparse_table(builder)
                    memory.tag_adjoint(builder, table, there, adjoint)
                builder.store(add(builder, builder.load(adjoint.type, there, 1), adjoint), there, 1)
        if self.partly_typed:
            rest = [Run(0, 4, I32, False)]
            self._move(rest, full, into)
            # Less than the smallest `float`: a count that the caller keeps in both shadows.
            self._expect_none(rest, full, 1 << 23, -1, "untyped_bytes")

    def _move(self, runs: list[Run], full: Value, into: Value) -> None:
        """Adjoints of any type, to where there are none."""
        builder = self.builder
        for type_, (here, there) in self._each(runs, full, into):
            with builder.when(builder.compare("eq", builder.load(type_, there, 1), 0)):
                builder.store(builder.load(type_, here, 1), there, 1)
                builder.store(zero(type_), here, 1)

    def _expect_none(self, runs: list[Run], block: Value, least: int, limit: int, why: str) -> None:
        """Stops at a scalar whose bits are in this range."""
        builder = self.builder
        for type_, (place,) in self._each(runs, block):
            bits = builder.convert(builder.load(type_, place, 1), I64, signed=False)
            found = memory.is_between(builder, bits, least, limit)
            self.context.stop_if(builder, self.call, why, found)

    def _pass_back(self) -> None:
        if not self.overlaps:
            self._drain(self.target, self.source)
        elif self.uniform:
            descending = self.builder.compare("ult", self.target, self.source)
            self._drain(self.target, self.source, descending)
        else:
            with self._scratch() as scratch:
                self._drain(self.target, scratch)
                self._drain(scratch, self.source)

    def _tangent(self) -> None:
        with self.builder.when(self.has_source):
            self.builder.copy_bytes(self.target, self.source, self.length, self.overlaps)
        with self._unless(self.has_source):
            self.builder.fill_zero(self.target, self.length)
            if self.is_copy:
                self._copy_pointers()

    def _record(self) -> None:
        """The forward sweep, which moves pointers and leaves the seeds of floats alone."""
        for table, least, limit in (
            (self.plan.expects_no_pointer, 1 << 16, memory.ADDRESS_LIMIT),
            (self.plan.expects_high_address, 1, memory.LOW_ADDRESSES),
        ):
            if doubts := self._words(table):
                with self.builder.when(self.has_source):
                    self._expect_none(doubts, self.source, least, limit, "retyped")
        if self.operation in self.plan.blind_block:
            return self._tangent()
        retyping = self.retyping and self.operation not in self.plan.spares_shadow
        holds_pointers = retyping or self.operation in self.plan.covers_pointers
        if self.wipes and holds_pointers and not (self.uniform and self.pointers):
            self.builder.fill_zero(self.target, self.length)
        if self.is_copy:
            self._copy_pointers()
        else:
            self._clear(self.pointers)
        self._clear(self.floats if retyping and not self.wipes else [])

    def _check_alignment(self, size: int) -> None:
        builder = self.builder
        starts = [builder.reinterpret(each, I64) for each in (self.target, self.source)]
        for number in (*starts, self.length):
            astray = builder.compare("ne", builder.binary("and", number, size - 1), 0)
            doubted = builder.binary("and", astray, self.has_source)
            with builder.when(doubted), builder.repeat(self.length) as index:
                byte = builder.load(I8, builder.offset(self.target, index))
                carries = builder.compare("ne", byte, 0)
                self.context.stop_if(builder, self.call, "unaligned_copy", carries)

    def _reverse(self) -> None:
        for size in self.plan.checks_alignment[self.operation]:
            self._check_alignment(size)
        if self.retyping and not self.wipes:
            self._clear(self.pointers)
        with self.builder.when(self.has_source):
            self._pass_back()
        if self.wipes:
            with self._unless(self.has_source if self.uniform and self.floats else integer(0, I1)):
                self.builder.fill_zero(self.target, self.length)
        else:
            with self._unless(self.has_source):
                self._clear(self.floats)


def _float_by_float(
    pointers: Pointers, call: Instruction, type_: Type, forwards: bool, in_lanes: bool
) -> None:
    """For a shadow that is interleaved or sparse. The direction suits blocks that overlap, which
    those of iterations in lockstep do not."""
    builder, (into, out_of) = pointers.builder, map(pointers.behind, call.operands[:2])
    length = builder.convert(pointers.value(call.operands[2]), I64, signed=False)
    has_source, size = pointers.keeps_derivatives(call.operands[1]), builder.layout.size(type_)
    starts = into.sides[0].shadow, out_of.sides[0].shadow
    if into.sparse and out_of.sparse:
        starts = into.sparse[1], out_of.sparse[1]
    descending = builder.compare("ugt" if forwards else "ult", *starts)
    count = builder.binary("udiv", length, size)
    apart = nullcontext() if in_lanes else pointers.context.outlined(builder, "floats")
    with apart, builder.repeat(count) as index:
        if not in_lanes:
            mirrored = builder.binary("sub", builder.binary("sub", count, 1), index)
            index = builder.select(descending, mirrored, index)
        offset = builder.binary("mul", index, size)
        if has_source and forwards:
            into.write(offset, out_of.read(offset, type_))
        else:
            adjoint = into.read(offset, type_)
            into.clear(offset, type_)
            if has_source:
                out_of.accumulate(offset, adjoint)


def shadow_block(pointers: Pointers, name: str, call: Instruction, forwards: bool) -> None:
    """Beside the copy or the fill itself if `forwards`, and else in the reverse sweep."""
    builder, plan, (target, source, length, *_) = pointers.builder, pointers.plan, call.operands
    if name in plan.tagged_copy:
        return tagged_copy(pointers, name, call, forwards)
    lane_kind = plan.lane_block.get(name)
    if kind := (
        lane_kind
        or plan.interleaved_block.get(name)
        or plan.sparse_block.get(name)
        or (not forwards and plan.shared_copy.get(name))
    ):
        if plan.mode == "forward" or not forwards:
            _float_by_float(pointers, call, Float(kind), forwards, bool(lane_kind))
        return
    writer = _BlockWriter(pointers, name, call)
    writer.write(forwards)
    length = builder.convert(pointers.value(length), I64, signed=False)
    targets, sources = pointers.sides(target), pointers.sides(source)
    if forwards and writer.is_copy and 0 not in plan.has_shadow[pointers.names.value(source)]:
        sources = [side._replace(shadow=source) for side in sources]  # for the pointers in it
    for into, out_of in zip(targets, sources, strict=True):
        builder.call(writer.builder.function.name, VOID, *into, *out_of, length)
