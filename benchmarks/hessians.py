"""Time second derivatives in each nesting under gradalog and a peer; print a Markdown table."""

import argparse
import statistics
import sys
from pathlib import Path

from jacobians import best_seconds
from run import GRADALOG

KERNELS = {path.stem: path for path in sorted((Path(__file__).parent / "hessians").glob("*.c"))}
NESTINGS = {
    "forward over reverse": ["-DINNER_REVERSE"],
    "reverse over forward": ["-DOUTER_REVERSE"],
    "reverse over reverse": ["-DOUTER_REVERSE", "-DINNER_REVERSE"],
    "forward over forward": [],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help=f"of {', '.join(KERNELS)} (default: all)")
    parser.add_argument("--peer", required=True, help="a C compiler that resolves Enzyme's calls")
    parser.add_argument("--runs", type=int, default=5, help="the best of this many is reported")
    options = parser.parse_args()
    if options.runs < 1 or not set(options.kernels) <= set(KERNELS):
        parser.error(f"give at least one run, and kernels among {', '.join(KERNELS)}")
    print("| Kernel |", *(f"{nesting} |" for nesting in NESTINGS))
    print("| --- |" + " --: |" * len(NESTINGS))
    gains: dict[str, list[float]] = {nesting: [] for nesting in NESTINGS}
    for kernel in options.kernels or KERNELS:
        cells = []
        for nesting, flags in NESTINGS.items():
            compilers = [GRADALOG, [options.peer]]
            ours, peer = best_seconds(compilers, KERNELS[kernel], flags, options.runs)
            if ours is None:
                sys.exit(f"{kernel}: gradalog fails in {nesting}")
            gains[nesting] += [peer / ours] if peer else []
            cells.append(f"{peer / ours:.2f}" if peer else "peer fails")
        print(f"| {kernel} | {' | '.join(cells)} |", flush=True)
    means = (f"{statistics.geometric_mean(each):.2f}" if each else "-" for each in gains.values())
    print(f"| geometric mean | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
