"""Run work in a child process with limits. clingo's grounder cannot be interrupted otherwise."""

import contextlib
import gc
import math
import os
import resource
import selectors
import signal
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from .errors import DatalogError, LimitReached

_OUT_OF_MEMORY = 99
_PR_SET_PDEATHSIG = 1
_RUNAWAY = "look for a rule that counts without a bound or joins unrelated atoms"


@dataclass(frozen=True)
class Limits:
    """What one evaluation may use: wall-clock time, and memory beyond the caller's own."""

    seconds: float = 600
    megabytes: float = 8192

    @staticmethod
    def from_environment() -> "Limits":
        return Limits(
            _setting("GRADALOG_TIME_LIMIT", Limits.seconds),
            _setting("GRADALOG_MEMORY_LIMIT", Limits.megabytes),
        )


def _setting(variable: str, default: float) -> float:
    text = os.environ.get(variable)
    if not text:
        return default
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1e9:
            return float(text)
    raise DatalogError(f"{variable} is {text!r}; set it to a positive number below a billion")


def run_in_child(engine: str, work: Callable[[], bytes], limits: Limits) -> bytes:
    """What `work` returns in a forked process, or prints if it ends in an `exec`."""
    parent = os.getpid()
    (results, results_end), (errors, errors_end) = os.pipe(), os.pipe()
    try:
        try:
            with warnings.catch_warnings():
                # Python and JAX warn of forking among threads; the child takes none of their locks.
                warnings.filterwarnings("ignore", ".*fork")
                child = os.fork()
            if child == 0:
                _be_child(work, limits, parent, results_end, errors_end)
        except OSError as error:
            raise DatalogError(f"cannot start {engine}: {error.strerror}") from None
        finally:
            os.close(results_end)
            os.close(errors_end)
        try:
            result, complaint = _read_all((results, errors), limits)
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    finally:
        os.close(results)
        os.close(errors)
    if status != 0:
        raise _failure(engine, status, complaint.decode(errors="replace").strip(), limits)
    return result


def _read_all(pipes: tuple[int, ...], limits: Limits) -> list[bytes]:
    deadline = time.monotonic() + limits.seconds
    chunks: dict[int, list[bytes]] = {pipe: [] for pipe in pipes}
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise _out_of_time(limits)
            for key, _ in selector.select(min(remaining, 60)):
                if chunk := os.read(key.fd, 1 << 20):
                    chunks[key.fd].append(chunk)
                else:
                    selector.unregister(key.fd)
    return [b"".join(parts) for parts in chunks.values()]


def _out_of_time(limits: Limits) -> DatalogError:
    return LimitReached(
        f"the rules did not finish in {limits.seconds:g} s; {_RUNAWAY}, "
        "or raise GRADALOG_TIME_LIMIT (seconds)"
    )


def _failure(engine: str, status: int, complaint: str, limits: Limits) -> DatalogError:
    exhausted = ("bad_alloc", "cannot allocate memory")
    if status == _OUT_OF_MEMORY or any(sign in complaint for sign in exhausted):
        return LimitReached(
            f"the rules need more than {limits.megabytes:g} MB; {_RUNAWAY}, "
            "or raise GRADALOG_MEMORY_LIMIT (megabytes)"
        )
    if status == -signal.SIGXCPU:
        return _out_of_time(limits)
    if status == -signal.SIGKILL:
        return LimitReached(f"{engine} was killed, perhaps for lack of memory; {_RUNAWAY}")
    if status == -signal.SIGFPE or "arithmetic exception" in complaint:
        return DatalogError("a rule divided -2147483648 by -1, which overflows; exclude that case")
    how = f"signal {-status}" if status < 0 else f"status {status}"
    return DatalogError(f"{engine} failed with {how}" + (f":\n{complaint}" if complaint else ""))


def _be_child(
    work: Callable[[], bytes], limits: Limits, parent: int, results: int, errors: int
) -> NoReturn:
    status = 1
    try:
        # A collection would touch, and so copy, every page of the parent's heap.
        gc.disable()
        os.dup2(results, 1)
        os.dup2(errors, 2)
        # Ctrl-C is for the parent, which then kills the child.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGFPE, signal.SIG_DFL)
        _die_with(parent)
        _impose(limits)
        result = work()
        with open(1, "wb", closefd=False) as stream:
            stream.write(result)
        status = 0
    except MemoryError:
        status = _OUT_OF_MEMORY
    except BaseException as error:
        os.write(2, str(error).encode(errors="replace"))
    finally:
        os._exit(status)


def _die_with(parent: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)


def _impose(limits: Limits) -> None:
    _lower(resource.RLIMIT_CORE, 0)
    # Where the system cannot tie a child to its parent, this ends an orphan.
    _lower(resource.RLIMIT_CPU, math.ceil(limits.seconds) + 1)
    with contextlib.suppress(OSError), open("/proc/self/statm", "rb") as sizes:
        inherited = int(sizes.read().split()[0]) * resource.getpagesize()
        _lower(resource.RLIMIT_AS, inherited + int(limits.megabytes * 2**20))


def _lower(kind: int, limit: int) -> None:
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or limit < soft:
        resource.setrlimit(kind, (limit, hard))
