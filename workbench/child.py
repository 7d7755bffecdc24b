"""Runs the user's code in a process of its own, since it is given made-up arguments."""

import mmap
import pickle
import signal
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from gradalog.base.forking import forked

T = TypeVar("T")
Note = Callable[[object], None]
"""Leaves word of what the child is about to try."""

REMEDY = "if the made-up arguments do not suit it, give some with --function and --at"
_PATIENCE = 60
"""Seconds for all the calls of one child."""
_MARK = b"\0verdicts\0"
"""Parts the child's answer from what the user's code has printed."""
_NOTE_BYTES = 1 << 16


class Crash(NamedTuple):
    cause: str
    """It goes on from the function's name."""
    complaint: str
    noted: Any


def in_child(work: Callable[[Note], T]) -> T | Crash:
    with mmap.mmap(-1, _NOTE_BYTES) as shared:

        def note(word: object) -> None:
            data = pickle.dumps(word)
            shared[: len(data)] = data

        note(None)
        try:
            status, printed, complaint = forked(lambda: _MARK + pickle.dumps(work(note)), _PATIENCE)
        except TimeoutError:
            return Crash(f"did not end in {_PATIENCE} s", "", pickle.loads(shared))
        if _MARK in printed:
            return cast(T, pickle.loads(printed.rpartition(_MARK)[2]))
        cause = signal.Signals(-status).name if status < 0 else f"status {status}"
        return Crash(f"ended with {cause}", complaint, pickle.loads(shared))
