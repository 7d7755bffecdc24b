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


@njit
def from_the_argument(u, steps):
    speed = np.zeros_like(u)
    for _ in range(steps):
        speed = speed - 0.1 * np.sin(u[::-1])
        u = u + 0.1 * speed
    return u @ speed


@njit
def with_three_levels(k, steps):
    before, now = np.sin(k), np.cos(k)
    for _ in range(steps):
        before, now = now, 2 * now - before - 0.1 * np.sin(k * now + 0.1 * before[::-1])
    return np.sum(now * before)


@njit
def with_a_best_state(k, steps):
    u = best = k.copy()
    for step in range(steps):
        u = u + 0.01 * (k - u[::-1] ** 3)
        if step % 7 == 3:
            best = u
    return np.sum(u * best)


@njit
def with_a_history(k, steps):
    states = [k.copy()]
    for _ in range(steps):
        states.append(states[-1] + 0.01 * (k - states[-1] ** 3))
    return np.sum(states[-1] * states[3])


@pytest.mark.parametrize(
    "function",
    [
        with_a_helper,
        with_slices,
        with_two_buffers,
        with_new_arrays,
        from_the_argument,
        with_three_levels,
        with_a_best_state,
        with_a_history,
    ],
)
def test_the_budget_is_kept_or_else_warned_of(function):
    k, direction = np.linspace(0.5, 1, 80), np.cos(np.arange(80))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", g.GradalogWarning)
        value, slopes = g.value_and_grad(function, tape_budget="16K")(k, 50)
    after, before = (function.py_func(k + step * direction, 50) for step in (1e-6, -1e-6))
    assert_allclose(value, function.py_func(k, 50), equal_nan=False)
    assert_allclose(slopes @ direction, (after - before) / 2e-6, rtol=1e-5, equal_nan=False)
    assert any("taped whole" in str(x.message) for x in said) == (function is with_a_history)


def test_a_state_that_grows():
    @njit
    def lengthened(u, steps):
        for _ in range(steps):
            longer = np.ones(len(u) + 1)
            for i in range(len(u)):
                longer[i] = u[i] ** 2
            u = longer
        return u.sum()

    assert g.grad(lengthened)([2], 2) == [32]
    with pytest.raises(ValueError, match="an array grows in the time loop of `lengthened`"):
        g.grad(lengthened, tape_budget="1M")([2], 2)
