"""The lock that a member of a team holds over an atomic update, and the tickets by which the
reverse sweep passes the team's synchronisations in the opposite order."""

from collections.abc import Iterator
from contextlib import contextmanager

from gradalog.emit.reverse.frames import Frames
from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.types import I64, VOID, Type
from gradalog.ir.values import Value


def _call(pointers: Pointers, action: str, result: Type, *given: Value) -> Value:
    current = pointers.context.statics.member(pointers.builder)
    return pointers.builder.call(f"gradalog.team.{action}", result, current, *given)


@contextmanager
def taking_turn(pointers: Pointers, name: str, frames: Frames | None = None) -> Iterator[None]:
    """To stand around an instruction and its tangent, or around it in the forward sweep."""
    actions, roles = pointers.plan.holds_lock[name], pointers.plan.takes_turn[name]
    if "locks" in actions:
        _call(pointers, "lock", VOID)
    if frames and "releases" in roles:
        frames.save("releases", name, _call(pointers, "ticket", I64))
    yield
    if frames and "acquires" in roles:
        frames.save("acquires", name, _call(pointers, "ticket", I64))
    if "unlocks" in actions:
        _call(pointers, "unlock", VOID)


@contextmanager
def retracing_turn(pointers: Pointers, name: str, frames: Frames) -> Iterator[None]:
    """To stand around the instruction's reverse."""

    def retrace(role: str) -> None:
        if role in pointers.plan.takes_turn[name]:
            ticket = frames.fetch(role, name)
            _call(pointers, "await", VOID, ticket)
            _call(pointers, "pass", VOID, ticket)

    retrace("acquires")
    yield
    retrace("releases")
