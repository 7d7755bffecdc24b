"""Put cases behind one dispatcher, build them and run each."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fuzz.functions import Case

MODES = ("forward", "reverse", "split", "forward_over_reverse", "reverse_over_reverse")
VECTOR_MODES = ("vector_forward", "vector_reverse")
HARNESS = Path(__file__).with_name("harness.c")
BUILD_SECONDS, RUN_SECONDS = 600, 60


@dataclass(frozen=True)
class Trial:
    cases: tuple[Case, ...]
    flags: tuple[str, ...]
    modes: tuple[str, ...]
    overlap: bool = False  # the two active arguments share memory
    against_plain: bool = False  # reverse mode is also built with no optimisation, and compared
    width: int = 2  # of the vector modes

    def source(self) -> str:
        lines = [f"#include <{name}.h>" for name in ("math", "stdlib", "string")]
        lines += ["", *(case.source() for case in self.cases)]
        lines.append("void dispatch(int which, double *x, double *y, const double *c, int n) {")
        for position, case in enumerate(self.cases):
            lines.append(f"  if (which == {position}) kernel_{case.seed}(x, y, c, n);")
        lines += ["}", "", "double score(int which, double *x, const double *c, int n) {"]
        for position, case in enumerate(self.cases):
            lines += [
                f"  if (which == {position}) return score_{case.seed}(x, c, n);"
            ] * case.scores
        lines += ["  return 0;", "}", ""]
        scores = any(case.scores for case in self.cases) and self.modes[:2] == MODES[:2]
        lines.append(f"#define SCORES {scores and not self.overlap:d}")
        lines.append("static const struct { int seed, single, scores; void (*reset)(void); }")
        rows = (f"{{{c.seed}, {c.single:d}, {c.scores:d}, reset_{c.seed}}}" for c in self.cases)
        lines += [f"cases[] = {{{', '.join(rows)}}};", f"#define OVERLAP {self.overlap:d}"]
        lines += [f"#define {mode.upper()} 1" for mode in self.modes]
        lines.append(f"#define WIDTH {self.width}")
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


def _build(trial: Trial, program: Path) -> Failure | None:
    (source := program.with_suffix(".c")).write_text(trial.source())
    compiler = [sys.executable, "-m", "gradalog.driver", "cc", "-w", "--no-cache", *trial.flags]
    status, output = _execute([*compiler, str(source), "-o", str(program), "-lm"], BUILD_SECONDS)
    named = (case for case in trial.cases if f"_{case.seed}`" in output)
    return Failure(_build_symptom(output), output, next(named, None)) if status else None


def _disagreement(case: Case, position: int, programs: tuple[Path, Path]) -> Failure | None:
    """Between the Jacobians that two programs print."""
    runs = [_execute([str(each), str(position), "print"], RUN_SECONDS) for each in programs]
    ours, plain = (np.array(re.findall(r"(?m)^entry (\S+)$", text), float) for _, text in runs)
    if runs[1][0] or not plain.size or plain.shape != ours.shape:
        return Failure("plain derivative fails", runs[1][1][-500:], case)
    tolerance = (1e-4 if case.single else 1e-9) * max(1, np.abs(plain).max())
    if not (np.abs(ours - plain) <= tolerance).all():
        return Failure("optimised differs", f"by up to {np.abs(ours - plain).max()}", case)
    return None


def run(trial: Trial) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        program, plain = Path(folder, "trial"), Path(folder, "plain")
        failure = _build(trial, program)
        if compares := trial.against_plain and "reverse" in trial.modes:
            flags = (*trial.flags, "-O0", "--disable", "all")
            failure = failure or _build(replace(trial, flags=flags, modes=("reverse",)), plain)
        if failure:
            return Outcome([failure], False)
        outcome = Outcome()
        for position, case in enumerate(trial.cases):
            status, output = _execute([str(program), str(position)], RUN_SECONDS)
            if counts := re.search(r"compared (\d+) skipped (\d+)", output):
                outcome.compared += int(counts[1])
                outcome.skipped += int(counts[2])
            if status:
                symptom = "wrong value" if counts else "crash"
                outcome.failures.append(Failure(symptom, output or f"status {status}", case))
            elif compares and (failure := _disagreement(case, position, (program, plain))):
                outcome.failures.append(failure)
        return outcome
