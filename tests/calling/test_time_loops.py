"""Numba's time loops, in the usual styles, under a tape budget."""

import warnings

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

import gradalog as g


@njit
def _rates(u, k, out):
    for i in range(len(u)):
        out[i] = k[i] * (u[i - 1] - u[i]) - u[i] ** 3


@njit
def with_a_helper(k, steps):
    u, rates = k.copy(), np.empty(len(k))
    for _ in range(steps):
        _rates(u, k, rates)
        u += 0.01 * rates
    return np.sum(u * u)


@njit
def with_slices(k, steps):
    u = k.copy()
    for _ in range(steps):
        u[1:-1] += 0.01 * (k[1:-1] * (u[2:] - u[:-2]) - u[1:-1] ** 3)
        u[1:] = u[:-1]
    return np.sum(u * u)


@njit
def with_two_buffers(k, steps):
    u, v = k.copy(), k.copy()
    for _ in range(steps):
        for i in range(1, len(k)):
            v[i] = u[i] + 0.01 * k[i] * np.sin(u[i - 1])
        u, v = v, u
    return np.sum(u * u)


@njit
def with_new_arrays(k, steps):
    u = k.copy()
    for _ in range(steps):
        u = u + 0.01 * (k - u**3)
    return np.sum(u * u)


@pytest.mark.parametrize(
    "function", [with_a_helper, with_slices, with_two_buffers, with_new_arrays]
)
def test_the_budget_is_kept_or_else_warned_of(function):
    k, direction = np.linspace(0.5, 1, 80), np.cos(np.arange(80))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", g.GradalogWarning)
        found = g.grad(function, tape_budget="4K")(k, 50) @ direction
    after, before = (function.py_func(k + step * direction, 50) for step in (1e-6, -1e-6))
    assert_allclose(found, (after - before) / 2e-6, rtol=1e-6)
    assert any("taped whole" in str(each.message) for each in said) == (function is with_new_arrays)
