"""The lock that a member of a team holds over an atomic update."""

from collections.abc import Iterator
from contextlib import contextmanager

from gradalog.emit.shadows.memory import Pointers
from gradalog.ir.types import VOID, Type
from gradalog.ir.values import Value


def call_as_member(pointers: Pointers, action: str, result: Type, *given: Value) -> Value:
    current = pointers.context.statics.member(pointers.builder)
    return pointers.builder.call(f"gradalog.team.{action}", result, current, *given)


@contextmanager
def holding_lock(pointers: Pointers, name: str) -> Iterator[None]:
    """To stand around an instruction and its tangent, or around it in the forward sweep."""
    if "locks" in (actions := pointers.plan.holds_lock[name]):
        call_as_member(pointers, "lock", VOID)
    yield
    if "unlocks" in actions:
        call_as_member(pointers, "unlock", VOID)
