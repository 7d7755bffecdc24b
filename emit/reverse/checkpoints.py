"""Calls the runtime that keeps a redone loop's state. Where a team runs the loop, the members have
one set of checkpoints, and the first saves and restores it while the others wait."""

from collections.abc import Callable

from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.types import I1, I64, PTR, VOID
from gradalog.ir.values import Value, integer


class Checkpoints:
    def __init__(self, pointers: Pointers, header: str) -> None:
        self.context, self.builder, self.plan = pointers.context, pointers.builder, pointers.plan
        self.header, self.is_shared = header, header in pointers.plan.collective

    def _member(self) -> Value:
        return self.context.statics.member(self.builder)

    def gather(self) -> None:
        """Waits for the other members, if there are any."""
        if self.is_shared:
            self.builder.call("gradalog.team.gather", I1, self._member())

    def once(self, work: Callable[[], Value]) -> Value:
        """What `work` writes runs on one member. All get its result."""
        if not self.is_shared:
            return work()
        builder, message = self.builder, self.builder.variable(I64, "message")
        builder.store(integer(0), message)
        is_first = builder.call("gradalog.team.gather", I1, self._member())
        with self.context.outlined(builder, "first"), builder.when(is_first):
            if (result := work()).type != VOID:
                builder.store(builder.reinterpret(result, I64), message)
        told = builder.call(
            "gradalog.team.broadcast", I64, self._member(), builder.load(I64, message)
        )
        return result if result.type == VOID else builder.reinterpret(told, result.type)

    def call(self, action: str, *arguments: Value) -> None:
        self.once(lambda: self.builder.call(f"gradalog.{action}", VOID, *arguments))

    def create(self, tape: Value, budget: Value, count: Value) -> tuple[Value, Value]:
        """Gives the handle, and the one by which this thread notes the bytes that it touches."""
        builder, finds_state = self.builder, self.header in self.plan.finds_state

        def work() -> Value:
            own = (
                builder.call("gradalog.checkpoints.own_tape", PTR, tape) if self.is_shared else tape
            )
            handle = builder.call("gradalog.checkpoints.create", PTR, own, budget, count)
            if finds_state:
                builder.call("gradalog.spans.create", VOID, handle)
            if self.header in self.plan.followed:
                builder.call("gradalog.blocks.create", VOID, handle)
            return handle

        handle = self.once(work)
        if self.is_shared and finds_state:
            return handle, builder.call("gradalog.spans.join_for_good", PTR, handle, tape)
        return handle, handle

    def keep(self, handle: Value, pieces: list[tuple[Value, Value, str]]) -> None:
        """Adds bytes to the state before the loop starts: for "each" checkpoint, or "once"."""
        builder, name = self.builder, "keep_once" if self.is_shared else "keep"
        if self.is_shared:
            builder.call("gradalog.team.lock", VOID, self._member())
        for address, length, when in pieces:
            written = integer(int(when == "each"), I1)
            builder.call(f"gradalog.checkpoints.{name}", VOID, handle, address, length, written)
        if self.is_shared:
            builder.call("gradalog.team.unlock", VOID, self._member())
        self.gather()

    def visit(self, handle: Value, iteration: Value) -> None:
        """As that iteration starts."""

        def work() -> Value:
            if self.header in self.plan.followed:
                self.builder.call("gradalog.blocks.turn", VOID, handle)
            return self.builder.call("gradalog.checkpoints.visit", VOID, handle, iteration)

        self.once(work)

    def seek(self, handle: Value, iteration: Value) -> Value:
        """Gives the iteration that the state is then at."""
        return self.once(
            lambda: self.builder.call("gradalog.checkpoints.seek", I64, handle, iteration)
        )
