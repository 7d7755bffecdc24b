"""Derivatives through OpenMP, against finite differences. Each kernel runs on several threads."""

import os
import re
import signal
from functools import cache
from pathlib import Path

import pytest
from running import run, write

from gradalog.extract.frontends.toolchain import toolchain

HERE = Path(__file__).parent
DRIVER = HERE.parent / "programs" / "driver.c"
BUILDS = [
    ("clauses.c", "forward", "-O2"),
    ("clauses.c", "split", "-O0"),
    ("updates.c", "reverse", "-O2"),
    ("updates.c", "reverse", "-O2 --tape-budget 20K"),
    ("tasks.cpp", "reverse", "-O2"),
    ("directives.f90", "reverse", "-O2"),
    ("copyin.f90", "reverse", "-O2"),
    ("one_region.c", "vector_reverse", "-O2"),
    ("one_region.c", "reverse", "-O2 --tape-budget 30K"),
    ("one_region.c", "reverse_over_reverse", "-O2"),
]


@cache
def has_openmp():
    flags = ["-fopenmp", "-x", "c", os.devnull, "-shared", "-o", os.devnull]
    return run(*toolchain().arguments(flags)).status == 0


@pytest.fixture(autouse=True)
def patient_threads(monkeypatch):
    if not has_openmp():
        pytest.skip("LLVM's OpenMP runtime (libomp-22-dev) is not installed")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    monkeypatch.setenv("KMP_BLOCKTIME", "0")


@pytest.mark.parametrize(("name", "mode", "flags"), BUILDS)
def test_kernel(gradalog, monkeypatch, name, mode, flags):
    words = *flags.split(), "-fopenmp", HERE / name, DRIVER, f"-DMODE_{mode}", "-o", "case"
    assert not gradalog("cc", *words).succeeded().err
    for threads in "125":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        run("./case").succeeded()


def test_a_redone_team_does_as_it_first_did(gradalog, monkeypatch):
    words = "-O2", "-fopenmp", "--tape-budget", "20K", HERE / "redone.c", DRIVER, "-DMODE_reverse"
    said = gradalog("cc", *words, "-o", "case").succeeded().err
    assert re.findall(r"warning: .*? in `(\w+)`.*\((\w+)\)", said) == [("shuffled", "race")]
    for threads in "25":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        run("./case").succeeded()


def test_why_explains_each_way_to_add(gradalog):
    source = HERE / "updates.c", "-O2", "-fopenmp", "--function", "kernel"
    gradalog("facts", *source, "-o", "snapshot").succeeded()
    for line, sentence in [
        ("next[i] =", "in a range that its thread claims"),
        ("return other->mass", "goes to private pages"),
        ("now[i * 7", "is added atomically"),
        ("bodies[i].push = 0.9", "its thread also writes there"),
    ]:
        lines = (HERE / "updates.c").read_text().splitlines()
        number = next(n for n, text in enumerate(lines, 1) if line in text)
        said = (
            gradalog("why", "snapshot", f"updates.c:{number}", "--is", "adjoint_update")
            .succeeded()
            .out
        )
        assert sentence in " ".join(said.split())


def test_offloading_is_refused_by_name(gradalog):
    text = """void kernel(const double *x, double *y) {
        #pragma omp target teams distribute parallel for map(to : x[:4]) map(from : y[:4])
        for (int i = 0; i < 4; i++) y[i] = x[i] * x[i];
    }"""
    words = "-O2", "-fopenmp", write("case.c", text), DRIVER, "-DMODE_reverse"
    gradalog("cc", *words).refused(r"case\.c:\d: in `kernel`: OpenMP's offloading")


def test_requests_in_the_callers_region(gradalog):
    text = """#include <stdio.h>
    void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
    static void add(const double *x, double *y) {
        for (int i = 0; i < 500000; i++)
            #pragma omp atomic
            y[i & 1] += x[0] * x[0];
    }
    static void square(const double *x, double *y) {
        #pragma omp for nowait
        for (int i = 0; i < 4; i++) y[i] = x[0] * x[i];
    }
    int main(void) {
        double x[4] = {1, 2, 3, 4}, dx[4] = {1}, y[4] = {0}, dy[4] = {0};
        #pragma omp parallel num_threads(4)
        __enzyme_fwddiff(add, x, dx, y, dy);
        printf("%.0f %.0f", y[0], dy[0]), fflush(stdout);
        #pragma omp parallel num_threads(2)
        __enzyme_autodiff(square, x, dx, y, dy);
    }"""
    gradalog("cc", "-O2", "-fopenmp", write("case.c", text), "-o", "case").succeeded()
    outcome = run("./case")
    assert (outcome.out, outcome.status) == ("1000000 2000000", -signal.SIGABRT)
    assert "differentiate a function that holds the whole region" in outcome.err
