"""Put cases behind one dispatcher, build them and run each."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from fuzz.functions import Case

MODES = ("forward", "reverse", "split", "forward_over_reverse", "reverse_over_reverse")
HARNESS = Path(__file__).with_name("harness.c")
BUILD_SECONDS, RUN_SECONDS = 600, 60


@dataclass(frozen=True)
class Trial:
    cases: tuple[Case, ...]
    flags: tuple[str, ...]
    modes: tuple[str, ...]
    overlap: bool = False  # the two active arguments share memory

    def source(self) -> str:
        lines = [f"#include <{name}.h>" for name in ("math", "stdlib", "string")]
        lines += ["", *(case.source() for case in self.cases)]
        lines.append("void dispatch(int which, double *x, double *y, const double *c, int n) {")
        for position, case in enumerate(self.cases):
            lines.append(f"  if (which == {position}) kernel_{case.seed}(x, y, c, n);")
        lines += ["}", "", "static const struct { int seed, single; void (*reset)(void); }"]
        rows = (f"{{{case.seed}, {case.single:d}, reset_{case.seed}}}" for case in self.cases)
        lines += [f"cases[] = {{{', '.join(rows)}}};", f"#define OVERLAP {self.overlap:d}"]
        lines += [f"#define {mode.upper()} 1" for mode in self.modes]
        return "\n".join([*lines, "", HARNESS.read_text()])


@dataclass(frozen=True)
class Failure:
    symptom: str  # free of names and numbers, so that it survives shrinking
    detail: str
    case: Case | None = None  # of a failed build, the one that the message names, if any


@dataclass
class Outcome:
    failures: list[Failure] = field(default_factory=list)
    built: bool = True
    compared: int = 0  # Jacobian columns held to finite differences
    skipped: int = 0


def _execute(command: list[str], seconds: int) -> tuple[int, str]:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return 1, "timeout"
    return done.returncode, done.stdout + done.stderr


def _build_symptom(output: str) -> str:
    lines = output.strip().splitlines() or ["the compiler crashed"]
    errors = [line.partition("error: ")[2] for line in lines if "error: " in line]
    line = lines[-1] if "Traceback" in output or not errors else errors[0]
    return "build: " + re.sub(r"`[^`]*`|'[^']*'|\S*[\d%@]\S*", "_", line)[:100]


def run(trial: Trial) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "trial.c"), str(Path(folder, "trial"))
        source.write_text(trial.source())
        compiler = [sys.executable, "-m", "gradalog.driver", "cc", "-w", *trial.flags]
        status, output = _execute([*compiler, str(source), "-o", program, "-lm"], BUILD_SECONDS)
        if status:
            named = (case for case in trial.cases if f"_{case.seed}`" in output)
            return Outcome([Failure(_build_symptom(output), output, next(named, None))], False)
        outcome = Outcome()
        for position, case in enumerate(trial.cases):
            status, output = _execute([program, str(position)], RUN_SECONDS)
            if counts := re.search(r"compared (\d+) skipped (\d+)", output):
                outcome.compared += int(counts[1])
                outcome.skipped += int(counts[2])
            if status:
                symptom = "wrong value" if counts else "crash"
                outcome.failures.append(Failure(symptom, output or f"status {status}", case))
        return outcome
