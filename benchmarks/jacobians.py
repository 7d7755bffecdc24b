"""Time whole Jacobians in vector mode under gradalog and a peer; print a Markdown table."""

import argparse
import statistics
import sys
import tempfile
from itertools import product
from pathlib import Path

from run import FLAGS, GRADALOG, execute

KERNELS = sorted((Path(__file__).parent / "jacobians").glob("*.c"))
SETTINGS = list(product(("forward", "reverse"), (4, 8)))


def best_seconds(
    commands: list[list[str]], source: Path, flags: list[str], runs: int
) -> list[float | None]:
    """For each compiler. None stands for a build that fails, or a wrong Jacobian."""
    with tempfile.TemporaryDirectory() as folder:
        programs = [f"{folder}/{index}" for index in range(len(commands))]
        for command, program in zip(commands, programs, strict=True):
            execute([*command, *FLAGS, *flags, str(source), "-o", program, "-lm"])
        rounds = [[execute([program]) for program in programs] for _ in range(runs)]
    return [
        None if any(done.returncode for done in each) else min(float(d.stdout) for d in each)
        for each in zip(*rounds, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="a C compiler that resolves Enzyme's calls")
    parser.add_argument("--runs", type=int, default=3, help="the best of this many is reported")
    options = parser.parse_args()
    print("| Kernel |", *(f"{mode}, width {width} |" for mode, width in SETTINGS))
    print("| --- |" + " --: |" * len(SETTINGS))
    gains: dict[tuple[str, int], list[float]] = {setting: [] for setting in SETTINGS}
    for source in KERNELS:
        cells = []
        for mode, width in SETTINGS:
            flags = [f"-DWIDTH={width}", *["-DREVERSE"] * (mode == "reverse")]
            ours, peer = best_seconds([GRADALOG, [options.peer]], source, flags, options.runs)
            if ours is None:
                sys.exit(f"{source.stem}: gradalog fails in {mode} mode at width {width}")
            gains[mode, width] += [peer / ours] if peer else []
            cells.append(f"{peer / ours:.2f}" if peer else "peer fails")
        print(f"| {source.stem} | {' | '.join(cells)} |", flush=True)
    means = (f"{statistics.geometric_mean(each):.2f}" if each else "-" for each in gains.values())
    print(f"| geometric mean | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
