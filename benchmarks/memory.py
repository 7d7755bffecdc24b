"""Measure how the tape grows, and what a budget for it costs; print Markdown tables."""

import argparse
import sys

from run import CALLS_PER_RUN, GRADALOG, measure

SIDE, STEPS, STATES = 24, 100_000, 100


def _compare(title: str, kernel: str, builds: dict[str, list[str]], runs: int, calls: int) -> None:
    row = measure(
        kernel, {name: GRADALOG + flags for name, flags in builds.items()}, runs, str(calls)
    )
    if row.problems:
        sys.exit(f"{kernel}: {row.problems}")
    print(f"| {title} | Function (ms) | Gradient / function | Memory (MiB) |")
    print("| --- | --: | --: | --: |")
    for program in row.programs:
        function = min(run.function_seconds for run in program.runs)
        cost = min(run.gradient_seconds for run in program.runs) / function
        peak = max(run.peak_kib for run in program.runs) / 1024
        print(f"| {program.compiler} | {1e3 * function:.1f} | {cost:.1f} | {peak:.1f} |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2, help="the best of this many is reported")
    runs = parser.parse_args().runs
    points = {f"{count:,} points": [f"-DPOINTS={count}"] for count in (1000, 16000)}
    _compare("Gaussian mixture", "gmm", points, runs, CALLS_PER_RUN)
    size, state = [f"-DSIDE={SIDE}", f"-DSTEPS={STEPS}"], 2 * SIDE * SIDE * 8
    builds = {
        "every value taped": [*size, "--disable", "checkpoints"],
        "no budget": size,
        f"a budget of {STATES} states": [*size, "--tape-budget", str(STATES * state)],
    }
    _compare(f"Stencil, {STEPS:,} steps", "stencil", builds, runs, 2)


if __name__ == "__main__":
    main()
