"""Time the compiler on generated programs of growing size; print a Markdown table."""

import argparse
import multiprocessing
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from gradalog.base.timings import STOPWATCH
from gradalog.cli.main import tune_interpreter
from gradalog.driver.native.back_end import compiled
from gradalog.driver.pipeline import Analysis
from gradalog.driver.program import Program
from gradalog.extract.frontends.inputs import link_inputs, open_program
from gradalog.extract.requests.request import named_request
from gradalog.extract.rule_set import Rules

FLAGS = ["-O3", "-march=native", "-fno-math-errno"]
MAIN = """
double __enzyme_autodiff(void *, ...);
int main(int count, char **words) {
    static double x[4096], dx[4096];
    __enzyme_autodiff((void *)model, 8 * count, x, dx);
    return dx[0] > 0;
}
"""


def _stage(rng: random.Random) -> str:
    """A few dozen instructions: a loop in place, a branch, heap scratch, or straight-line code."""
    a, b, c = (rng.randrange(64) for _ in range(3))
    k = round(rng.uniform(0.1, 0.9), 3)
    return rng.choice(
        [
            f"for (int i = 0; i < n; i++) v[i] = sin(v[i + {a}] * {k}) + x[i] * v[i + {b}];",
            f"for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) s += v[i] * x[j + {a}];",
            f"if (v[{a}] > s) v[{b}] = exp(-s * s) * x[{c}]; else s = s * {k} + cos(v[{c}]);",
            f"v[{a}] = v[{b}] * x[{c}] + s * {k}; s = tanh(s + v[{c}] * x[{a}]);",
            "{ double *t = malloc(n * sizeof *t);"
            f" for (int i = 0; i < n; i++) t[i] = v[i] * x[i + {b}];"
            " for (int i = 0; i < n; i++) s += t[i] * t[n - 1 - i]; free(t); }",
        ]
    )


def source(stages: int, per_function: int | None) -> str:
    rng, helpers = random.Random(1), []
    body = [_stage(rng) for _ in range(stages)]
    if per_function:
        groups = [body[start : start + per_function] for start in range(0, stages, per_function)]
        signature = "(int n, const double *x, double *v, double s)"
        kind = "__attribute__((noinline)) static double"
        helpers = [
            f"{kind} f{i}{signature} {{ {' '.join(group)} return s; }}"
            for i, group in enumerate(groups)
        ]
        body = [f"s = f{i}(n, x, v, s);" for i in range(len(groups))]
    return "\n".join(
        [
            "#include <math.h>\n#include <stdlib.h>",
            *helpers,
            "double model(int n, const double *x) {",
            "double s = x[0], *v = calloc(n + 64, sizeof *v);",
            *body,
            "s += v[n - 1]; free(v); return s; }",
        ]
    )


def _analysis(path: Path, rules: Rules) -> Analysis:
    program = Program(open_program(link_inputs([path], FLAGS)), rules)
    return program.analyse(named_request(program.module, "model", "reverse", None, path.name), "")


def _sized(path: Path, wanted: int, per_function: int | None, rules: Rules) -> Analysis:
    """Writes a program that has close to `wanted` instructions once it is prepared."""
    stages = wanted // 20
    for _ in range(3):
        path.write_text(source(stages, per_function))
        analysis = _analysis(path, rules)
        have = len(analysis.facts["located"])
        if abs(have - wanted) < 0.03 * wanted:
            break
        stages = round(stages * wanted / have)
    return analysis


def _peak_kib() -> int:
    """Of this process or a child. Its own `ru_maxrss` would start from its parent's."""
    own = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def _measure(path: Path, with_back_end: bool) -> dict[str, float]:
    """To be run in a process of its own. Our stages end when the derivative has been written."""
    tune_interpreter()
    program = Program(open_program(link_inputs([path], FLAGS)), Rules())
    STOPWATCH.restart()
    request = named_request(program.module, "model", "reverse", None, path.name)
    (entry,) = program.differentiate(request, "")
    program.link()
    found = {"megabytes": _peak_kib() / 1024}
    if with_back_end:
        program.module.set_linkage(entry.name, "")
        compiled(program.finish(), ".o", 3, "native")
    total = STOPWATCH.total()
    return found | {"ours": total.seconds - total.in_llvm, "llvm": total.in_llvm}


def _in_new_process(path: Path, with_back_end: bool) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, path, with_back_end).result()


def _build_seconds(path: Path, options: Sequence[str]) -> float:
    command = [sys.executable, "-m", "gradalog.cli", "cc", *FLAGS, *options, str(path), "-lm"]
    start = time.perf_counter()
    subprocess.run([*command, "-o", str(path.with_suffix(""))], check=True)
    return time.perf_counter() - start


def _print_scaling(path: Path, runs: int, back_end: bool) -> None:
    print("| Shape | Instructions | Our stages (s) | Memory (MiB) | LLVM (s) |")
    print("| --- | --: | --: | --: | --: |")
    for shape, per_function in (("one function", None), ("many functions", 4)):
        rows = []
        for wanted in (2000, 20000):
            size = len(_sized(path, wanted, per_function, Rules()).facts["located"])
            found = [_in_new_process(path, back_end and run == 0) for run in range(runs)]
            ours, megabytes = (min(each[key] for each in found) for key in ("ours", "megabytes"))
            rows.append((size, ours, megabytes, found[0]["llvm"]))
            print("| {} | {} | {:.1f} | {:.0f} | {:.1f} |".format(shape, *rows[-1]), flush=True)
        print("| ratio |", *(f"{large / small:.1f} |" for small, large in zip(*rows, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many is reported")
    parser.add_argument("--small", action="store_true", help="only time one small build")
    parser.add_argument("--back-end", action="store_true", help="also optimise and generate code")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.c")
        if not options.small:
            _print_scaling(path, options.runs, options.back_end)
        size = len(_sized(path, 500, None, Rules()).facts["located"])
        path.write_text(path.read_text() + MAIN)
        fresh, cached = (
            min(_build_seconds(path, flags) for _ in range(options.runs + 1))
            for flags in (["--no-cache"], [])
        )
        print(
            f"\nFrom source to program, {size} instructions: {fresh:.2f} s; cached, {cached:.2f} s."
        )


if __name__ == "__main__":
    main()
