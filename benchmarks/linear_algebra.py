"""Time gradients through BLAS and LAPACK at n = 512, from C and from Numba beside JAX's; print
Markdown tables."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from against_jax import seconds
from numba import njit
from run import GRADALOG, HERE, Program

import gradalog

N = 512
C_KERNELS = {
    "product": ("product.c",),
    "LU solve": ("solve.c",),
    "LU solve and determinant": ("solve.c", "-DDETERMINANT"),
    "Cholesky likelihood": ("likelihood.c",),
}
LIBRARIES = ["-Wl,--no-as-needed", "-llapacke", "-llapack", "-lblas"]
Function = Callable[[Any, Any], Any]


def product(a: Any, b: Any) -> Any:
    c = (a @ b).ravel()
    return c @ c


def numba_solve(a: Any, b: Any) -> Any:
    x = np.linalg.solve(a, b)
    return x @ x


def jax_solve(a: Any, b: Any) -> Any:
    x = jnp.linalg.solve(a, b)
    return x @ x


def numba_likelihood(covariance: Any, y: Any) -> Any:
    """Numba has no triangular solve, so its users write the loop."""
    factor, z = np.linalg.cholesky(covariance), y.copy()
    for i in range(len(z)):
        z[i] = (z[i] - factor[i, :i] @ z[:i]) / factor[i, i]
    return z @ z / 2 + np.log(np.diag(factor)).sum()


def jax_likelihood(covariance: Any, y: Any) -> Any:
    """It reads one triangle, as NumPy does."""
    factor = jax.lax.linalg.cholesky(covariance, symmetrize_input=False)
    z = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
    return z @ z / 2 + jnp.log(jnp.diag(factor)).sum()


def numba_kernels() -> dict[str, tuple[Function, Function, tuple[Any, Any]]]:
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, N, N))
    return {
        "product": (product, product, (a, b)),
        "LU solve": (numba_solve, jax_solve, (a + 40 * np.eye(N)[::-1], b[0])),
        "Cholesky likelihood": (numba_likelihood, jax_likelihood, (a @ a.T / N + np.eye(N), b[0])),
    }


def from_c(runs: int) -> None:
    print("| From C | Function (ms) | Gradient (ms) | Gradient / function |\n|---|--:|--:|--:|")
    for name, (source, *flags) in C_KERNELS.items():
        with tempfile.TemporaryDirectory() as folder:
            program = Program("gradalog", Path(folder, "kernel"))
            program.build([*GRADALOG, *flags, *LIBRARIES], HERE / "linear_algebra" / source)
            for _ in range(runs):
                program.run("3")
        if program.problem:
            sys.exit(f"{name}: {program.problem}")
        function = min(run.function_seconds for run in program.runs)
        gradient = min(run.gradient_seconds for run in program.runs)
        cells = 1e3 * function, 1e3 * gradient, gradient / function
        print(f"| {name} | {' | '.join(f'{each:.2f}' for each in cells)} |", flush=True)


def folded(gradient: Any, name: str) -> Any:
    """JAX spreads the slope of an element of a symmetric matrix over both triangles."""
    if "Cholesky" not in name or gradient.ndim < 2:
        return gradient
    return np.tril(gradient) + np.triu(gradient, 1).T


def measure(name: str, ours: Function, theirs: Function, point: Any, runs: int) -> list[float]:
    """The best times of the function, of our gradient and of JAX's, which take turns."""
    function, on_device = njit(ours), jax.device_put(point)
    gradient, peer = gradalog.grad(function, wrt=(0, 1)), jax.jit(jax.grad(theirs, (0, 1)))
    calls: list[Callable[[], Any]] = [
        lambda: function(*point),
        lambda: gradient(*point),
        lambda: jax.block_until_ready(peer(*on_device)),
    ]
    _, found, expected = (call() for call in calls)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, folded(other, name), 1e-7, 1e-9, equal_nan=False)
    rounds = [[min(seconds(call) for _ in range(3)) for call in calls] for _ in range(runs)]
    return [min(column) for column in zip(*rounds, strict=True)]


def from_numba(runs: int) -> None:
    print("| From Numba | Function (ms) | gradalog (ms) | JAX (ms) | JAX / gradalog |")
    print("|---|--:|--:|--:|--:|")
    for name, kernel in numba_kernels().items():
        times = measure(name, *kernel, runs)
        cells = *(1e3 * each for each in times), times[2] / times[1]
        print(f"| {name} | {' | '.join(f'{each:.2f}' for each in cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("c", "numba"), help="print one of the two tables")
    parser.add_argument("--runs", type=int, default=10, help="rounds of 3 calls; the best counts")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("give at least one run")
    jax.config.update("jax_enable_x64", True)
    for language, table in (("c", from_c), ("numba", from_numba)):
        if options.only in (None, language):
            table(options.runs)
            print()


if __name__ == "__main__":
    main()
