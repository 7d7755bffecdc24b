"""Count a gradient's messages, bytes and tape on 2, 4 and 16 ranks of Open MPI; print Markdown."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".c")
BUILDS = {
    "no budget": [],
    "a budget of 200K": ["--tape-budget", "200K"],
}
LAUNCH = ["mpirun.openmpi", "--oversubscribe", "--allow-run-as-root", "--mca", "pml", "ob1"]
LAUNCH += ["--mca", "btl", "self,vader", "--mca", "mpi_yield_when_idle", "1"]


def _row(build: str, program: Path, ranks: int) -> str:
    """Each figure is the largest of any rank's. A wrong gradient fails the run."""
    printed = subprocess.check_output([*LAUNCH, "-n", str(ranks), program], timeout=60)
    messages, size, more_messages, more_size, heap = map(int, printed.split())
    ratios = f"{more_messages / messages:.2f} | {more_size / size:.2f}"
    return f"| {build} | {ranks} | {messages} | {size:,} | {ratios} | {heap / 1024:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4, 16])
    parser.add_argument("--only", choices=BUILDS, help="make one build")
    options = parser.parse_args()
    print(
        "| Build | Ranks | Function's messages | Its bytes | Gradient / function, messages ", end=""
    )
    print("| The same, bytes | Gradient's heap (KiB) |\n| --- |" + " --: |" * 6)
    with tempfile.TemporaryDirectory() as folder:
        program, environment = Path(folder, "ranks"), os.environ | {"OMPI_CC": "gradalog-cc"}
        for build in [options.only] if options.only else BUILDS:
            command = [
                "mpicc.openmpi",
                "-O2",
                *BUILDS[build],
                str(SOURCE),
                "-o",
                str(program),
                "-lm",
            ]
            subprocess.check_call(command, env=environment)
            for ranks in options.ranks:
                print(_row(build, program, ranks), flush=True)


if __name__ == "__main__":
    main()
