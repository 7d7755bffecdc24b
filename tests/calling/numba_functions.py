"""Numba functions of many styles, each with the point at which its derivatives are checked."""

import math
from collections import namedtuple

import numba
import numpy as np
from numba import njit, prange
from numba.extending import register_jitable

random = np.random.default_rng(7)
X, Y = random.uniform(0.5, 1.5, (2, 6))
A, B = random.uniform(-1, 1, (6, 6)), random.uniform(-1, 1, (6, 4))
CUBE = random.uniform(0.5, 1.5, (2, 3, 4))
WEIGHTS = np.linspace(1, 2, 6)
Spring = namedtuple("Spring", "stiffness rest count")

CASES = {}


def case(*point, **options):
    def register(function):
        CASES[function.__name__] = function, point, options
        return function

    return register


@case(X)
@njit
def rosenbrock(x):
    total = 0.0
    for i in range(len(x) - 1):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


@case(X, Y)
@njit
def array_expressions(x, y):
    return np.sum(np.sin(x) * y**2 + np.exp(-x / y)) + np.sqrt(x).prod()


@case(X)
@njit
def slices_and_steps(x):
    return ((x[1:] - x[:-1]) ** 2).sum() + (x[::-2] * x[::2]).sum() + x[-1] * x[-2]


@case(X, 0.3, 12)
@njit
def in_place_diffusion(u, rate, steps):
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            u[i] += rate * u[i] * (u[i - 1] - 2 * u[i] + u[i + 1])
    return np.sum(u * u)


@case(X, 7)
@njit
def swapped_buffers(start, steps):
    now, following = start.copy(), np.zeros_like(start)
    for _ in range(steps):
        for i in range(len(now)):
            following[i] = math.tanh(now[i - 1] * now[i])
        now, following = following, now
    return now.sum()


@case(X, 0.1)
@njit
def fresh_array_each_step(x, dt):
    for _ in range(9):
        x = x + dt * np.cos(x) * x[::-1]
    return x


@case(A, X)
@njit
def matrix_times_vector(a, x):
    return np.dot(x, a @ x) + (x @ a).max()


@case(A, B)
@njit
def matrix_products(a, b):
    return np.tanh(a @ b).T @ a.T


@case(A + 3 * np.eye(6), X)
@njit
def linear_solve(a, x):
    return np.linalg.norm(np.linalg.solve(a, x))


@case(A, X)
@njit
def gaussian_process(a, x):
    covariance = a @ a.T + np.eye(6)
    factor = np.linalg.cholesky(covariance)
    return x @ np.linalg.inv(a) @ x, factor, np.linalg.slogdet(covariance)[1], np.linalg.det(a)


@case(CUBE)
@njit
def three_axes(cube):
    return cube.sum(axis=1) * cube[:, 0, :] + cube.transpose(2, 0, 1)[1, 0, 2]


@case(B, X[:4])
@njit
def broadcasting(b, x):
    return (b * x + b[:, :1]).reshape(8, 3)


@case(X)
@njit
def statistics(x):
    return x.mean(), x.var(), np.std(x), np.min(x), np.cumsum(x)


@njit
def _force(r, depth):
    return depth * (r**-12 - r**-6), r


@case(3 * B[:, :3], 0.7)
@njit
def calls_with_tuples(positions, depth):
    energy = 0.0
    for i in range(len(positions)):
        for j in range(i):
            gap = positions[i] - positions[j]
            pair, r = _force(np.sqrt((gap * gap).sum()) + 1, depth)
            energy += pair / r
    return energy


@case(Spring(2.0, 0.5, 4), X)
@njit
def named_tuple(spring, x):
    return spring.stiffness * np.sum((x[: spring.count] - spring.rest) ** 2)


@case((X, (1.5, Y)))
@njit
def nested_tuples(parts):
    x, (scale, y) = parts
    return scale * x * y, (x[0], len(y))


@case(2.5)
@njit
def newton_iteration(target):
    root = target
    while abs(root * root - target) > 1e-14:
        root -= (root * root - target) / (2 * root)
    return root


@case(1.1, 5)
@njit
def recursion(x, n):
    if n < 2:
        return x
    return recursion(x, n - 1) * math.sin(recursion(x, n - 2))


@case(X - 1)
@njit
def masks_and_where(x):
    kept = x[x > 0]
    return np.where(x > 0, x**3, -x).sum() * np.sum(kept**2) + np.maximum(x, 0.1).sum()


@case(X, np.array([4, 0, 0, 2]))
@njit
def integer_indices(x, index):
    counts = np.zeros(len(x))
    for k, i in enumerate(index):
        counts[i] += x[k] * x[i]
    return counts[index] * x[index]


@case(X)
@njit
def growing_list(x):
    items = []
    for value in x:
        items.append(value * value)
        if value > 1:
            items.append(math.log(value))
    total = 0.0
    for position, item in enumerate(items):
        total += position * item
    return total


@case(X, Y)
@njit
def joined_arrays(x, y):
    return np.concatenate((x * y, np.outer(x, y).ravel()[:5], np.array([x[0], y[1] ** 2])))


@case(X)
@njit
def global_constants(x):
    return np.sum(WEIGHTS * x**2) + np.sum(np.linspace(0, x[0], 5) ** 2) + np.arange(3.0)[2] * x[1]


@case(X)
@njit(parallel=True, fastmath=True)
def parallel_loop(x):
    total = 0.0
    for i in prange(len(x)):
        total += math.exp(x[i]) * x[i]
    return total


@case(X.astype(np.float32), np.float32(0.5))
@njit
def single_precision(x, scale):
    return np.tanh(scale * x) * x


@case(X, 2)
@njit("float64(float64[:], float64)")
def declared_signature(x, power):
    return np.sum(x**power)


@case(X, np.zeros(6), wrt="x")
@njit
def output_argument(x, out):
    out[:] = x[::-1] * x
    out[2] *= out[3]


@njit
def _logistic(y, rate):
    return rate * y * (1 - y)


@case(_logistic, 0.2, 1.3)
@njit
def function_argument(rhs, y, rate, steps=20):
    for _ in range(steps):
        y += 0.1 * rhs(y + 0.05 * rhs(y, rate), rate)
    return y


@case(0.7, 1.2)
@njit
def special_functions(x, y):
    return (
        math.erf(x) * math.lgamma(y) + math.gamma(x) + math.atan2(x, y) + math.hypot(x, y) + y % x
    )


@case(X)
@njit
def complex_inside(x):
    z = 1 + 0j
    for k in range(0, len(x), 2):
        z = z * complex(x[k], x[k + 1]) + 1j
    return abs(z)


@case(0.4, 50)
@njit
def seeded_random_walk(volatility, steps):
    np.random.seed(3)
    price = 1.0
    for _ in range(steps):
        price *= np.exp(0.1 * volatility * np.random.normal())
    return price


@case(X)
@njit
def sorting(x):
    return np.sort(x)[1] * np.sum(x[np.argsort(x)[:3]] ** 2)


@register_jitable
def _soft(x):
    return np.log1p(np.exp(x))


@numba.vectorize(["float64(float64)"])
def _bump(x):
    return 1 / (1 + x * x)


@case(X)
@njit
def extensions(x):
    return _soft(x) * _bump(x)


@case(1.0, 3.0)
@njit
def equality_test(x, y):
    if x == 1:
        return x * y
    return x * y + (x - 1) ** 3


@case(X, 0.0)
@njit
def caught_exception(x, divisor):
    try:
        scale = 1 / divisor
    except Exception:
        scale = 2.0
    return scale * np.sum(x**2)


CASES["caught_exception"][2]["wrt"] = "x"
