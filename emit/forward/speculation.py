"""A first run without guards, which tests its tangents and can be taken back."""

from gradalog.emit import runtime
from gradalog.emit.context import Context
from gradalog.ir.builder import Builder
from gradalog.ir.types import I1, I32, PTR, VOID, mangled
from gradalog.ir.values import NULL, Value, integer

GUARDED, UNGUARDED = "tangent", "unguarded"
"""The roles of a function's two derivatives."""
_INVALID_RAISED, _INVALID_MASKED = 1 << 0, 1 << 7
"""Bits of x86's MXCSR."""


class Exceptions:
    """The floating-point status at the place where this is made. Only x86's status is known."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._known = builder, builder.module.triple.startswith("x86")
        self._before = self._read()

    def _read(self) -> Value:
        slot = self._builder.variable(I32, "status")
        if self._known:
            self._builder.call("llvm.x86.sse.stmxcsr", VOID, slot)
        else:
            self._builder.store(integer(_INVALID_MASKED, I32), slot)
        return slot

    def _bit(self, slot: Value, bit: int) -> Value:
        return self._builder.binary("and", self._builder.load(I32, slot), bit)

    def invalid_is_quiet(self) -> Value:
        return self._builder.compare("ne", self._bit(self._before, _INVALID_MASKED), 0)

    def invalid_was_raised(self) -> Value:
        before, now = (self._bit(slot, _INVALID_RAISED) for slot in (self._before, self._read()))
        return self._builder.compare("ne", before, now)

    def restore(self) -> None:
        if self._known:
            self._builder.call("llvm.x86.sse.ldmxcsr", VOID, self._before)


class Verdict:
    """A variable that tells whether any tangent so far was infinite or NaN."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._slot = builder, builder.variable(I1, "spoilt")
        builder.store(integer(0, I1), self._slot)

    def value(self) -> Value:
        return self._builder.load(I1, self._slot)

    def add(self, spoilt: Value) -> None:
        self._builder.store(self._builder.binary("or", self.value(), spoilt), self._slot)

    def test(self, tangent: Value) -> None:
        found = self._builder.is_not_finite(tangent)
        if found.type != I1:
            found = self._builder.call(f"llvm.vector.reduce.or.{mangled(found.type)}", I1, found)
        self.add(found)


def call_speculatively(context: Context, builder: Builder, arguments: list[Value]) -> list[Value]:
    """Gives what the root's guarded derivative would."""
    journal: list[Value] = []
    if context.plan.journalled:
        journal = [runtime.open_tape(builder), builder.variable(PTR, "last")]
        builder.store(NULL, journal[1])
    first, second = (context.name_of(context.root.name, role) for role in (UNGUARDED, GUARDED))
    tested, results = (context.module.header(name).result for name in (first, second))
    outcome, again = builder.variable(results, "outcome"), builder.variable(I1, "again")
    builder.store(integer(1, I1), again)
    # Zero times infinity is an invalid operation, which the program must not notice.
    exceptions = Exceptions(builder)
    with builder.when(exceptions.invalid_is_quiet()):
        *values, spoilt = builder.unpack(builder.call(first, tested, *arguments, *journal))
        builder.store(builder.pack(values), outcome)
        builder.store(builder.binary("or", spoilt, exceptions.invalid_was_raised()), again)
    with builder.when(builder.load(I1, again)):
        exceptions.restore()
        if journal:
            builder.call("gradalog.journal.take_back", VOID, journal[1])
        builder.store(builder.call(second, results, *arguments), outcome)
    if journal:
        builder.call("gradalog.tape.close", VOID, journal[0])
    return builder.unpack(builder.load(results, outcome))
