"""Measure what the Python interface adds to native code; print a Markdown table."""

import argparse
import resource
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

SUBJECTS = {
    "C": """
import gradalog, numpy as np
f = gradalog.load('''double f(const double *x, double a, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += a * x[i] * x[i];
    return sum;
}''').f
""",
    "Numba": """
import gradalog, numba, numpy as np
@numba.njit
def f(x, a, n):
    return a * np.sum(x[:n] ** 2)
""",
}
FIRST_CALL = "x = np.ones(8)\ngradient = gradalog.grad(f)\ngradient(x, 2.0, 8)\n"
CALLS = {
    "`gradient(x, a, n)`": "gradient(x, 2.0, 8)",
    "the same, by names": "gradient(x=x, a=2.0, n=8)",
    "`grad(f)(x, a, n)`": "gradalog.grad(f)(x, 2.0, 8)",
    "`value_and_grad` in `x` and `a`": "both(x, 2.0, 8)",
    "`jvp(f, primals, tangents)`": "gradalog.jvp(f, (x, 2.0, 8), (x, None, None))",
}
LARGE = 1_000_000
LARGE_CALLS = {
    "`f(x, a, n)` of a million": f"f(large, 2.0, {LARGE})",
    "`gradient(x, a, n)` of a million": f"gradient(large, 2.0, {LARGE})",
    "`value_and_grad` of a million": f"both(large, 2.0, {LARGE})",
}


def best(call: Callable[[], object] | str, number: int, runs: int, scope: dict[str, Any]) -> float:
    return min(timeit.repeat(call, number=number, repeat=runs, globals=scope)) / number


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def measure(source: str, runs: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "script.py")).write_text(source + FIRST_CALL)
        scope: dict[str, Any] = {"__name__": "__main__"}
        exec(compile(script.read_text(), script, "exec"), scope)

        def process() -> None:
            subprocess.run([sys.executable, script], check=True)

        found = {"A second process, from start to exit (s)": f"{best(process, 1, runs, {}):.2f}"}
    scope["both"] = scope["gradalog"].value_and_grad(scope["f"], wrt=("x", "a"))
    for name, call in CALLS.items():
        exec(call, scope)
        found[f"{name} (µs)"] = f"{1e6 * best(call, 2000, 4 * runs, scope):.1f}"
    scope["large"] = scope["np"].ones(LARGE)
    for name, call in LARGE_CALLS.items():
        exec(call, scope)
        found[f"{name} (µs)"] = f"{1e6 * best(call, 10, 4 * runs, scope):.0f}"
    before = resident_bytes()
    best("gradient(x, 2.0, 8)", 100_000, 1, scope)
    return found | {"Growth in 100,000 calls (kB)": f"{(resident_bytes() - before) // 1000}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="the best counts")
    runs = max(parser.parse_args().runs, 1)
    columns = [measure(source, runs) for source in SUBJECTS.values()]
    print(f"| | {' | '.join(SUBJECTS)} |\n|---|{'--:|' * len(SUBJECTS)}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column[name] for column in columns)} |")


if __name__ == "__main__":
    main()
