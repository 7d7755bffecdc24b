"""Numba's parallel loops stay parallel in derivatives."""

import numba
import numpy as np
import pytest
from numba import njit, prange
from numpy.testing import assert_allclose, assert_array_equal

import gradalog as g

X = np.array([0.9, 1.3, 0.7, 1.1, 1.4, 0.8, 1.2])
AT = np.array([3, 0, 0, 6, 2])


@pytest.fixture
def thread_counts():
    """Each is set while the test's loop has it."""

    def counts():
        for count in range(1, min(numba.config.NUMBA_NUM_THREADS, 5) + 1):
            numba.set_num_threads(count)
            yield count

    usual = numba.get_num_threads()
    yield counts()
    numba.set_num_threads(usual)


@njit
def root(x):
    if x < 0:
        raise ArithmeticError("negative", x)
    return np.sqrt(x)


@njit(parallel=True)
def reductions(x, at):
    total, product, least, most, moments = 0.0, 1.0, np.inf, 0.0, np.zeros(2)
    threads = np.empty(len(at), np.int64)
    for i in prange(len(at)):
        own = root(x[at[i]]) * x[i]
        total += own
        product *= own
        least = min(least, own)
        most = max(most, own)
        moments += x[:2] * own
        threads[i] = numba.get_thread_id()
    return total + product + least * most + moments[0] * moments[1], threads


def expected(x):
    own = np.sqrt(x[AT]) * x[: len(AT)]
    return own.sum() + own.prod() + own.min() * own.max() + x[0] * x[1] * own.sum() ** 2


def test_reductions_and_failures(thread_counts):
    slopes = [expected(X + 1e-30j * unit).imag * 1e30 for unit in np.eye(len(X))]
    gradient = g.grad(reductions, has_aux=True)
    for count in thread_counts:
        with pytest.raises(ValueError, match=r"parallel.py:\d+: `reductions` reads outside `x`"):
            gradient(X, np.array([0, 1, 2, 3, 7]))
        with pytest.raises(ArithmeticError, match=r"'negative', -1.1"):
            gradient(-X, AT)
        found, threads = gradient(X, AT)
        assert_allclose(found, slopes)
        assert_array_equal(np.unique(threads), range(count))


@njit(parallel=True)
def cubes(a):
    return np.sum(a**3)


def test_second_derivative_of_an_array_expression(thread_counts):
    for _ in thread_counts:
        for a in X[None, :], X[:, None], np.empty((0, 3)):
            assert_allclose(g.hvp(cubes, (a,), (a + 1,)), 6 * a * (a + 1))
