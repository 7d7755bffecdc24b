"""Root finders among jitted functions."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

import gradalog as g

ROWS = """root_finder("bisect", "cubic"). root_finder("gradients", "misfit").
    root_finder("sweep", "squares"). root_array("sweep", 0, "n")."""


@njit
def cubic(x, p, power):
    return x**power - p


@njit
def bisect(low, high, p, steps=60, power=3):
    for _ in range(steps):
        middle = (low + high) / 2
        low, high = (middle, high) if cubic(middle, p, power) < 0 else (low, middle)
    return low


@njit
def misfit(x, shift, b):
    return shift * x + x.sum() - b


@njit
def gradients(b, shift):
    x, r, d = np.zeros_like(b), b.copy(), b.copy()
    while np.sum(r * r) > 1e-28:
        square, image = np.sum(r * r), shift * d + d.sum()
        step = square / np.sum(d * image)
        x, r = x + step * d, r - step * image
        d = r + np.sum(r * r) / square * d
    return x


@njit
def squares(x, b, r):
    for i in range(len(x)):
        r[i] = x[i] ** 2 - b[i]


@njit
def sweep(x, b):
    for i in range(len(x)):
        for _ in range(30):
            x[i] = (x[i] + b[i] / x[i]) / 2


def test_a_returned_number():
    two_signatures = njit(lambda p, high: (bisect(0.0, high, p) + bisect(0.0, 9.0, p, 70)) / 2)
    slope = g.grad(two_signatures, rules=ROWS)
    assert_allclose(slope(8.0, 5.0), 1 / 12)
    with pytest.raises(RuntimeError, match=r"`\S*bisect` gave no root of `cubic`"):
        slope(8.0, 1.0)
    assert_allclose(slope(27.0, 5.0), 1 / 27)


def test_arrays_that_are_returned_or_filled():
    @njit
    def total(b):
        roots = np.ones_like(b)
        sweep(roots, b)
        return gradients(roots, 2.0).sum()

    b = np.linspace(1, 2, 80)
    assert_allclose(g.grad(total, rules=[ROWS, misfit, squares])(b), 0.5 / np.sqrt(b) / 82)
