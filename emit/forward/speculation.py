"""A first run without guards, which tests its tangents and can be taken back."""

from gradalog.emit import runtime
from gradalog.emit.context import Context
from gradalog.ir.builder import Builder
from gradalog.ir.types import I1, I32, I64, PTR, VOID, Struct, Type, mangled
from gradalog.ir.values import Value, integer, zero

GUARDED, UNGUARDED = "tangent", "unguarded"
"""The roles of a function's two derivatives."""
_INVALID_RAISED, _INVALID_MASKED = 1 << 0, 1 << 7
"""Bits of x86's MXCSR."""
_JOURNAL = Struct((PTR, PTR))
_BITS = {"float": I32, "double": I64}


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
    """Tells whether any float so far was infinite or NaN. Such a float less itself is NaN, and any
    other is zero. The bits of those differences are gathered, which vectorises."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._slots: dict[Type, Value] = {
            type_: builder.variable(type_, "spoilt") for type_ in (I32, I64)
        }
        for type_, slot in self._slots.items():
            builder.store(zero(type_), slot)

    def value(self) -> Value:
        builder = self._builder
        # Rounding downwards gives a negative zero.
        unsigned = (builder.binary("shl", builder.load(*each), 1) for each in self._slots.items())
        narrow, wide = (builder.compare("ne", each, 0) for each in unsigned)
        return builder.binary("or", narrow, wide)

    def _gather(self, bits: Value) -> None:
        builder, slot = self._builder, self._slots[bits.type]
        builder.store(builder.binary("or", builder.load(bits.type, slot), bits), slot)

    def add(self, spoilt: Value) -> None:
        self._gather(self._builder.convert(spoilt, I32, signed=False))

    def test(self, value: Value) -> None:
        builder = self._builder
        if bits := _BITS.get(str(value.type)):
            return self._gather(builder.reinterpret(builder.binary("fsub", value, value), bits))
        found = builder.is_not_finite(value)
        if found.type != I1:
            found = builder.call(f"llvm.vector.reduce.or.{mangled(found.type)}", I1, found)
        self.add(found)


def call_speculatively(context: Context, builder: Builder, arguments: list[Value]) -> list[Value]:
    """Gives what the root's guarded derivative would."""
    journal: list[Value] = []
    if context.plan.journalled:
        journal = [runtime.open_tape(builder), builder.variable(_JOURNAL, "journal")]
        builder.store(zero(_JOURNAL), journal[1])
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
