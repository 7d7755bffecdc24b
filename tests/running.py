"""Runs gradalog, the plain C compiler and the programs that they build."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from gradalog.extract.frontends.toolchain import toolchain

_CRASH = re.compile(r"Traceback \(most|LLVM ERROR|Stack dump|Assertion .* failed|fault of gradalog")
_PATIENCE = 600


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    def succeeded(self):
        assert self.status == 0, f"exit {self.status}\n{self.out}{self.err}"
        return self

    def refused(self, *patterns):
        """It failed in good order, with a message that matches every pattern."""
        assert self.status > 0, f"exit {self.status}\n{self.out}{self.err}"
        assert not _CRASH.search(self.err), self.err
        for pattern in patterns:
            assert re.search(pattern, self.err), f"no match for {pattern} in: {self.err}"
        return self


def run(*command):
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_PATIENCE,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def gradalog_process(*arguments):
    """For tests in which an abort must not end pytest, or which need a fresh interpreter."""
    return run(sys.executable, "-m", "gradalog.cli", *arguments)


def plain_cc(*arguments):
    return run(*toolchain().arguments([str(each) for each in arguments])).succeeded()


def write(name, text):
    """Byte for byte, so that line ends stay as they are."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def printed_gradient(outcome):
    """What `gradalog grad` printed, by the name of each input."""
    rows = re.findall(r"(?m)^d/d(\S+) +(\S+)", outcome.succeeded().out)
    return {name: float(slope) for name, slope in rows}


def printed_numbers(program):
    return [float(word) for word in run(program).succeeded().out.split()]
