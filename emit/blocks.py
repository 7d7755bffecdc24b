"""What a copy or a fill of a block of bytes does to shadows, as small functions of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from gradalog.emit.context import Context
from gradalog.emit.products import add
from gradalog.ir.code import Instruction
from gradalog.ir.types import I1, I8, I64, PTR, VOID, Float, Type
from gradalog.ir.values import Value, integer, zero


@dataclass(frozen=True)
class Run:
    offset: int
    period: int
    type: Type
    yields: bool


class BlockWriter:
    """Writes one function of the target and the source, each with whether it is a shadow, and
    the length."""

    def __init__(self, context: Context, operation: str) -> None:
        self.context, self.operation, decisions = context, operation, context.decisions
        self.builder, parameters = context.helper("block", VOID, [PTR, I1, PTR, I1, I64])
        self.target, self.has_target, self.source, self.has_source, self.length = parameters
        self.overlaps = decisions.holds("may_overlap", operation)
        rows = decisions.rows("run", operation)
        self.wipes = decisions.holds("wipes", operation)
        self.target_has_pointers = decisions.holds("covers_pointers", operation)
        self.blind = decisions.holds("blind_block", operation)
        kind = decisions.one("blind_block" if self.blind else "uniform_block", operation)
        self.uniform = kind is not None
        self.runs = [self._run(*row) for row in ([(0, 1, kind, 0)] if kind else rows)]
        self.pointers = [run for run in self.runs if run.type == PTR]
        self.floats = [run for run in self.runs if run.type != PTR]

    def _run(self, offset: int, period: int, kind: str, yields: int) -> Run:
        type_: Type = PTR if kind == "pointer" else Float(kind)
        return Run(
            offset, period and max(period, self.builder.layout.size(type_)), type_, bool(yields)
        )

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """What is written inside runs if the target has a shadow that is not the source's."""
        builder = self.builder
        with (
            builder.when(self.has_target),
            builder.when(builder.compare("ne", self.target, self.source)),
        ):
            yield
        builder.ret()

    def _either(self, with_source: Callable[[], None], without: Callable[[], None]) -> None:
        with self.builder.when(self.has_source):
            with_source()
        with self.builder.when(self.builder.binary("xor", self.has_source, 1)):
            without()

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
        if self.uniform and runs:
            return self.builder.fill_zero(self.target, self.length)
        for run in runs:
            with self._positions(run) as position:
                self.builder.store(zero(run.type), self.builder.offset(self.target, position), 1)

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
                builder.store(pointer, builder.offset(target, position), 1)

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
        for run in self.floats:
            with self._positions(run, descending) as position:
                here, there = builder.offset(full, position), builder.offset(into, position)
                adjoint = builder.load(run.type, here, 1)
                builder.store(zero(run.type), here, 1)
                builder.store(add(builder, builder.load(run.type, there, 1), adjoint), there, 1)

    def _pass_back(self) -> None:
        if not self.overlaps:
            self._drain(self.target, self.source)
        elif self.uniform:
            self._drain(
                self.target, self.source, self.builder.compare("ult", self.target, self.source)
            )
        else:
            with self._scratch() as scratch:
                self._drain(self.target, scratch)
                self._drain(scratch, self.source)

    def tangent(self, is_copy: bool) -> None:
        """Forward mode."""

        def fresh() -> None:
            self.builder.fill_zero(self.target, self.length)
            if is_copy:
                self._copy_pointers()

        self._either(
            lambda: self.builder.copy_bytes(self.target, self.source, self.length, self.overlaps),
            fresh,
        )

    def record(self, is_copy: bool, retyping: bool) -> None:
        """The forward sweep, which moves pointers and leaves the seeds of floats alone."""
        if self.blind:
            return self.tangent(is_copy)
        if (
            self.wipes
            and (retyping or self.target_has_pointers)
            and not (self.uniform and self.pointers)
        ):
            self.builder.fill_zero(self.target, self.length)
        if is_copy:
            self._copy_pointers()
        else:
            self._clear(self.pointers)
        self._clear(self.floats if retyping and not self.wipes else [])

    def check_alignment(self, call: Instruction, size: int) -> None:
        builder = self.builder
        starts = [builder.reinterpret(each, I64) for each in (self.target, self.source)]
        for number in (*starts, self.length):
            astray = builder.compare("ne", builder.binary("and", number, size - 1), 0)
            with (
                builder.when(builder.binary("and", astray, self.has_source)),
                builder.repeat(self.length) as index,
            ):
                carries = builder.compare(
                    "ne", builder.load(I8, builder.offset(self.target, index)), 0
                )
                self.context.stop_if(builder, call, carries, "unaligned_copy")

    def reverse(self, retyping: bool) -> None:
        if not self.wipes:
            self._clear(self.pointers if retyping else [])
            return self._either(self._pass_back, lambda: self._clear(self.floats))
        with self.builder.when(self.has_source):
            self._pass_back()
        drained = self.has_source if self.uniform and self.floats else integer(0, I1)
        with self.builder.when(self.builder.binary("xor", drained, 1)):
            self.builder.fill_zero(self.target, self.length)
