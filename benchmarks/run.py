"""Time the kernels' gradients under gradalog and, optionally, a peer; print a Markdown table."""

import argparse
import json
import os
import platform
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from plot import draw

HERE = Path(__file__).parent
STANDARD = {path.stem: path for path in sorted(HERE.glob("kernels/*.c*"))}
UNSEEN = {path.stem: path for path in sorted(HERE.glob("unseen/*.c*"))}
"""Kernels that no optimisation was tuned on."""
KERNELS = STANDARD | UNSEEN
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
GRADALOG = [sys.executable, "-m", "gradalog.cli", "cc", "--no-cache"]
FLAGS = ["-O3", "-march=native", "-fno-math-errno"]
CALLS_PER_RUN = 5


@dataclass(frozen=True)
class Run:
    """What the harness prints."""

    function_seconds: float
    gradient_seconds: float
    peak_kib: int
    right: bool
    printed: tuple[str, ...]
    """The kernel's own lines."""


@dataclass
class Program:
    """One kernel as one compiler built it, and its runs so far."""

    compiler: str
    path: Path
    compile_seconds: float | None = None
    runs: list[Run] = field(default_factory=list)
    warm_runs: list[Run] = field(default_factory=list)
    """With glibc told to keep the memory that is freed."""
    failure: str | None = None

    def build(self, command: Sequence[str], source: Path) -> None:
        start = time.perf_counter()
        done = execute([*command, *FLAGS, str(source), "-o", str(self.path), "-lm"])
        if done.returncode == 0:
            self.compile_seconds = time.perf_counter() - start
        else:
            self.failure = "build failed"
            self.complain(done)

    def run(self, argument: str, warm: bool = False) -> None:
        if self.failure:
            return
        done = execute([str(self.path), argument], KEEP_MEMORY if warm else None)
        *printed, last = done.stdout.splitlines() or [""]
        try:
            run = Run(**json.loads(last), printed=tuple(printed))
        except (TypeError, ValueError):
            run = None
        if run is None or done.returncode != (0 if run.right else 1):
            self.failure = "run failed"
            self.runs.clear()
            self.complain(done)
            return
        if not run.right and not self.problem:
            self.complain(done)
        (self.warm_runs if warm else self.runs).append(run)

    def complain(self, done: subprocess.CompletedProcess[str]) -> None:
        lines = done.stderr.splitlines()
        if len(lines) > 40:  # a compiler may dump a whole module
            lines[20:-20] = ["..."]
        heading = f"{shlex.join(done.args)}: exit status {done.returncode}"
        print(heading, *lines, sep="\n", file=sys.stderr)

    def best(self, quantity: Callable[[Run], float]) -> float | None:
        return min(map(quantity, self.runs), default=None)

    @property
    def problem(self) -> str | None:
        return self.failure or (None if all(run.right for run in self.runs) else "wrong gradient")


@dataclass(frozen=True)
class Row:
    """One kernel under gradalog and, if there is one, the peer."""

    kernel: str
    programs: list[Program]

    @property
    def gradient_seconds(self) -> list[float | None]:
        return [program.best(lambda run: run.gradient_seconds) for program in self.programs]

    @property
    def ratio(self) -> float | None:
        """Peer over gradalog. A wrong gradient of our own earns no ratio."""
        match self.gradient_seconds:
            case [float(ours), float(peer)] if not self.programs[0].problem:
                return peer / ours
        return None

    @property
    def warm_ratio(self) -> float | None:
        if self.ratio is None or not all(program.warm_runs for program in self.programs):
            return None
        ours, peer = (min(run.gradient_seconds for run in p.warm_runs) for p in self.programs)
        return peer / ours

    @property
    def function_seconds(self) -> float | None:
        runs = (run for program in self.programs for run in program.runs + program.warm_runs)
        return min((run.function_seconds for run in runs), default=None)

    @property
    def cost(self) -> float | None:
        """Our derivative's time over the function's."""
        ours, function = self.gradient_seconds[0], self.function_seconds
        return ours / function if ours and function else None

    @property
    def problems(self) -> str:
        return "; ".join(f"{p.compiler}: {p.problem}" for p in self.programs if p.problem)


def execute(
    command: list[str], variables: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    environment = os.environ | (variables or {})
    try:
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=environment
        )
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", str(error))


def measure(
    source: Path, compilers: dict[str, list[str]], rounds: int, argument: str, warm: bool = False
) -> Row:
    kernel = source.stem
    with tempfile.TemporaryDirectory() as directory:
        programs = [Program(name, Path(directory, f"{kernel}-{name}")) for name in compilers]
        for program in programs:
            # The peer has no Fortran, and gets the twin in the kernel's C file.
            fortran = source.with_suffix(".f90")
            extra = ["-DFORTRAN", str(fortran)] * (fortran.exists() and program.compiler != "peer")
            program.build(compilers[program.compiler] + extra, source)
        # Taking turns spreads any drift in the machine's speed over both programs.
        for _ in range(rounds):
            for program in programs:
                program.run(argument)
                if warm:
                    program.run(argument, warm=True)
    return Row(kernel, programs)


def figure(value: float | None, digits: int, scale: float = 1) -> str:
    return "-" if value is None else f"{value * scale:.{digits}f}"


def cells(row: Row) -> dict[str, str]:
    """The row's text under each column heading."""
    text = {"Kernel": row.kernel, "Function (ms)": figure(row.function_seconds, 2, 1e3)}
    for program, seconds in zip(row.programs, row.gradient_seconds, strict=True):
        text[f"Derivative, {program.compiler} (ms)"] = figure(seconds, 2, 1e3)
    text["gradalog / function"] = figure(row.cost, 1)
    if len(row.programs) > 1:
        text["Peer / gradalog"] = figure(row.ratio, 2)
    if len(row.programs) > 1 and row.programs[0].warm_runs:
        text["The same, memory kept"] = figure(row.warm_ratio, 2)
    for program in row.programs:
        peak = max((run.peak_kib for run in program.runs), default=None)
        text[f"Memory, {program.compiler} (MiB)"] = figure(peak, 1, 1 / 1024)
    for program in row.programs:
        text[f"Compile, {program.compiler} (s)"] = figure(program.compile_seconds, 1)
    text["Check"] = row.problems or "ok"
    return text


def table(rows: Sequence[Row]) -> str:
    headings = list(cells(rows[0]))
    alignments = ["---", *["--:"] * (len(headings) - 2), "---"]
    lines = [headings, alignments, *(list(cells(row).values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or "unknown processor"


def means(rows: Sequence[Row], which: str) -> list[str]:
    """A sentence, if any row has a figure."""
    quantities = {
        "peer / gradalog": [row.ratio for row in rows],
        "the same, memory kept": [row.warm_ratio for row in rows],
        "gradalog / function": [row.cost for row in rows if row.ratio or len(row.programs) == 1],
    }
    figures = "; ".join(
        f"{name} {statistics.geometric_mean(known):.2f}"
        for name, values in quantities.items()
        if (known := [value for value in values if value is not None])
    )
    counted = sum(value is not None for value in quantities["gradalog / function"])
    return [f"Geometric means over {counted} of {len(rows)} {which}: {figures}."] if figures else []


def report(rows: Sequence[Row], rounds: int) -> str:
    groups = {
        "kernels": [row for row in rows if row.kernel not in UNSEEN],
        "unseen kernels": [row for row in rows if row.kernel in UNSEEN],
    }
    paragraphs = []
    for which, group in groups.items():
        if group:
            paragraphs += [table(group), *means(group, which)]
    if all(groups.values()):
        paragraphs += means(rows, "kernels in all")
    paragraphs.append(
        f"Hardware: {processor()}, {os.cpu_count()} logical cores (one used), "
        f"{platform.system()} {platform.machine()}. Flags: `{' '.join(FLAGS)}`.\n"
        f"Times are the thread's CPU time in the best of {rounds} x {CALLS_PER_RUN} calls, "
        "the function's over all builds. Memory is the peak resident size of the process."
    )
    return "\n\n".join(paragraphs)


def kernel_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in KERNELS:
            raise argparse.ArgumentTypeError(f"no kernel {name!r}; there are {', '.join(STANDARD)}")
    return names


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, listed = parser.add_argument, f"of {', '.join(STANDARD)}"
    add("--peer", metavar="PATH", help="a C compiler that resolves __enzyme_autodiff")
    add("--cc", type=shlex.split, default=GRADALOG, metavar="COMMAND", help="replaces gradalog cc")
    add("--only", type=kernel_names, default=list(STANDARD), metavar="A,B", help=listed)
    add("--unseen", action="store_true", help="also run the kernels that nothing was tuned on")
    add("--runs", type=positive, default=5, metavar="N", help="runs of each program (default: 5)")
    add("--check", action="store_true", help="only check the gradients")
    add("--forward", action="store_true", help="time one directional derivative")
    add("--keep-memory", action="store_true", help="also run with glibc keeping freed memory")
    add(
        "--plot",
        type=Path,
        metavar="FILE",
        help="also draw the times and memory (needs matplotlib)",
    )
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    compilers = {"gradalog": options.cc} | ({"peer": [options.peer]} if options.peer else {})
    compilers = {
        name: command + ["-DFORWARD"] * options.forward for name, command in compilers.items()
    }
    rounds, argument = (1, "--check") if options.check else (options.runs, str(CALLS_PER_RUN))
    rows = []
    for kernel in dict.fromkeys([*options.only, *(UNSEEN if options.unseen else [])]):
        rows.append(
            row := measure(KERNELS[kernel], compilers, rounds, argument, options.keep_memory)
        )
        progress = sys.stdout if options.check else sys.stderr
        print(f"{kernel}: {row.problems or 'ok'}", file=progress, flush=True)
    if not options.check:
        print(report(rows, rounds))
    if options.plot:
        draw([cells(row) for row in rows], options.plot)
    return 1 if any(row.programs[0].problem for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
