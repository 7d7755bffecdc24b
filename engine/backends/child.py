"""Run work in a child process with limits. clingo's grounder cannot be interrupted otherwise."""

import contextlib
import os
import resource
import shutil
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gradalog.base.forking import OUT_OF_MEMORY, forked
from gradalog.engine.language.errors import DatalogError, LimitReached

_RUNAWAY = (
    "give `inactive_function` rows to code that needs no derivative, "
    "look for a rule of yours that counts without a bound or joins unrelated atoms"
)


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


def souffle_path() -> Path | None:
    """The program that GRADALOG_SOUFFLE names, or else `souffle` on the PATH."""
    found = shutil.which(os.environ.get("GRADALOG_SOUFFLE") or "souffle")
    return Path(found) if found else None


def run_in_child(engine: str, work: Callable[[], bytes], limits: Limits) -> bytes:
    """What `work` returns in a forked process, or prints if it ends in an `exec`."""

    def limited() -> bytes:
        inherited = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        limit = inherited + int(limits.megabytes * 2**20)
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or limit < soft:
            resource.setrlimit(resource.RLIMIT_AS, (limit, hard))
        return work()

    try:
        status, result, complaint = forked(limited, limits.seconds)
    except TimeoutError:
        status, complaint = -signal.SIGXCPU, ""
    except OSError as error:
        raise DatalogError(f"cannot start {engine}: {error.strerror}") from None
    if status == 0:
        return result
    if status == OUT_OF_MEMORY or "bad_alloc" in complaint or "cannot allocate memory" in complaint:
        raise LimitReached(
            f"the rules need more than {limits.megabytes:g} MB; {_RUNAWAY}, "
            "or raise GRADALOG_MEMORY_LIMIT (megabytes)"
        )
    if status == -signal.SIGXCPU:
        raise LimitReached(
            f"the rules did not finish in {limits.seconds:g} s; {_RUNAWAY}, "
            "or raise GRADALOG_TIME_LIMIT (seconds)"
        )
    if status == -signal.SIGKILL:
        raise LimitReached(f"{engine} was killed, perhaps for lack of memory; {_RUNAWAY}")
    if status == -signal.SIGFPE or "arithmetic exception" in complaint:
        raise DatalogError("a rule divided -2147483648 by -1, which overflows; exclude that case")
    how = f"signal {-status}" if status < 0 else f"status {status}"
    raise DatalogError(f"{engine} failed with {how}" + (f":\n{complaint}" if complaint else ""))
