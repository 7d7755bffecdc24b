"""What arithmetic leaves behind: errno and the floating-point flags, which a function may read."""

from collections.abc import Callable, Iterable
from functools import partial

from gradalog.emit.counting import ValueOf, itself
from gradalog.emit.plan import Plan
from gradalog.ir.builder import Builder
from gradalog.ir.types import I32, PTR, VOID
from gradalog.ir.values import Value, integer, spell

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


def unnoticed(
    builder: Builder,
    plan: Plan,
    name: str,
    inputs: Iterable[Value],
    compute: Callable[[ValueOf], Value],
) -> Value:
    """What `compute` writes for the instruction `name`, with errno and the flags set back after it
    where the rules ask for that. It gets each of the `inputs` from the function that it is given.
    They and the result go through volatile slots, or LLVM would move the arithmetic out."""
    accessor, keeps_flags = plan.keeps_errno.get(name), name in plan.keeps_flags
    if not accessor and not keeps_flags:
        return compute(itself)
    volatile = partial(builder.emit, flags=["volatile"])
    slots = {value: builder.variable(value.type, "pinned") for value in inputs}
    for value, slot in slots.items():
        volatile("store", VOID, value, slot)
    exceptions = Exceptions(builder) if keeps_flags else None
    if accessor:
        errno = builder.call(spell(accessor), PTR)
        before = volatile("load", I32, errno)
    pinned = {value: volatile("load", value.type, slot) for value, slot in slots.items()}
    result = compute(pinned.__getitem__)
    volatile("store", VOID, result, builder.variable(result.type, "pinned"))
    if accessor:
        volatile("store", VOID, before, errno)
    if exceptions:
        exceptions.restore()
    return result
