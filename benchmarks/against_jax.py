"""Time gradients of Numba functions against jax.jit(jax.grad(...)); print a Markdown table."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import loops_jax
import numpy as np
from loops_numba import problems

import gradalog

SUITS_JAX = ("network",)


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure(
    name: str, function: Callable[..., float], arguments: Sequence[Any], runs: int
) -> list[float]:
    """The best times of the function, of our gradient and of JAX's, which take turns."""
    static = [i for i, each in enumerate(arguments) if isinstance(each, int)]
    ours = gradalog.grad(function)
    theirs = jax.jit(jax.grad(getattr(loops_jax, name)), static_argnums=static)
    on_device = [x if i in static else jax.device_put(x) for i, x in enumerate(arguments)]
    calls: list[Callable[[], object]] = [
        lambda: function(*arguments),
        lambda: ours(*arguments),
        lambda: jax.block_until_ready(theirs(*on_device)),
    ]
    _, found, expected = (jax.tree.leaves(call()) for call in calls)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, 1e-7, 1e-9, equal_nan=False, err_msg=name)
    rounds = [[min(seconds(call) for _ in range(3)) for call in calls] for _ in range(runs)]
    return [min(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    known = problems()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help=f"of {', '.join(known)} (default: all)")
    parser.add_argument("--runs", type=int, default=10, help="rounds of 3 calls; the best counts")
    options = parser.parse_args()
    if options.runs < 1 or not set(options.kernels) <= set(known):
        parser.error(f"give at least one run, and kernels among {', '.join(known)}")
    print("| Kernel | Function (ms) | gradalog (ms) | JAX (ms) | JAX / gradalog |")
    print("|---|--:|--:|--:|--:|")
    gains = []
    for name in options.kernels or known:
        times = measure(name, *known[name], options.runs)
        gains += [times[2] / times[1]] * (name not in SUITS_JAX)
        cells = [f"{1e3 * each:.2f}" for each in times]
        print(f"| {name} | {' | '.join(cells)} | {times[2] / times[1]:.2f} |", flush=True)
    if gains:
        print(f"\nGeometric mean over the loops: {statistics.geometric_mean(gains):.2f}")


if __name__ == "__main__":
    main()
