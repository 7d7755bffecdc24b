"""Each transformation against closed forms, for a function in C and the same one in Numba."""

from types import SimpleNamespace

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

import gradalog as g

X, A, V = np.array([0.5, -1.0, 2.0, 1.5, 0.25]), 1.5, np.array([1.0, 2.0, -1.0, 0.5, 3.0])
P, T = np.array([2.0, 0.7]), np.linspace(0, 3, 9)
ROWS = np.random.default_rng(0).uniform(-2, 2, (19, 5))


@njit
def energy(x, a, n):
    return a * np.sum(x[:n] ** 3) + x[0] * x[n - 1]


@njit
def waves(p, t, y, m):
    y[:m] = p[0] * np.sin(p[1] * t[:m])


@njit
def moments(x, out, work, n):
    work[:] = x * x
    out[0], out[1] = work.sum(), work @ x


@njit
def halvings(x, limit):
    while x > limit:
        x = x / 2 + 0.01 * np.sin(x)
    return x * x


@pytest.fixture(params=["c", "numba"])
def model(request, lib):
    jitted = SimpleNamespace(energy=energy, waves=waves, moments=moments, halvings=halvings)
    return lib if request.param == "c" else jitted


def value(x, a=A):
    return a * np.sum(x**3) + x[0] * x[-1]


def slope(x, a=A):
    return 3 * a * x**2 + np.eye(5)[0] * x[-1] + np.eye(5)[-1] * x[0]


def curvature(x, a=A):
    matrix = np.diag(6 * a * x)
    matrix[0, -1] = matrix[-1, 0] = 1
    return matrix


def wave_jacobian(p=P):
    return np.stack([np.sin(p[1] * T), p[0] * T * np.cos(p[1] * T)], axis=1)


def test_grad(model):
    assert_allclose(g.grad(model.energy)(X, A, 5), slope(X))
    assert_allclose(g.grad(model.energy, wrt="x")(n=5, a=A, x=X), slope(X))
    in_a, in_x = g.grad(model.energy, wrt=("a", 0))(X, A, 5)
    assert_allclose(in_a, np.sum(X**3))
    assert_allclose(in_x, slope(X))
    assert g.grad(model.energy, argnums=-3) is g.grad(model.energy, wrt="x")


def test_value_and_grad(model):
    result, gradient = g.value_and_grad(model.energy)(X, A, 5)
    assert_allclose(result, value(X))
    assert_allclose(gradient, slope(X))


def test_jvp(model):
    expected = value(X), slope(X) @ V + 2 * np.sum(X**3)
    assert_allclose(g.jvp(model.energy, (X, A, 5), (V, 2, None)), expected)
    assert_allclose(g.jvp(model.energy, (X, A, 5), (V, 2.0, 0)), expected)
    y, tangent = g.jvp(model.waves, (P, T, np.zeros(9), 9), [1, -1], wrt="p")
    assert_allclose(y, P[0] * np.sin(P[1] * T))
    assert_allclose(tangent, wave_jacobian() @ [1, -1])


def test_vjp_can_be_pulled_back_again_after_its_arguments_change(model):
    p, seed = P.copy(), np.arange(9.0)
    y, pullback = g.vjp(model.waves, p, T, np.ones(9), 9)
    assert_allclose(y, P[0] * np.sin(P[1] * T))
    p[:] = y[:2] = 0
    for _ in range(2):
        in_p, in_t, in_y, in_m = pullback(seed)
        assert_allclose(in_p, np.arange(9.0) @ wave_jacobian())
        assert_allclose(in_t, np.arange(9.0) * P[0] * P[1] * np.cos(P[1] * T))
        assert_array_equal(in_y, 0)
        assert in_m is None


def test_jacobian_in_the_mode_that_the_sizes_suggest(model):
    assert_allclose(g.jacobian(model.waves)(P, T, np.zeros(9), 9), wave_jacobian())
    jacobian = g.jacobian(model.moments, outputs="out")
    for x in (X, X[:2], ROWS[:, 0]):
        found = jacobian(x, np.zeros(2), np.zeros(len(x)), len(x))
        assert_allclose(found, [2 * x, 3 * x**2])


@pytest.mark.parametrize("transform", [g.jacfwd, g.jacrev])
def test_jacobian_of_several_arguments(model, transform):
    in_t, in_p = transform(model.waves, wrt=("t", "p"))(P, T, np.zeros(9), 9)
    assert_allclose(in_p, wave_jacobian())
    assert_allclose(in_t, np.diag(P[0] * P[1] * np.cos(P[1] * T)))


def test_hvp(model):
    assert_allclose(g.hvp(model.energy, (X, A, 5), (V, None, None)), curvature(X) @ V)
    assert_allclose(g.hvp(model.energy, (X, A, 5), V, wrt="x"), curvature(X) @ V)


def test_hessian(model):
    (xx, xa), (ax, aa) = g.hessian(model.energy, wrt=("x", "a"))(X, A, 5)
    assert_allclose(xx, curvature(X))
    assert_allclose(xa, 3 * X**2)
    assert_allclose(ax, 3 * X**2)
    assert aa == 0


def test_vmap_with_rows_that_loop_differently(model):
    starts = np.geomspace(0.1, 1e4, 21)
    expected = [model.halvings(x, 1.0) for x in starts]
    assert_allclose(g.vmap(model.halvings)(starts, 1.0), expected, rtol=1e-14)
    assert g.vmap(model.halvings)(starts[:0], 1.0).shape == (0,)


def test_vmap_of_grad(model):
    scales = np.linspace(1, 2, len(ROWS))
    found = g.vmap(g.grad(model.energy))(ROWS, scales, 5)
    assert_allclose(found, list(map(slope, ROWS, scales)))


def test_vmap_over_other_axes(model):
    ps = ROWS[:, :2]
    mapped = g.vmap(model.waves, in_axes={"p": 1}, out_axes=-1)
    assert_allclose(mapped(ps.T, T, np.zeros(9), 9), ps[:, 0] * np.sin(ps[:, 1] * T[:, None]))


def test_check_grads(model):
    g.check_grads(model.energy, (X, A, 5), order=2)
    with pytest.raises(AssertionError, match="finite differences"):
        g.check_grads(model.energy, (X, A, 5), eps=0.5)


def test_further_compositions(lib):
    cube = g.load("double cube(double x) { return x * x * x * x; }").cube
    assert g.grad(g.grad(g.grad(cube)))(2) == 48
    assert_allclose(g.vmap(g.vmap(g.grad(cube)))(ROWS), 4 * ROWS**3)
    assert_allclose(g.jacobian(g.vmap(cube))(X), np.diag(4 * X**3))
    hessians = g.vmap(g.hessian(lib.energy), in_axes=(0, None, None))(ROWS, A, 5)
    assert_allclose(hessians, list(map(curvature, ROWS)))


def test_two_arguments_may_not_share_a_name(lib):
    with pytest.raises(ValueError, match=r"two arguments are called `x\.a\.b`"):
        g.grad(lib.energy)({"a.b": 1.0, "a": {"b": 2.0}}, 1, 1)


def test_check_grads_finds_a_wrong_rule():
    source = "double bend(double x) { return x * x; }\ndouble f(double x) { return bend(x); }"
    wrong = g.load(source, rules='partial("bend", 0, "3 * x0").')
    for mode in ("fwd", "rev"):
        with pytest.raises(AssertionError, match="finite differences"):
            g.check_grads(wrong.f, (1.0,), modes=mode)


POINTER_RULES = """
__attribute__((noinline)) double first(const double *x) { return x[0]; }
typedef struct { double value, tangent; } Pair;
Pair first_forward(const double *x, const double *dx) { return (Pair){x[0], 5 * dx[0]}; }
void *__enzyme_register_derivative_first[2] = {first, first_forward};
void by_argument(const double x[2], double y[2]) { y[0] = first(x); y[1] = x[1]; }

static double slope = 5;
__attribute__((noinline)) double same(double x) { return x; }
typedef struct { double *tape, value; } Taped;
Taped same_augment(double x) { return (Taped){&slope, x}; }
double same_reverse(double x, double seed, double *tape) { return *tape * seed; }
void *__enzyme_register_gradient_same[3] = {same, same_augment, same_reverse};
void by_tape(const double x[2], double y[2]) { y[0] = same(x[0]); y[1] = x[1]; }
"""


@pytest.mark.parametrize(("name", "mode"), [("by_argument", "forward"), ("by_tape", "reverse")])
def test_a_jacobian_through_a_rule_that_has_no_vector_mode(name, mode):
    jacobian = g.jacobian(g.load(POINTER_RULES)[name], mode=mode)
    assert_array_equal(jacobian([2, 3], [0, 0]), [[5, 0], [0, 1]])
