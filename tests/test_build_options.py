"""--timings, progress, the cache of builds, and the options that tune a derivative."""

import json
import os
import pty
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from running import printed_numbers, run, write

from gradalog.base import timings
from gradalog.emit import runtime
from gradalog.extract.tuning import parse_size

PROGRAM = """#include <stdio.h>
#include "factor.h"
double __enzyme_autodiff(void *, ...);
double cube(double x) { return FACTOR * x * x * x; }
int main(void) { printf("%g\\n", __enzyme_autodiff(cube, 2.0)); }
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def build(gradalog, cache, monkeypatch):
    monkeypatch.setenv("GRADALOG_CACHE", str(cache))
    write("cube.c", PROGRAM)
    write("factor.h", "#define FACTOR 1\n")

    def build(*options):
        """Gives the stages that ran."""
        outcome = gradalog("cc", "cube.c", "--timings", *options, "-o", "cube").succeeded()
        return dict(re.findall(r"(?m)^([a-zIR ]+?) +(\d+\.\d+) +\d+\.\d+$", outcome.err))

    return build


def test_timings_name_the_stages_and_add_up(build):
    stages = {name: float(seconds) for name, seconds in build("--no-cache").items()}
    total = stages.pop("total")
    assert {"front end", "preparation", "facts", "rules", "emission", "linker"} <= set(stages)
    assert sum(stages.values()) == pytest.approx(total, abs=0.01 * len(stages))


def test_a_build_is_reused_until_what_it_depends_on_changes(build):
    assert "rules" in build()
    assert "rules" not in build()
    assert printed_numbers("./cube") == [12]
    write("own.dl", 'partial("cube", 0, "7").')
    for options in (["-O2"], ["--disable", "guards"], ["--no-cache"], ["--rules", "own.dl"]):
        assert "rules" in build(*options)
    assert printed_numbers("./cube") == [7]
    write("factor.h", "#define FACTOR 2\n")
    assert "rules" in build()
    assert printed_numbers("./cube") == [24]


@pytest.mark.parametrize("damage", [lambda data: data[:40], lambda data: data[:-9] + bytes(9)])
def test_a_damaged_entry_is_built_again(build, cache, damage):
    build()
    for entry in (cache / "builds").iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert "rules" in build()
    assert printed_numbers("./cube") == [12]
    assert "rules" not in build()


def test_builds_at_once_share_the_cache(build):
    command = [sys.executable, "-m", "gradalog.cli", "cc", "cube.c", "-o"]
    processes = [subprocess.Popen([*command, f"cube{n}"]) for n in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert [printed_numbers(f"./cube{n}") for n in range(3)] == [[12]] * 3


LOOP = """#include <math.h>
#include <stdlib.h>
double f(int n, double x) { for (int i = 0; i < n; i++) x = sin(x) + 0 * rand(); return x; }
"""


def test_a_cached_build_repeats_its_warnings(gradalog):
    write("f.c", LOOP)
    for _ in range(2):
        outcome = gradalog("emit", "f.c", "--function", "f", "--tape-budget", "1M", "-o", "f.o")
        assert re.search(r"f\.c:3.*cannot be redone \(side effect\)", outcome.succeeded().err)


def test_a_snapshot_keeps_its_tuning(gradalog):
    write("f.c", LOOP.replace(" + 0 * rand()", ""))
    gradalog("facts", "f.c", "--function", "f", "--tape-budget=2K", "-o", "s").succeeded()
    gradalog("derive", "s").succeeded()
    assert Path("s/derived/checkpointed.csv").read_text()
    gradalog("derive", "s", "--disable", "checkpoints").succeeded()
    assert not Path("s/derived/checkpointed.csv").read_text()
    tuning = json.loads(Path("s/manifest.json").read_text())["request"]["tuning"]
    assert (tuning["tape_budget"], tuning["disabled"]) == (2048, ["checkpoints"])


@pytest.mark.parametrize(
    ("text", "size"), [("4096", 4096), ("64K", 65536), ("1.5GiB", 3 << 29), ("2 mb", 2 << 20)]
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tape-budget", "lots"], "`lots` is no tape budget"),
        (["--tape-budget=0"], "`0` is no tape budget"),
        (["--tape-budget", "-5M"], "`-5M` is no tape budget"),
        (["--disable", "guards,checkpoint"], "did you mean `checkpoints`"),
    ],
)
def test_bad_options(gradalog, build, options, message):
    gradalog("cc", "cube.c", *options, "-o", "cube").refused(message)
    assert not Path("cube").exists()


def test_progress_is_shown_on_a_terminal_and_wiped(monkeypatch):
    monkeypatch.setattr(timings, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    (screen, terminal), saved, stopwatch = pty.openpty(), os.dup(2), timings.Stopwatch()
    os.dup2(terminal, 2)
    try:
        with stopwatch.watching(report=False), stopwatch.stage("rules"):
            shown = os.read(screen, 100)
            time.sleep(0.01)
    finally:
        os.dup2(saved, 2)
    assert b"gradalog: rules, " in shown
    assert os.read(screen, 1000).endswith(b"\x1b[K")


SCHEDULE = r"""
#include <stdio.h>
#include <stdlib.h>
#define RUNTIME(name) __asm__("gradalog." name)
void *create_tape(void) RUNTIME("tape.create");
void *create(void *, long, long) RUNTIME("checkpoints.create");
void keep(void *, void *, long, _Bool) RUNTIME("checkpoints.keep");
void visit(void *, long) RUNTIME("checkpoints.visit");
long seek(void *, long) RUNTIME("checkpoints.seek");

int main(int count, char **words) {
  long steps = atol(words[1]), budget = atol(words[2]) * sizeof(long);
  long state = 0, runs = 0, most = 0;
  long *all = create(create_tape(), budget, steps);
  keep(all, &state, sizeof state, 1);
  for (; state < steps; state++) visit(all, state);
  for (long wanted = steps - 1; wanted >= 0; wanted--) {
    if (seek(all, wanted) != state) return 1;
    for (; state < wanted; runs++) visit(all, ++state);
    if (all[8] > most) most = all[8];
    state = -1;
  }
  printf("%ld %ld\n", runs, most / (long)sizeof state);
}
"""


def test_the_binomial_schedule_keeps_its_bounds(gradalog):
    folder = Path(runtime.__file__).parent
    sources = [write("main.c", SCHEDULE), folder / "checkpoints.c", folder / "tape.c"]
    gradalog("cc", "-S", "-emit-llvm", *sources, "-o", "all.ll").succeeded()
    gradalog("cc", "all.ll", "-o", "schedule").succeeded()
    # With c checkpoints, C(c + r, r) steps need r runs each, of which one is the first run.
    for steps, slots, again in [(100_000, 100, 2), (35, 4, 2), (50, 50, 0), (1, 2, 0), (66, 2, 9)]:
        runs, most = map(int, run("./schedule", steps, slots).succeeded().out.split())
        assert runs <= again * steps and 1 <= most <= slots


def test_an_empty_value_leaves_the_next_flag_alone(gradalog):
    write("f.c", "int k = K;")
    gradalog("cc", "-c", "-I", "", "-DK=4", "f.c").succeeded()
