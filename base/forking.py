"""Runs work in a forked process, where it can crash or be stopped without harm to this one."""

import ctypes
import faulthandler
import gc
import math
import os
import resource
import selectors
import signal
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from io import FileIO
from typing import NamedTuple

from gradalog.base.scratch import disown_child, end_child, own_child, uninterrupted

OUT_OF_MEMORY = 99
RAISED = 98
"""The status of a child whose work raised an exception. Its complaint is that one's text."""
_PR_SET_PDEATHSIG = 1


class Ended(NamedTuple):
    status: int
    """Negative for a signal."""
    result: bytes
    complaint: str


def forked(
    work: Callable[[], bytes],
    seconds: float = math.inf,
    lock: AbstractContextManager[object] | None = None,
) -> Ended:
    """The result is what `work` returns, or prints if it ends in an `exec`. Raises TimeoutError
    after `seconds`. A `lock` that the work takes must be named, lest another thread hold it."""
    (results, results_end), (errors, errors_end) = os.pipe(), os.pipe()
    with FileIO(results), FileIO(errors):  # As files, they are closed whatever happens.
        with FileIO(results_end, "w"), FileIO(errors_end, "w"), lock or nullcontext():
            child = _fork(work, results_end, errors_end)
        try:
            result, complaint = _read_all((results, errors), seconds)
        except BaseException:
            end_child(child)
            raise
        finally:
            disown_child(child)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return Ended(status, result, complaint.decode(errors="replace").strip())


def _read_all(pipes: tuple[int, ...], seconds: float) -> list[bytes]:
    deadline = time.monotonic() + seconds
    chunks: dict[int, list[bytes]] = {pipe: [] for pipe in pipes}
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise TimeoutError
            for key, _ in selector.select(min(remaining, 60)):
                if chunk := os.read(key.fd, 1 << 20):
                    chunks[key.fd].append(chunk)
                else:
                    selector.unregister(key.fd)
    return [b"".join(parts) for parts in chunks.values()]


def _fork(work: Callable[[], bytes], results: int, errors: int) -> int:
    parent = os.getpid()
    with uninterrupted(), warnings.catch_warnings():
        # Python and JAX warn of forking among threads; the child takes none of their locks.
        warnings.filterwarnings("ignore", ".*fork")
        if child := os.fork():
            own_child(child)
            return child
    status = RAISED
    try:
        # A collection would touch, and so copy, every page of the parent's heap.
        gc.disable()
        faulthandler.disable()
        os.dup2(results, 1)
        os.dup2(errors, 2)
        # Ctrl-C is for the parent, which then kills the child.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGFPE, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
        if os.getppid() != parent:  # It ended before that took hold.
            os._exit(1)
        result = work()
        with open(1, "wb", closefd=False) as stream:
            stream.write(result)
        status = 0
    except MemoryError:
        status = OUT_OF_MEMORY
    except BaseException as error:
        os.write(2, str(error).encode(errors="replace"))
    finally:
        os._exit(status)
