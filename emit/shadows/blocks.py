"""What a copy or a fill of a block of bytes does to shadows, as small functions of their own."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from gradalog.emit.context import Context
from gradalog.emit.products import add
from gradalog.emit.shadows import words
from gradalog.emit.shadows.memory import Side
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


class BlockWriter:
    """Writes one function of the target and the source, each with whether it is a shadow, and
    the length."""

    def __init__(self, context: Context, operation: str, call: Instruction) -> None:
        self.context, self.operation, plan = context, operation, context.plan
        self.call, self.plan = call, plan
        self.builder, parameters = context.helper("block", VOID, [PTR, I1, PTR, I1, I64])
        self.target, self.has_target, self.source, self.has_source, self.length = parameters
        self.overlaps = operation in plan.may_overlap
        rows = plan.run[operation]
        self.wipes = operation in plan.wipes
        self.target_has_pointers = operation in plan.covers_pointers
        self.blind = operation in plan.blind_block
        kind = (plan.blind_block if self.blind else plan.uniform_block).get(operation)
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

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """What is written inside runs if the target has a shadow that is not the source's."""
        builder = self.builder
        with builder.when(self.has_target):
            is_other = builder.compare("ne", self.target, self.source)
            with builder.when(is_other):
                yield
        builder.ret()

    def _unless(self, condition: Value) -> AbstractContextManager[None]:
        return self.builder.when(self.builder.binary("xor", condition, 1))

    def _misses(self, position: Value, run: Run, firm: Run) -> Value:
        builder, size = self.builder, self.builder.layout.stored_size
        distance = builder.binary("add", position, firm.period + size(run.type) - 1 - firm.offset)
        if firm.period:
            distance = builder.binary("urem", distance, firm.period)
        return builder.compare("uge", distance, size(run.type) + size(firm.type) - 1)

    @contextmanager
    def _positions(self, run: Run, descending: Value | None = None) -> Iterator[Value]:
        builder = self.builder
        end = run.offset + builder.layout.stored_size(run.type)
        with ExitStack() as stack:
            stack.enter_context(builder.when(builder.compare("uge", self.length, end)))
            position: Value = integer(run.offset)
            if run.period:
                last = builder.binary("udiv", builder.binary("sub", self.length, end), run.period)
                index = stack.enter_context(builder.repeat(builder.binary("add", last, 1)))
                if descending:
                    index = builder.select(descending, builder.binary("sub", last, index), index)
                position = builder.binary("add", builder.binary("mul", index, run.period), position)
            for firm in self.runs if run.yields else ():
                if not firm.yields and firm.type != run.type:
                    stack.enter_context(builder.when(self._misses(position, run, firm)))
            yield position

    def _clear(self, runs: list[Run]) -> None:
        """`runs` are the pointers or the floats. A sorted word is cleared if it is one of those."""
        builder = self.builder
        if (runs and self.uniform) or (runs is self.floats and self.partly_typed):
            return builder.fill_zero(self.target, self.length)
        for run in runs:
            with self._positions(run) as position:
                place = builder.offset(self.target, position)
                left: Value = zero(run.type)
                if run.type == WORD:
                    word = builder.load(PTR, place, 1)
                    sides = (NULL, word) if runs is self.pointers else (word, NULL)
                    left = builder.select(words.is_pointer(builder, word), *sides)
                builder.store(left, place, 1)

    @contextmanager
    def _scratch(self) -> Iterator[Value]:
        block = self.builder.call("calloc", PTR, integer(1), self.length)
        yield block
        self.builder.call("free", VOID, block)

    def _copy_pointers_between(self, target: Value, source: Value) -> None:
        builder = self.builder
        for run in self.pointers:
            with self._positions(run) as position:
                pointer = builder.load(PTR, builder.offset(source, position), 1)
                place = Side(builder.offset(target, position), integer(1, I1))
                if run.type == WORD:
                    pointer = words.pointer_in(builder, pointer)
                    words.store_beside_seed(self.context, builder, self.call, pointer, place)
                else:
                    builder.store(pointer, place.shadow, 1)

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
        for run in self.floats:
            with self._positions(run, descending) as position, ExitStack() as stack:
                here, there = builder.offset(full, position), builder.offset(into, position)
                type_ = DOUBLE if run.type == WORD else run.type
                adjoint = builder.load(type_, here, 1)
                if run.type == WORD:
                    stack.enter_context(self._unless(words.is_pointer(builder, adjoint)))
                builder.store(zero(type_), here, 1)
                builder.store(add(builder, builder.load(type_, there, 1), adjoint), there, 1)
        if self.partly_typed:
            rest = [Run(0, 4, I32, False)]
            self._move(rest, full, into)
            # Less than the smallest `float`: a count that the caller keeps in both shadows.
            self._expect_none(rest, full, 1 << 23, -1, "untyped_bytes")

    def _move(self, runs: list[Run], full: Value, into: Value) -> None:
        """Adjoints of any type, to where there are none."""
        builder = self.builder
        for run in runs:
            with self._positions(run) as position:
                here, there = builder.offset(full, position), builder.offset(into, position)
                with builder.when(builder.compare("eq", builder.load(run.type, there, 1), 0)):
                    builder.store(builder.load(run.type, here, 1), there, 1)
                    builder.store(zero(run.type), here, 1)

    def _expect_none(self, runs: list[Run], block: Value, least: int, limit: int, why: str) -> None:
        """Stops at a scalar whose bits are in this range."""
        builder = self.builder
        for run in runs:
            with self._positions(run) as position:
                bits = builder.load(run.type, builder.offset(block, position), 1)
                bits = builder.convert(bits, I64, signed=False)
                found = words.is_between(builder, bits, least, limit)
                self.context.stop_if(builder, self.call, found, why)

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

    def tangent(self, is_copy: bool) -> None:
        """Forward mode."""
        with self.builder.when(self.has_source):
            self.builder.copy_bytes(self.target, self.source, self.length, self.overlaps)
        with self._unless(self.has_source):
            self.builder.fill_zero(self.target, self.length)
            if is_copy:
                self._copy_pointers()

    def record(self, is_copy: bool, retyping: bool) -> None:
        """The forward sweep, which moves pointers and leaves the seeds of floats alone."""
        for table, least, limit in (
            (self.plan.expects_no_pointer, 1 << 16, words.ADDRESS_LIMIT),
            (self.plan.expects_high_address, 1, words.LOW_ADDRESSES),
        ):
            if doubts := self._words(table):
                with self.builder.when(self.has_source):
                    self._expect_none(doubts, self.source, least, limit, "retyped")
        if self.blind:
            return self.tangent(is_copy)
        holds_pointers = retyping or self.target_has_pointers
        if self.wipes and holds_pointers and not (self.uniform and self.pointers):
            self.builder.fill_zero(self.target, self.length)
        if is_copy:
            self._copy_pointers()
        else:
            self._clear(self.pointers)
        self._clear(self.floats if retyping and not self.wipes else [])

    def check_alignment(self, size: int) -> None:
        builder = self.builder
        starts = [builder.reinterpret(each, I64) for each in (self.target, self.source)]
        for number in (*starts, self.length):
            astray = builder.compare("ne", builder.binary("and", number, size - 1), 0)
            doubted = builder.binary("and", astray, self.has_source)
            with builder.when(doubted), builder.repeat(self.length) as index:
                byte = builder.load(I8, builder.offset(self.target, index))
                carries = builder.compare("ne", byte, 0)
                self.context.stop_if(builder, self.call, carries, "unaligned_copy")

    def reverse(self, retyping: bool) -> None:
        if retyping and not self.wipes:
            self._clear(self.pointers)
        with self.builder.when(self.has_source):
            self._pass_back()
        if self.wipes:
            with self._unless(self.has_source if self.uniform and self.floats else integer(0, I1)):
                self.builder.fill_zero(self.target, self.length)
        else:
            with self._unless(self.has_source):
                self._clear(self.floats)
