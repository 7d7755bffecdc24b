"""The kernels of against_jax.py as a user of Numba writes them, with their arguments."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
State = tuple[float, float]
F = TypeVar("F")


def njit(function: F) -> F:
    """With its types kept."""
    return cast(F, numba.njit(function))


@njit
def _pendulum(p: Array, time: float, angle: float, speed: float) -> State:
    return speed, p[2] * np.cos(p[3] * time) - p[0] * np.sin(angle) - p[1] * speed


@njit
def pendulum(p: Array, times: Array) -> float:
    """The mean square angle of a driven pendulum, by Runge-Kutta steps."""
    angle, speed, total, h = 0.3, 0.0, 0.0, times[1] - times[0]
    for t in times:
        a1, s1 = _pendulum(p, t, angle, speed)
        a2, s2 = _pendulum(p, t + h / 2, angle + h / 2 * a1, speed + h / 2 * s1)
        a3, s3 = _pendulum(p, t + h / 2, angle + h / 2 * a2, speed + h / 2 * s2)
        a4, s4 = _pendulum(p, t + h, angle + h * a3, speed + h * s3)
        angle += h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
        speed += h / 6 * (s1 + 2 * s2 + 2 * s3 + s4)
        total += angle**2
    return total / len(times)


@njit
def garch(p: Array, returns: Array) -> float:
    """The negative log-likelihood of a GARCH(1, 1) model of volatility."""
    variance, total = 1.0, 0.0
    for value in returns:
        square = (value - p[0]) ** 2
        total += np.log(variance) + square / variance
        variance = p[1] + p[2] * square + p[3] * variance
    return total / 2


@njit
def warping(x: Array, y: Array) -> float:
    """The distance of two series under dynamic time warping."""
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0
    for i in range(len(x)):
        for j in range(len(y)):
            best = min(table[i, j], table[i, j + 1], table[i + 1, j])
            table[i + 1, j + 1] = (x[i] - y[j]) ** 2 + best
    distance: float = table[-1, -1]
    return distance


@njit
def diffusion(rates: Array, start: Array, steps: int) -> float:
    """Implicit steps of nonlinear diffusion, each a tridiagonal solve."""
    n = len(start)
    u, upper = start.copy(), np.zeros(n)
    for _ in range(steps):
        last_upper = last = 0.0
        for i in range(n):
            k = rates[i] * (1 + u[i] ** 2)
            pivot = 1 + 2 * k + k * last_upper
            upper[i] = last_upper = -k / pivot
            u[i] = last = (u[i] + k * last) / pivot
        for i in range(n - 2, -1, -1):
            u[i] -= upper[i] * u[i + 1]
    total: float = np.sum(u**2)
    return total


@njit
def network(weights: tuple[Array, Array], x: Array, y: Array) -> float:
    """The squared error of a network with one hidden layer: matrix products, which suit JAX."""
    error: float = np.sum((np.tanh(x @ weights[0]) @ weights[1] - y) ** 2)
    return error


def problems() -> dict[str, tuple[Callable[..., float], tuple[Any, ...]]]:
    """Each gradient is in the first argument."""
    normal = np.random.default_rng(0).standard_normal
    weights = normal((64, 128)) / 8, normal((128, 16)) / 11
    return {
        "pendulum": (pendulum, (np.array([1, 0.3, 0.4, 0.7]), np.arange(20_000) * 0.01)),
        "garch": (garch, (np.array([0.05, 0.1, 0.1, 0.8]), normal(100_000))),
        "warping": (warping, (normal(500).cumsum(), normal(500).cumsum())),
        "diffusion": (diffusion, (1 + normal(200) ** 2, np.sin(np.linspace(0, 3, 200)), 500)),
        "network": (network, (weights, normal((512, 64)), normal((512, 16)))),
    }
