"""Finds where to heat a rod so that it ends with a given temperature, through 20,000 time steps.

Every state of the rod would take 32 MB. The gradient keeps 256 kB of them, and recomputes the rest.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.optimize import minimize

import gradalog

Array = NDArray[np.float64]


@njit
def final_temperature(heating: Array, steps: int) -> Array:
    u = np.zeros(len(heating))
    for _ in range(steps):
        conduction = 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[1:-1] += conduction + 0.002 * (heating[1:-1] - u[1:-1] ** 4)
    return u


@njit
def misfit(heating: Array, wanted: Array, steps: int) -> float:
    return np.sum((final_temperature(heating, steps) - wanted) ** 2)


x = np.linspace(0, 1, 200)
wanted = np.sin(np.pi * x) * (1 + 0.3 * np.cos(3 * np.pi * x))
both = gradalog.value_and_grad(misfit, wrt="heating", tape_budget="256K")
start, steps = np.full(200, 0.5), 20_000
found = minimize(both, start, (wanted, steps), "L-BFGS-B", jac=True, options={"maxiter": 10})
print(f"The misfit fell from {both(start, wanted, steps)[0]:.2f} to {found.fun:.2f}.")
