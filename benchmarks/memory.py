"""Measure how the tape grows, and what a budget for it costs; print Markdown tables."""

import argparse
import sys
from itertools import takewhile
from pathlib import Path

from run import CALLS_PER_RUN, GRADALOG, HERE, KERNELS, Run, measure

SIDE, STEPS, STATES = 24, 100_000, 100


def _lines(run: Run, heading: str) -> int:
    """How many the kernel printed in the first call that it announced by this heading."""
    after = run.printed[run.printed.index(heading) + 1 :]
    return len(list(takewhile(lambda line: line not in ("function", "gradient"), after)))


def _compare(title: str, source: Path, builds: dict[str, list[str]], runs: int, calls: int) -> None:
    row = measure(
        source, {name: GRADALOG + flags for name, flags in builds.items()}, runs, str(calls)
    )
    if row.problems:
        sys.exit(f"{row.kernel}: {row.problems}")
    prints = bool(row.programs[0].runs[0].printed)
    headings = ["Function (ms)", "Gradient / function", "Memory (MiB)"]
    headings += ["Lines, function", "Lines, gradient"] * prints
    print(f"| {title} | {' | '.join(headings)} |")
    print("| --- |" + " --: |" * len(headings))
    for program in row.programs:
        function = min(run.function_seconds for run in program.runs)
        cost = min(run.gradient_seconds for run in program.runs) / function
        peak = max(run.peak_kib for run in program.runs) / 1024
        cells = [program.compiler, f"{1e3 * function:.1f}", f"{cost:.1f}", f"{peak:.1f}"]
        cells += [str(_lines(program.runs[0], each)) for each in ("function", "gradient") * prints]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def _mixture(runs: int) -> None:
    points = {f"{count:,} points": [f"-DPOINTS={count}"] for count in (1000, 16000)}
    _compare("Gaussian mixture", KERNELS["gmm"], points, runs, CALLS_PER_RUN)


def _stencil(runs: int) -> None:
    size, state = [f"-DSIDE={SIDE}", f"-DSTEPS={STEPS}"], 2 * SIDE * SIDE * 8
    builds = {
        "every value taped": [*size, "--disable", "checkpoints"],
        "no budget": size,
        f"a budget of {STATES} states": [*size, "--tape-budget", str(STATES * state)],
    }
    _compare(f"Stencil, {STEPS:,} steps", KERNELS["stencil"], builds, runs, 2)


def _hydrodynamics(runs: int) -> None:
    builds = {
        "every value taped": ["--disable", "checkpoints"],
        "no budget": [],
        "a budget of 50M": ["--tape-budget", "50M"],
        "a budget of 10M": ["--tape-budget", "10M"],
        "10M, the caller's mesh": ["--tape-budget", "10M", "-DGIVEN"],
    }
    _compare("Hydrodynamics", HERE / "hydrodynamics.cpp", builds, runs, 3)


TABLES = {"mixture": _mixture, "stencil": _stencil, "hydrodynamics": _hydrodynamics}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2, help="the best of this many is reported")
    parser.add_argument("--only", choices=TABLES, help="print one table")
    options = parser.parse_args()
    for name in [options.only] if options.only else TABLES:
        TABLES[name](options.runs)


if __name__ == "__main__":
    main()
