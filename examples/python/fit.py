"""Fits the ODE of predators.c to synthetic counts, in two ways, and plots the fit to fit.png."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import least_squares, minimize

import gradalog

lib = gradalog.load(
    Path(__file__).with_name("predators.c"),
    shapes={"times": "n", "path": ("n", 2), "counts": ("n", 2)},
)


def simulate(p: NDArray[np.float64], times: NDArray[np.float64]) -> NDArray[np.float64]:
    path = np.empty((len(times), 2))
    lib.simulate(p, times, len(times), path)
    return path


truth, guess = np.array([1.1, 0.4, 0.1, 0.4, 6, 2]), np.array([1, 0.45, 0.12, 0.45, 5, 2.2])
n = 40
times = np.linspace(0.5, 20, n)
counts = simulate(truth, times) + np.random.default_rng(0).normal(0, 0.2, (n, 2))

# One number to minimise: reverse mode gives its gradient with its value.
both = gradalog.value_and_grad(lib.misfit, wrt="p")
bounds = [(each / 2, each * 2) for each in guess]
by_gradient = minimize(both, guess, args=(times, n, counts), jac=True, bounds=bounds)

# Many residuals: `simulate` returns nothing, so its result is the array that it writes.
jacobian = gradalog.jacobian(lib.simulate, wrt="p")
by_jacobian = least_squares(
    lambda p: (simulate(p, times) - counts).ravel(),
    guess,
    lambda p: jacobian(p, times, n, np.empty((n, 2))).reshape(2 * n, 6),
)

for name, p in ("truth", truth), ("minimize", by_gradient.x), ("least_squares", by_jacobian.x):
    print(f"{name:14}", *(f"{each:.2f}" for each in p))

figure = Figure(figsize=(7, 3), layout="constrained")
axes = figure.subplots()
dense = np.linspace(0, 20, 400)
for name, seen, fitted in zip(
    ("hares", "lynxes"), counts.T, simulate(by_jacobian.x, dense).T, strict=True
):
    (line,) = axes.plot(dense, fitted, label=f"{name}, fitted")
    axes.plot(times, seen, ".", color=line.get_color(), label=f"{name}, counted")
axes.set(xlabel="time", ylabel="population")
figure.legend(loc="outside right upper", frameon=False)
figure.savefig("fit.png")
