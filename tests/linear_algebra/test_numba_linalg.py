"""Numba's products and `np.linalg`, against central differences of Numba's or NumPy's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradalog as g

njit = pytest.importorskip("numba").njit
RANDOM = np.random.default_rng(0)


def assert_gradient(both, plain, a, *rest):
    value, slopes = both(a, *rest)
    way = RANDOM.normal(size=a.shape)
    up, down = plain(a + 1e-6 * way, *rest), plain(a - 1e-6 * way, *rest)
    assert_allclose(value, plain(a, *rest), rtol=1e-10)
    assert_allclose(np.vdot(slopes, way), (up - down) / 2e-6, rtol=1e-6)


@njit
def factors(a, which):
    if which == 0:
        q, r = np.linalg.qr(a)
        return (q * q[0]).sum() + (r * r[:, -1:]).sum()
    if which == 1:
        u, s, vt = np.linalg.svd(a)
        return u[0, 0] * vt[0, 1] * s[0] + u[1, 1] * u[0, 1] + np.linalg.norm(a, 2)
    w, v = np.linalg.eigh(a @ a.T)
    return (w * w).sum() + v[0, -1] * v[-1, -1]


def test_factors():
    both = g.value_and_grad(factors)
    for shape in [(3, 3), (5, 3), (2, 4), (40, 35)]:
        for which in range(3):
            assert_gradient(both, factors.py_func, RANDOM.normal(size=shape), which)
    # LAPACK does not reflect these columns.
    assert_gradient(both, factors.py_func, np.triu(RANDOM.normal(size=(4, 3))), 0)
    with pytest.raises(RuntimeError, match="repeated eigenvalue"):
        both(np.eye(3), 2)
    with pytest.raises(np.linalg.LinAlgError, match="NaN"):
        both(np.full((3, 3), np.nan), 0)


def test_repeated_eigenvalues_whose_vectors_are_not_used():
    spectrum = njit(lambda a: np.exp(np.linalg.eigh(a @ a.T)[0]).sum())
    assert_gradient(g.value_and_grad(spectrum), spectrum.py_func, np.eye(3))


@njit
def fit(a, cut):
    x, residuals, rank, s = np.linalg.lstsq(a, np.sin(a[:, :2]), cut)
    return np.sin(x).sum() + residuals.sum() + rank * (s * s).sum()


def test_least_squares_at_any_rank():
    both = g.value_and_grad(fit)
    for shape in [(3, 3), (6, 3), (3, 5)]:
        a = RANDOM.normal(size=shape)
        s = np.linalg.svd(a)[1]
        for cut in (1e-10, (s[1] + s[2]) / 2 / s[0]):
            assert_gradient(both, fit.py_func, a, cut)
        assert_gradient(both, fit.py_func, np.eye(*shape), 1e-10)


@njit
def complex_products(a):
    z = a + 1j * a.T**2
    return np.vdot(z[0], (z @ z.T) @ z[1]).imag + np.linalg.norm(z[:, 0])


def test_complex_products():
    a = RANDOM.normal(size=(3, 3))
    assert_gradient(g.value_and_grad(complex_products), complex_products.py_func, a)


@njit
def solutions(a):
    return np.linalg.solve(a.T, a[:, :2] ** 2)[0, 1] + np.linalg.pinv(a[:, :2])[1, 0]


def test_solve_and_pseudoinverse():
    both = g.value_and_grad(solutions)
    for a in (RANDOM.normal(size=(11, 11)), np.eye(3)):
        assert_gradient(both, solutions.py_func, a)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        both(np.ones((2, 2)))
