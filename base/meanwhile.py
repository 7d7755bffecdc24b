"""Puts to use the time in which this process would only wait for another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

Step = Callable[[], object]

_pending = ContextVar[Iterator[Step]]("pending")


@contextmanager
def meanwhile(*steps: Step) -> Iterator[None]:
    """Offers steps for the waits inside. They may only fill caches, since some may not be taken,
    and one that fails is left to fail again where its result is needed."""
    earlier = _pending.set(iter(steps))
    try:
        yield
    finally:
        _pending.reset(earlier)


def take_steps(is_waiting: Callable[[], bool]) -> None:
    while is_waiting() and (step := next(_pending.get(iter(())), None)):
        with suppress(Exception):
            step()
