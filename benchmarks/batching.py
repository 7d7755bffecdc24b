"""Time batches against loops of plain calls; print a Markdown table."""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

FUNCTIONS, GRADIENTS = (
    {path.stem: path for path in sorted((Path(__file__).parent / folder).glob("*.c"))}
    for folder in ("batches", "samples")
)
KERNELS = FUNCTIONS | GRADIENTS
GRADALOG = [sys.executable, "-m", "gradalog.cli", "cc"]
FLAGS = ["-O3", "-march=x86-64-v3", "-fno-math-errno"]


def execute(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)}: exit status {done.returncode}\n{done.stderr}")
    return done.stdout


def build(kernel: str, width: int | None, folder: str) -> str:
    """Without a width, the program has no batch, so nothing about its plain calls is changed."""
    program = str(Path(folder, f"{kernel}-{width}"))
    lanes = ",".join(f"x[{lane}]" for lane in range(width or 0))
    batch = [f"-DWIDTH={width}", f"-DLANES(x)={lanes}"] if width else []
    execute([*GRADALOG, *FLAGS, *batch, str(KERNELS[kernel]), "-o", program, "-lm"])
    return program


def measure(kernel: str, widths: Sequence[int], runs: int) -> list[float]:
    """The seconds for each input: of plain calls, then at each width. The programs take turns."""
    with tempfile.TemporaryDirectory() as folder:
        programs = [build(kernel, width, folder) for width in (None, *widths)]
        printed = [[execute([program]).split() for program in programs] for _ in range(runs)]
    sums = [float(total) for run in printed for _, total in run]
    if not all(math.isclose(total, sums[0], rel_tol=1e-9) for total in sums):
        sys.exit(f"{kernel}: the programs' results differ: {sorted(set(sums))}")
    return [min(float(seconds) for seconds, _ in column) for column in zip(*printed, strict=True)]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kernels", nargs="*", help=f"of {', '.join(KERNELS)} (default: the first four)"
    )
    parser.add_argument(
        "--per-sample", action="store_true", help="the others: per-sample gradients"
    )
    parser.add_argument("--widths", type=int, nargs="+", default=[4, 8, 16], metavar="W")
    parser.add_argument("--runs", type=int, default=5, help="of each program; the best counts")
    options = parser.parse_args(arguments)
    if options.runs < 1 or not set(options.kernels) <= set(KERNELS):
        parser.error(f"give at least one run, and kernels among {', '.join(KERNELS)}")
    if not set(options.widths) <= {1, 2, 4, 8, 16, 32, 64}:
        parser.error("a width must divide the number of inputs: give a power of two up to 64")
    print("| Kernel | Plain call, ns |", *(f"Width {width} |" for width in options.widths))
    print("|---|--:|" + "--:|" * len(options.widths))
    gains = []
    for kernel in options.kernels or (GRADIENTS if options.per_sample else FUNCTIONS):
        plain, *batched = measure(kernel, options.widths, options.runs)
        gains.append([plain / seconds for seconds in batched])
        print(f"| {kernel} | {1e9 * plain:.1f} |", *(f"{gain:.2f} |" for gain in gains[-1]))
    means = map(statistics.geometric_mean, zip(*gains, strict=True))
    print("| geometric mean | |", *(f"{mean:.2f} |" for mean in means))


if __name__ == "__main__":
    main()
