"""Saves and restores the state of a loop that is redone. checkpoints.c does the work."""

from gradalog.emit import runtime
from gradalog.emit.primal import Carried
from gradalog.emit.shadows.pointers import Pointers
from gradalog.ir.builder import Builder
from gradalog.ir.types import I1, I64, PTR, VOID, Struct
from gradalog.ir.values import Value, integer


def keep(builder: Builder, handle: Value, address: Value, length: Value, when: str) -> None:
    """Adds bytes to the state: for "each" checkpoint, or "once"."""
    length, written = builder.convert(length, I64, signed=False), integer(int(when == "each"), I1)
    builder.call("gradalog.checkpoints.keep", VOID, handle, address, length, written)


class Checkpoints:
    """The registers of the state pass through a record on the tape, which is one of its pieces."""

    def __init__(self, pointers: Pointers, header: str) -> None:
        self.builder, self.plan, self.header = pointers.builder, pointers.plan, header
        width, counting = pointers.width, pointers.counting
        self.keys: list[tuple[str, int | None]] = [
            (phi, part)
            for phi in self.plan.saves_value[header]
            for part in (None, *self.plan.has_shadow[phi])
        ]
        types = (
            width.shadow_type(n, p) if p is not None else counting.instructions[n].type
            for n, p in self.keys
        )
        self._record = Struct(tuple(types))
        self.share: int | None = self.plan.checkpointed.get(header)

    def create(self, tape: Value, count: Value) -> tuple[Value, Value]:
        """Gives the handle and the record. `count` is 0 where the trip count is not known."""
        builder, size = self.builder, integer(self.builder.layout.size(self._record))
        budget = max(int(self.plan.tape_budget) // self.share, 1) if self.share else 0
        handle = builder.call("gradalog.checkpoints.create", PTR, tape, integer(budget), count)
        record = runtime.allocate(builder, tape, size)
        keep(builder, handle, record, size, "each")
        return handle, record

    def visit(self, handle: Value, record: Value, iteration: Value, carried: Carried) -> None:
        self.builder.store(self.builder.pack([carried[key] for key in self.keys]), record, 8)
        self.builder.call("gradalog.checkpoints.visit", VOID, handle, iteration)

    def seek(self, handle: Value, iteration: Value) -> Value:
        """Restores the latest checkpoint up to `iteration`, and gives its number."""
        return self.builder.call("gradalog.checkpoints.seek", I64, handle, iteration)

    def carried(self, record: Value) -> Carried:
        values = self.builder.unpack(self.builder.load(self._record, record, 8))
        return dict(zip(self.keys, values, strict=True))

    def _put_back(self, handle: Value, leaving: bool) -> None:
        flags = leaving, self.header in self.plan.may_hold_constants
        arguments = (integer(int(flag), I1) for flag in flags)
        self.builder.call("gradalog.checkpoints.put_back", VOID, handle, *arguments)

    def arrive(self, handle: Value) -> None:
        if self.header in self.plan.restores_last_state:
            self.builder.call("gradalog.checkpoints.hold", VOID, handle)
        self._put_back(handle, leaving=False)

    def depart(self, handle: Value) -> None:
        if self.header in self.plan.restores_last_state:
            self._put_back(handle, leaving=True)
