"""Time the compiler on generated programs of growing size; print a Markdown table."""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gradalog.driver.pipeline import Analysis
from gradalog.driver.program import Program
from gradalog.extract.frontend import link_inputs, open_program
from gradalog.extract.request import named_request
from gradalog.extract.tables import Rules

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
    stages = wanted // 25
    for _ in range(3):
        path.write_text(source(stages, per_function))
        analysis = _analysis(path, rules)
        have = len(analysis.facts["located"])
        if abs(have - wanted) < 0.03 * wanted:
            break
        stages = round(stages * wanted / have)
    return analysis


def _processor_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _best(action: Callable[[], object], clock: Callable[[], float], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = clock()
        action()
        times.append(clock() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many is reported")
    runs, rules = parser.parse_args().runs, Rules()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.c")
        print("| Shape | Instructions | Rules (CPU s) | Instructions | Rules (CPU s) | Ratio |")
        print("| --- | --: | --: | --: | --: | --: |")
        for shape, per_function in (("one function", None), ("many functions", 4)):
            cells, seconds = [], []
            for wanted in (1000, 10000):
                analysis = _sized(path, wanted, per_function, rules)
                seconds.append(_best(partial(analysis.derive, rules), _processor_seconds, runs))
                cells += [str(len(analysis.facts["located"])), f"{seconds[-1]:.2f}"]
            print(f"| {shape} | {' | '.join(cells)} | {seconds[1] / seconds[0]:.1f} |", flush=True)
        size = len(_sized(path, 500, None, rules).facts["located"])
        path.write_text(path.read_text() + MAIN)
        command = [sys.executable, "-m", "gradalog.driver", "cc", *FLAGS, str(path), "-lm"]
        build = partial(subprocess.run, [*command, "-o", f"{folder}/model"], check=True)
        elapsed = _best(build, time.perf_counter, runs)
        print(f"\nFrom source to program, {size} instructions: {elapsed:.2f} s elapsed.")


if __name__ == "__main__":
    main()
