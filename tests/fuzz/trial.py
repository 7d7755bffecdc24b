"""Put cases behind one dispatcher, build them and run each."""

from __future__ import annotations

import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fuzz.functions import Case
from fuzz.syntax import words
from gradalog.extract.frontends.toolchain import toolchain

MODES = ("forward", "reverse", "split", "forward_over_reverse", "reverse_over_reverse")
VECTOR_MODES = ("vector_forward", "vector_reverse")
FOLDER = Path(__file__).parent
POINTER_RULES = {"lib_norm", "lib_squares"}
CUSTOM = {"lib_cube", *POINTER_RULES}
BUILD_SECONDS, RUN_SECONDS = 600, 60


@dataclass(frozen=True)
class Trial:
    cases: tuple[Case, ...]
    flags: tuple[str, ...]
    modes: tuple[str, ...]
    overlap: int | None = None  # `y` is `x` plus this, and so is its shadow
    against_plain: bool = False  # reverse mode is also built serial and unoptimised, and compared
    width: int = 2  # of the vector modes

    @cached_property
    def names(self) -> set[str]:
        return words("".join(case.source() for case in self.cases))

    @property
    def uses_library(self) -> bool:
        return any(name.startswith("lib_") for name in self.names)

    @property
    def hazard(self) -> str:
        """A case with a hazard is built alone, so that it excuses no other."""
        return self.cases[0].hazard if len(self.cases) == 1 else ""

    def source(self) -> str:
        headers = ("errno", "fenv", "math", "stdio", "stdlib", "string")
        lines = [f"#include <{name}.h>" for name in headers]
        lines += [(FOLDER / "library.h").read_text()] * self.uses_library
        lines += [(FOLDER / "custom_rules.h").read_text()] * bool(self.names & CUSTOM)
        lines += ["double *watched;", "", *(case.source() for case in self.cases)]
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
        lines.append(f"#define SCORES {scores and self.overlap is None:d}")
        lines.append("static const struct { int seed, single, scores, warm; void (*reset)(void); }")
        rows = (
            f"{{{c.seed}, {c.single:d}, {c.scores:d}, {c.warm:d}, reset_{c.seed}}}"
            for c in self.cases
        )
        lines.append(f"cases[] = {{{', '.join(rows)}}};")
        lines.append(f"#define OVERLAP {-1 if self.overlap is None else self.overlap}")
        lines.append(f"#define C_IS_Y {self.hazard == 'constant alias':d}")
        lines.append(f"#define WATCHES {'watched' in self.names:d}")
        resets = ["srand(1)"] * ("rand" in self.names) + ["lib_reset()"] * self.uses_library
        lines.append(f"#define RESET_LIBRARY {', '.join(resets)}")
        lines += [f"#define {mode.upper()} 1" for mode in self.modes]
        lines.append(f"#define WIDTH {self.width}")
        return "\n".join([*lines, "", (FOLDER / "harness.c").read_text()])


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
    declined: str = ""  # a case with a hazard was "refused" or "stopped"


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


def _library(folder: Path) -> list[str]:
    """The arguments that add library.c, without its IR."""
    if not (compiled := folder / "library.o").exists():
        command = toolchain().arguments(["-c", str(FOLDER / "library.c"), "-o", str(compiled)])
        subprocess.run(command, check=True)
    return [str(compiled), "--rules", str(FOLDER / "library.dl")]


def _is_refusal(output: str) -> bool:
    return bool(re.search(r"error: \S+:\d+: in `", output)) and not re.search(
        "Traceback|internal error", output
    )


def _is_stop(status: int, output: str) -> bool:
    """With no wrong value before it."""
    return status == -signal.SIGABRT and bool(re.fullmatch(r"gradalog: .*\n", output))


def _build(trial: Trial, program: Path) -> Failure | None:
    (source := program.with_suffix(".c")).write_text(trial.source())
    compiler = [sys.executable, "-m", "gradalog.cli", "cc", "-w", "--no-cache", *trial.flags]
    compiler += _library(program.parent) if trial.uses_library else []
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
            flags = (*trial.flags, "-O0", "--disable", "all", "-fno-openmp")
            failure = failure or _build(replace(trial, flags=flags, modes=("reverse",)), plain)
        if failure and trial.hazard and _is_refusal(failure.detail):
            return Outcome(built=False, declined="refused")
        if failure:
            return Outcome([failure], False)
        outcome = Outcome()
        for position, case in enumerate(trial.cases):
            status, output = _execute([str(program), str(position)], RUN_SECONDS)
            if counts := re.search(r"compared (\d+) skipped (\d+)", output):
                outcome.compared += int(counts[1])
                outcome.skipped += int(counts[2])
            if trial.hazard and _is_stop(status, output):
                outcome.declined = "stopped"
            elif status:
                symptom = "wrong value" if counts else "crash"
                outcome.failures.append(Failure(symptom, output or f"status {status}", case))
            elif compares and (failure := _disagreement(case, position, (program, plain))):
                outcome.failures.append(failure)
        return outcome
