"""Times the stages of a build, and shows on a terminal which one a long build is in."""

import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_QUIET_SECONDS = 2.0
_CLEAR_LINE = b"\r\x1b[K"


@dataclass
class Spent:
    seconds: float = 0
    in_llvm: float = 0


class Stopwatch:
    """A stage's time does not include that of the stages inside it."""

    def __init__(self) -> None:
        self._terminal = threading.Lock()
        self._is_shown = False
        self.restart()

    def restart(self) -> None:
        self.stages = defaultdict[str, Spent](Spent)
        self._open = ["other"]
        self._started = self._last = time.perf_counter()

    def _charge(self) -> None:
        now = time.perf_counter()
        self.stages[self._open[-1]].seconds += now - self._last
        self._last = now

    @contextmanager
    def in_llvm(self) -> Iterator[None]:
        spent = self.stages[self._open[-1]]
        start, before = time.perf_counter(), spent.in_llvm
        try:
            yield
        finally:
            spent.in_llvm = before + time.perf_counter() - start

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._charge()
        self._open.append(name)
        try:
            yield
        finally:
            self._charge()
            with self._terminal:
                self._open.pop()
                if self._is_shown:
                    os.write(2, _CLEAR_LINE)
                self._is_shown = False

    def total(self) -> Spent:
        self._charge()
        stages = self.stages.values()
        return Spent(sum(each.seconds for each in stages), sum(each.in_llvm for each in stages))

    def table(self) -> str:
        total = self.total()
        rows = sorted(self.stages.items(), key=lambda row: row[0] == "other")
        lines = [f"{n:<16}{s.seconds:8.2f}{s.in_llvm:9.2f}" for n, s in (*rows, ("total", total))]
        return "\n".join([f"{'stage':<16}{'seconds':>8}{'in LLVM':>9}", *lines])

    def _show_progress(self, done: threading.Event) -> None:
        """Only within a stage, since messages and results are printed between them."""
        while not done.wait(0.25):
            seconds = time.perf_counter() - self._started
            with self._terminal:
                if seconds > _QUIET_SECONDS and len(self._open) > 1:
                    line = f"gradalog: {self._open[-1]}, {seconds:.0f} s\r"
                    self._is_shown = os.write(2, _CLEAR_LINE + line.encode()) > 0

    @contextmanager
    def watching(self, report: bool) -> Iterator[None]:
        """Around one build."""
        self.restart()
        done = threading.Event()
        progress = threading.Thread(target=self._show_progress, args=[done], daemon=True)
        if os.isatty(2) and os.environ.get("TERM") != "dumb":
            progress.start()
        try:
            yield
        finally:
            done.set()
            if progress.is_alive():
                progress.join()
        if report:
            print(self.table(), file=sys.stderr)


STOPWATCH = Stopwatch()
stage = STOPWATCH.stage
in_llvm = STOPWATCH.in_llvm
