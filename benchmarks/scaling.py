"""Time uncached builds, of generated programs at two sizes and against a peer; print Markdown."""

import argparse
import os
import random
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from run import FLAGS, GRADALOG, STANDARD

HEADERS = "#include <math.h>\n#include <stdlib.h>"
MAIN = """
double __enzyme_autodiff(void *, ...);
int main(int count, char **words) {
    static double x[4096], dx[4096];
    __enzyme_autodiff((void *)model, 8 * count, x, dx);
    return dx[0] > 0;
}
"""


def stage(rng: random.Random) -> str:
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
    body = [stage(rng) for _ in range(stages)]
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
            HEADERS,
            *helpers,
            "double model(int n, const double *x) {",
            "double s = x[0], *v = calloc(n + 64, sizeof *v);",
            *body,
            "s += v[n - 1]; free(v); return s; }",
        ]
    )


def _switch(cases: int) -> str:
    """An interpreter: a loop around a switch."""
    rng = random.Random(1)

    def case(number: int) -> str:
        a, b, k = rng.randrange(64), rng.randrange(16), round(rng.uniform(0.1, 0.9), 3)
        steps = [
            f"s = s * {k} + sin(x[{a}] * s);",
            f"s += x[{a}] * x[i] * {k};",
            f"v[{a % 16}] = s * v[{b}] + {k};",
            f"s = tanh(s + v[{b}] * {k});",
        ]
        return f"case {number}: {rng.choice(steps)} break;"

    return "\n".join(
        [
            HEADERS,
            "int operations[4096];",
            "double model(int n, const double *x) {",
            "double s = x[0], v[16] = {0};",
            "for (int i = 0; i < n; i++) switch (operations[i]) {",
            *map(case, range(cases)),
            "} return s + v[n % 16]; }",
        ]
    )


def _chain(calls: int) -> str:
    """Each function runs a loop, and then calls the one before."""
    signature = "(int n, const double *x, double *v, double s)"
    return "\n".join(
        [
            HEADERS,
            f"static double f0{signature} {{ return s * v[0]; }}",
            *(
                f"static double f{k + 1}{signature} {{"
                f" for (int i = 0; i < n; i++) v[i] = v[i] * x[i + {k % 64}] + s;"
                f" return sin(f{k}(n, x, v, s * v[{k % 8}])) * x[{k % 8}]; }}"
                for k in range(calls)
            ),
            "double model(int n, const double *x) {",
            f"double *v = calloc(n + 64, sizeof *v), s = f{calls}(n, x, v, x[0]);",
            "free(v); return s; }",
        ]
    )


SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "one function of 2,000 instructions": (partial(source, per_function=None), 100),
    "many functions, 2,000 instructions": (partial(source, per_function=4), 87),
    "a switch of 50 cases in a loop": (_switch, 50),
    "a chain of 30 calls": (_chain, 30),
}
"""Each with its small size. The instructions are those that preparation leaves."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float
    """Of the largest process."""

    def __str__(self) -> str:
        return f"{self.wall:.2f} ({self.cpu:.2f})"


def _build(command: Sequence[str], folder: Path) -> Cost | None:
    """None if it fails."""
    start, command = time.perf_counter(), [*command, "-lm", "-o", str(folder / "program")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    cpu = usage.ru_utime + usage.ru_stime
    return None if status else Cost(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024)


def _best(command: Sequence[str], folder: Path, runs: int) -> Cost | None:
    return min(filter(None, (_build(command, folder) for _ in range(runs))), default=None)


def _ours(text: str, folder: Path, *options: str) -> Cost:
    (path := folder / "model.c").write_text(text + MAIN)
    if not (cost := _build([*GRADALOG, *FLAGS, *options, str(path)], folder)):
        raise SystemExit("a generated program does not build")
    return cost


def _print_shapes(folder: Path, runs: int) -> None:
    print("| Shape | Seconds (CPU) | Ten times the size | Ratio | Memory (MiB) |")
    print("| --- | --: | --: | --: | --: |")
    for name, (text, size) in SHAPES.items():
        small, large = (min(_ours(text(n), folder) for _ in range(runs)) for n in (size, 10 * size))
        ratios = f"{large.wall / small.wall:.1f} ({large.cpu / small.cpu:.1f})"
        print(f"| {name} | {small} | {large} | {ratios} | {large.mebibytes:.0f} |", flush=True)


def _print_new_rules(folder: Path) -> None:
    """The constant makes the file one that no cache has seen."""
    rules = folder / "new.dl"
    rules.write_text(f'.decl idle(F: function)\nidle("f{time.time_ns()}").\n')
    rules.write_text(rules.read_text() + "inactive_function(F) :- idle(F).\n")
    plain, added = (_ours(_chain(1), folder, *more) for more in ([], ["--rules", str(rules)]))
    print(f"\nA small program takes {plain} s, and {added} s with a new rule file.\n")


def _print_builds(programs: dict[str, list[str]], peer: list[str], folder: Path, runs: int) -> None:
    print("| Program | gradalog, seconds (CPU) | Peer | Ratio |")
    print("| --- | --: | --: | --: |")
    ratios = []
    for name, words in programs.items():
        ours, theirs = (_best([*compiler, *words], folder, runs) for compiler in (GRADALOG, peer))
        ratio = ""
        if ours and theirs:
            ratios.append((ours.wall / theirs.wall, ours.cpu / theirs.cpu))
            ratio = "{:.2f} ({:.2f})".format(*ratios[-1])
        print(f"| {name} | {ours or 'fails'} | {theirs or 'fails'} | {ratio} |", flush=True)
    if ratios:
        means = map(statistics.geometric_mean, zip(*ratios, strict=True))
        print("| geometric mean | | | {:.2f} ({:.2f}) |\n".format(*means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--runs", type=int, default=1, help="the best of this many is reported")
    add("--peer", metavar="PATH", help="a compiler to compare with, on the kernels")
    add("--also", metavar="WORDS", action="append", default=[], help="a source, then more words")
    add("--no-shapes", action="store_true", help="leave out the generated programs")
    options = parser.parse_args()
    kernels = {name: [*FLAGS, str(path)] for name, path in STANDARD.items()}
    others = {Path(words[0]).stem: words for words in map(shlex.split, options.also)}
    with tempfile.TemporaryDirectory() as name:
        _ours(source(5, None), folder := Path(name))  # The rules and the runtime are now cached.
        if not options.no_shapes:
            _print_shapes(folder, options.runs)
        _print_new_rules(folder)
        for programs in filter(None, (kernels, others) if options.peer else ()):
            _print_builds(programs, [options.peer], folder, options.runs)


if __name__ == "__main__":
    main()
