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

KERNELS = {path.stem: path for path in sorted((Path(__file__).parent / "kernels").glob("*.c"))}
GRADALOG = [sys.executable, "-m", "gradalog.driver", "cc"]
FLAGS = ["-O3", "-march=native", "-fno-math-errno"]
CALLS_PER_RUN = 5


@dataclass(frozen=True)
class Run:
    """What the harness prints."""

    function_seconds: float
    gradient_seconds: float
    peak_kib: int
    right: bool


@dataclass
class Program:
    """One kernel as one compiler built it, and its runs so far."""

    compiler: str
    path: Path
    compile_seconds: float | None = None
    runs: list[Run] = field(default_factory=list)
    failure: str | None = None

    def build(self, command: Sequence[str], source: Path) -> None:
        start = time.perf_counter()
        done = execute([*command, *FLAGS, str(source), "-o", str(self.path), "-lm"])
        if done.returncode == 0:
            self.compile_seconds = time.perf_counter() - start
        else:
            self.failure = "build failed"
            self.complain(done)

    def run(self, argument: str) -> None:
        if self.failure:
            return
        done = execute([str(self.path), argument])
        try:
            run = Run(**json.loads(done.stdout))
        except (TypeError, ValueError):
            run = None
        if run is None or done.returncode != (0 if run.right else 1):
            self.failure = "run failed"
            self.runs.clear()
            self.complain(done)
            return
        if not run.right and not self.problem:
            self.complain(done)
        self.runs.append(run)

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
    def problems(self) -> str:
        return "; ".join(f"{p.compiler}: {p.problem}" for p in self.programs if p.problem)


def execute(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", str(error))


def measure(kernel: str, compilers: dict[str, list[str]], rounds: int, argument: str) -> Row:
    with tempfile.TemporaryDirectory() as directory:
        programs = [Program(name, Path(directory, f"{kernel}-{name}")) for name in compilers]
        for program in programs:
            program.build(compilers[program.compiler], KERNELS[kernel])
        # Taking turns spreads any drift in the machine's speed over both programs.
        for _ in range(rounds):
            for program in programs:
                program.run(argument)
    return Row(kernel, programs)


def figure(value: float | None, digits: int, scale: float = 1) -> str:
    return "-" if value is None else f"{value * scale:.{digits}f}"


def cells(row: Row) -> dict[str, str]:
    """The row's text under each column heading."""
    times = [run.function_seconds for program in row.programs for run in program.runs]
    text = {"Kernel": row.kernel, "Function (ms)": figure(min(times, default=None), 2, 1e3)}
    for program, seconds in zip(row.programs, row.gradient_seconds, strict=True):
        text[f"Gradient, {program.compiler} (ms)"] = figure(seconds, 2, 1e3)
    if len(row.programs) > 1:
        text["Peer / gradalog"] = figure(row.ratio, 2)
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


def report(rows: Sequence[Row], rounds: int) -> str:
    paragraphs = [table(rows)]
    if ratios := [row.ratio for row in rows if row.ratio is not None]:
        paragraphs.append(
            "Geometric mean of peer / gradalog gradient time: "
            f"{statistics.geometric_mean(ratios):.2f} ({len(ratios)} of {len(rows)} kernels)."
        )
    paragraphs.append(
        f"Hardware: {processor()}, {os.cpu_count()} logical cores (one used), "
        f"{platform.system()} {platform.machine()}. Flags: `{' '.join(FLAGS)}`.\n"
        f"Times are the best of {rounds} x {CALLS_PER_RUN} calls, the function's over all builds. "
        "Memory is the peak resident size of the process."
    )
    return "\n\n".join(paragraphs)


def kernel_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in KERNELS:
            raise argparse.ArgumentTypeError(f"no kernel {name!r}; there are {', '.join(KERNELS)}")
    return names


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--peer", metavar="PATH", help="a C compiler that resolves __enzyme_autodiff")
    add("--cc", type=shlex.split, default=GRADALOG, metavar="COMMAND", help="replaces gradalog cc")
    add("--only", type=kernel_names, default=list(KERNELS), metavar="A,B", help=", ".join(KERNELS))
    add("--runs", type=positive, default=5, metavar="N", help="runs of each program (default: 5)")
    add("--check", action="store_true", help="only check the gradients")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    compilers = {"gradalog": options.cc} | ({"peer": [options.peer]} if options.peer else {})
    rounds, argument = (1, "--check") if options.check else (options.runs, str(CALLS_PER_RUN))
    rows = []
    for kernel in options.only:
        rows.append(row := measure(kernel, compilers, rounds, argument))
        progress = sys.stdout if options.check else sys.stderr
        print(f"{kernel}: {row.problems or 'ok'}", file=progress, flush=True)
    if not options.check:
        print(report(rows, rounds))
    return 1 if any(row.programs[0].problem for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
