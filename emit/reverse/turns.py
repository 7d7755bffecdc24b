"""The tickets by which the reverse sweep passes a team's synchronisations in the opposite order."""

from collections.abc import Iterator
from contextlib import contextmanager

from gradalog.emit.reverse.frames import Frames
from gradalog.emit.shadows.memory import Pointers
from gradalog.emit.teams.locking import call_as_member, holding_lock
from gradalog.ir.types import I64, VOID


@contextmanager
def taking_turn(pointers: Pointers, name: str, frames: Frames) -> Iterator[None]:
    """To stand around the instruction in the forward sweep."""

    def take(role: str) -> None:
        if role in pointers.plan.takes_turn[name]:
            frames.save(role, name, call_as_member(pointers, "ticket", I64))

    with holding_lock(pointers, name):
        take("releases")
        yield
        take("acquires")


@contextmanager
def retracing_turn(pointers: Pointers, name: str, frames: Frames) -> Iterator[None]:
    """To stand around the instruction's reverse."""

    def retrace(role: str) -> None:
        if role in pointers.plan.takes_turn[name]:
            ticket = frames.fetch(role, name)
            call_as_member(pointers, "await", VOID, ticket)
            call_as_member(pointers, "pass", VOID, ticket)

    retrace("acquires")
    yield
    retrace("releases")
