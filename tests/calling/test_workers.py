"""`vmap` and `jacobian` on several threads, and loaded code that uses OpenMP."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from running import run

import gradalog as g
from gradalog.extract.frontends.toolchain import toolchain

SOURCE = """
#include <assert.h>
#include <math.h>
#include <stdlib.h>
double gain = 2;
int calls;
unsigned long pthread_self(void) __attribute__((const));
long whose(double x) { return pthread_self(); }
double counted(double x) { return x + calls++; }
double pick(const double *x, int at) { assert(at != 100); return gain * sin(x[at]) * x[0]; }
int chain(const double *x, double *y, int n) {
    double *sums = malloc(n * sizeof *sums), sum = 0;
    for (int i = 0; i < n; i++) sums[i] = sum += x[i];
    for (int i = 0; i < n; i++) y[i] = sums[i] * sums[i];
    free(sums);
    return n;
}"""
REGION = """
#include <omp.h>
double squares(const double *x, int *threads, int n) {
    double sum = 0;
    #pragma omp parallel for reduction(+: sum) num_threads(3)
    for (int i = 0; i < n; i++) sum += x[i] * x[i], threads[i] = omp_get_thread_num();
    return sum;
}"""


@pytest.fixture(scope="module")
def lib():
    return g.load(SOURCE)


def test_rows_are_shared_and_the_first_failure_is_raised(lib):
    slopes = g.vmap(g.grad(lib.pick), workers=3)
    for rows in 0, 1, 2, 43:
        x, at = np.random.default_rng(rows).random((rows, 2)), np.ones(rows, np.int32)
        expected = 2 * np.stack([np.sin(x[:, 1]), np.cos(x[:, 1]) * x[:, 0]], 1)
        assert_allclose(slopes(x, at), expected)
    at[20], at[35] = 7, 100
    with pytest.raises(ValueError, match="reads outside `x`, which has 2"):
        slopes(x, at)
    at[3] = 100
    with pytest.raises(RuntimeError, match="at != 100"):
        slopes(x, at)
    assert_allclose(slopes(x, np.ones(rows, np.int32)), expected)


def test_each_worker_is_a_thread(lib):
    threads = g.vmap(lib.whose, workers=-1)(np.zeros(8 * len(os.sched_getaffinity(0))))
    assert len(set(threads)) > min(1, len(os.sched_getaffinity(0)) - 1)


def test_jacobian_with_a_further_result(lib):
    jacobian = g.jacfwd(lib.chain, has_aux=True, outputs=("y", "return"), workers=3)
    for n in 1, 5, 30:
        x = np.arange(n, dtype=float)
        slopes, count = jacobian(x, np.empty(n), n)
        assert_array_equal(slopes, np.tri(n) * 2 * x.cumsum()[:, None])
        assert count == n


def test_a_function_with_state_gets_one_worker(lib):
    with pytest.warns(g.GradalogWarning, match="global variable `calls`, so it gets one worker"):
        assert_array_equal(g.vmap(lib.counted, workers=4)(np.zeros(40)), np.arange(40))


@pytest.mark.parametrize("workers", [0, -2, 10**6, 2.0, True, None])
def test_bad_count(lib, workers):
    with pytest.raises((TypeError, ValueError), match="-1 for all cores"):
        g.vmap(lib.pick, workers=workers)


def test_gradient_of_a_loaded_region():
    flags = ["-fopenmp", "-x", "c", os.devnull, "-shared", "-o", os.devnull]
    if run(*toolchain().arguments(flags)).status:
        pytest.skip("LLVM's OpenMP runtime (libomp-22-dev) is not installed")
    squares = g.load(REGION, flags="-fopenmp").squares
    gradient = g.grad(squares, has_aux=True, outputs=("return", "threads"))
    slopes, threads = gradient(np.arange(6.0), np.zeros(6, np.int32), 6)
    assert_array_equal(slopes, 2 * np.arange(6.0))
    assert_array_equal(threads, [0, 0, 1, 1, 2, 2])
