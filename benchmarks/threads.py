"""Time the gradients of OpenMP kernels on one thread and on two; print a Markdown table."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from run import FLAGS, GRADALOG, execute

KERNELS = {path.stem: path for path in sorted((Path(__file__).parent / "parallel").glob("*.c"))}
HEADINGS = (
    "Kernel", "Function's speed-up", "Gradient's speed-up", "Their ratio", "One thread over serial",
    "Peer over ours, two threads",
)  # fmt: skip


class Seconds(NamedTuple):
    function: float
    gradient: float


def build(compiler: list[str], source: Path, program: Path, *flags: str) -> Path | None:
    command = [*compiler, *FLAGS, "-DBY_THE_CLOCK", *flags, str(source), "-o", str(program), "-lm"]
    return program if execute(command).returncode == 0 else None


def timed(program: Path | None, threads: int) -> Seconds | None:
    """None if it was not built, or is wrong."""
    settings = {"OMP_NUM_THREADS": str(threads), "OMP_PROC_BIND": "true"}
    if not program or (done := execute([str(program), "10"], settings)).returncode:
        return None
    row = json.loads(done.stdout.splitlines()[-1])
    return Seconds(row["function_seconds"], row["gradient_seconds"])


def best(runs: list[Seconds | None]) -> Seconds | None:
    right = [each for each in runs if each]
    return Seconds(*map(min, zip(*right, strict=True))) if len(right) == len(runs) else None


def cells(source: Path, folder: Path, peer: str | None, runs: int) -> list[str]:
    team = build(GRADALOG, source, folder / "team", "-fopenmp")
    cases = [
        (build(GRADALOG, source, folder / "serial"), 1),
        (team, 1),
        (team, 2),
        (build([peer], source, folder / "peer", "-fopenmp") if peer else None, 2),
    ]
    rounds = [[timed(*case) for case in cases] for _ in range(runs)]
    serial, one, two, other = (best(list(each)) for each in zip(*rounds, strict=True))
    if not (serial and one and two):
        sys.exit(f"{source.stem}: gradalog fails")
    gains = one.function / two.function, one.gradient / two.gradient
    ratios = *gains, gains[1] / gains[0], one.gradient / serial.gradient
    lead = f"{other.gradient / two.gradient:.2f}" if other else "peer fails" if peer else "-"
    return [*(f"{each:.2f}" for each in ratios), lead]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help=f"of {', '.join(KERNELS)} (default: all)")
    parser.add_argument("--peer", help="a C compiler that resolves Enzyme's calls")
    parser.add_argument("--runs", type=int, default=5, help="the best of this many is reported")
    options = parser.parse_args()
    if options.runs < 1 or not set(options.kernels) <= set(KERNELS):
        parser.error(f"give at least one run, and kernels among {', '.join(KERNELS)}")
    print(f"| {' | '.join(HEADINGS)} |\n| --- |" + " --: |" * (len(HEADINGS) - 1))
    for kernel in options.kernels or KERNELS:
        with tempfile.TemporaryDirectory() as folder:
            row = cells(KERNELS[kernel], Path(folder), options.peer, options.runs)
        print(f"| {kernel} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
