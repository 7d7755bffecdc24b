"""The kernels of loops_numba.py as a user of JAX writes them: with scans and whole arrays."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)


def pendulum(p: Any, times: Any) -> Any:
    h = times[1] - times[0]

    def slope(t: Any, y: Any) -> Any:
        return jnp.array([y[1], p[2] * jnp.cos(p[3] * t) - p[0] * jnp.sin(y[0]) - p[1] * y[1]])

    def step(y: Any, t: Any) -> Any:
        k1 = slope(t, y)
        k2 = slope(t + h / 2, y + h / 2 * k1)
        k3 = slope(t + h / 2, y + h / 2 * k2)
        k4 = slope(t + h, y + h * k3)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return y, y[0]

    return jnp.mean(lax.scan(step, jnp.array([0.3, 0.0]), times)[1] ** 2)


def garch(p: Any, returns: Any) -> Any:
    squares = (returns - p[0]) ** 2
    _, variances = lax.scan(lambda v, square: (p[1] + p[2] * square + p[3] * v, v), 1.0, squares)
    return jnp.sum(jnp.log(variances) + squares / variances) / 2


def warping(x: Any, y: Any) -> Any:
    """It scans the table's antidiagonals, each of which is one array operation."""
    rows = jnp.arange(len(x))
    columns = jnp.arange(len(x) + len(y) - 1)[:, None] - rows
    inside = (columns >= 0) & (columns < len(y))
    costs = jnp.where(inside, (x - y[jnp.clip(columns, 0, len(y) - 1)]) ** 2, jnp.inf)

    def step(last: Any, cost: Any) -> Any:
        older, old = last
        new = cost + jnp.minimum(older[:-1], jnp.minimum(old[:-1], old[1:]))
        return (old, jnp.pad(new, (1, 0), constant_values=jnp.inf)), None

    empty = jnp.full(len(x) + 1, jnp.inf)
    return lax.scan(step, (empty.at[0].set(0), empty), costs)[0][1][-1]


def diffusion(rates: Any, start: Any, steps: int) -> Any:
    def step(u: Any, _: None) -> Any:
        k = rates * (1 + u**2)
        lower, upper = (-k).at[0].set(0), (-k).at[-1].set(0)
        return lax.linalg.tridiagonal_solve(lower, 1 + 2 * k, upper, u[:, None])[:, 0], None

    return jnp.sum(lax.scan(step, start, length=steps)[0] ** 2)


def network(weights: Any, x: Any, y: Any) -> Any:
    return jnp.sum((jnp.tanh(x @ weights[0]) @ weights[1] - y) ** 2)
