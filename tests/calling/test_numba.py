"""Numba's functions as the subject of derivatives, and as their caller."""

import inspect
import pickle
import warnings

import numba
import numpy as np
import pytest
from calling.numba_functions import CASES, Spring
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

import gradalog as g
from gradalog.calls import arrays_of, each_array

X = np.array([0.5, -1.0, 2.0])


@pytest.mark.parametrize("name", CASES)
def test_both_modes_agree_with_finite_differences(name):
    function, point, options = CASES[name]
    g.check_grads(function, point, **options)
    if name != "output_argument":
        copies = each_array(lambda x: x.copy() if isinstance(x, np.ndarray) else x, point)
        ours, pythons = g.vjp(function, *point, **options)[0], python_result(function, copies)
        for one, other in zip(arrays_of(ours), arrays_of(pythons), strict=True):
            assert_allclose(one, other, rtol=1e-6)


def python_result(function, point):
    with np.errstate(all="ignore"):
        return function.py_func(*point)


@njit
def cubes(x, scale=1.0):
    return scale * np.sum(x**3)


@njit
def positives(x):
    return x[x > 0] ** 2


def test_any_rank_and_layout():
    cube = np.arange(24.0).reshape(2, 3, 4)
    for x in (cube, np.asfortranarray(cube), cube[::-1, :, ::2], cube.transpose(1, 0, 2)):
        assert_array_equal(g.grad(cubes)(x), 3 * x**2)
    assert_array_equal(g.grad(cubes)([1, 2], scale=2), [6, 24])


def test_a_result_may_change_its_shape_with_the_values():
    jacobian = g.jacobian(positives)
    assert_array_equal(jacobian(X), [[1, 0, 0], [0, 0, 4]])
    assert_array_equal(jacobian(-X), [[0, 2, 0]])
    assert jacobian(0 * X).shape == (0, 3)
    assert_array_equal(g.vmap(positives)(np.tile(X, (9, 1))), np.tile([0.25, 4], (9, 1)))
    with pytest.raises(ValueError, match="another shape"):
        g.vmap(positives)(np.array([X, -X]))


def test_has_aux_and_named_tuples():
    @njit
    def loss(spring, x):
        gaps = x[: spring.count] - spring.rest
        return spring.stiffness * gaps @ gaps, (gaps, spring.count)

    (value, (gaps, count)), slopes = g.value_and_grad(loss, has_aux=True)(Spring(2.0, 1.0, 2), X)
    assert (value, list(gaps), count, slopes) == (8.5, [-0.5, -2], 2, Spring(4.25, 10, None))
    assert g.grad(loss, "x", has_aux=True)(Spring(2.0, 1.0, 2), X)[0].tolist() == [-2, -8, 0]


def test_has_aux_of_the_other_transformations():
    @njit
    def pair(x):
        return x * x * x[0], (x[1:] + 1, x.argmax())

    whole = np.diag(2 * X * X[0]) + np.outer(X**2, [1, 0, 0])
    for transform in (g.jacfwd, g.jacrev):
        slopes, (shifted, best) = transform(pair, has_aux=True)(X)
        assert (slopes.tolist(), shifted.tolist(), best) == (whole.tolist(), [0, 3], 2)
    curvature, (_, best) = g.hessian(pair, has_aux=True)(X)
    assert (curvature[1].tolist(), best) == ([[0, -2, 0], [-2, 1, 0], [0, 0, 0]], 2)
    _, pullback, (_, best) = g.vjp(pair, X, has_aux=True)
    assert_array_equal(pickle.loads(pickle.dumps(pullback))(X), [X @ whole])


def test_a_global_that_has_changed_is_refused_until_numba_has_it_too():
    factor = 2.0
    inner = njit(lambda x: factor * x * x)
    outer = njit(lambda x: inner(x) + x)
    assert outer(1.0) == 3
    factor = 5.0
    with pytest.raises(g.Refusal, match="`factor` has changed"):
        g.grad(outer)(1.0)
    for factor in (5.0, 7.0):
        inner.recompile()
        assert g.value_and_grad(inner)(1.0) == (inner(1.0), 2 * factor)


def test_a_function_that_could_tell_an_array_from_its_copy():
    @njit
    def cleared(a):
        a.ravel()[0] = 0  # of a copy, unless the array is in C's order
        return np.sum(a * a)

    a = np.array([[1.0, 2], [3, 4]])
    assert g.grad(cleared)(a).tolist() == [[0, 4], [6, 8]]
    with pytest.raises(ValueError, match=r"`a` is not in C's order.*`ravel`"):
        g.grad(cleared)(a.T)
    assert g.grad(njit(lambda a: a.ravel()[1]))(a.T).tolist() == [[0, 1], [0, 0]]


def test_the_determinant_of_a_singular_matrix():
    both = g.value_and_grad(njit(lambda a: np.linalg.det(a)))
    value, slopes = both([[1, 2, 3], [2, 4, 6], [0, 1, 5]])
    assert (value, slopes.tolist()) == (0, [[14, -10, 2], [-7, 5, -1], [0, 0, 0]])
    assert both([[1, 2], [2, 4]])[1].tolist() == [[4, -2], [-2, 1]]
    assert both([[0, 1], [0, 0]])[1].tolist() == [[0, 0], [-1, 0]]


def test_complex_linear_algebra_without_derivatives():
    weighed = njit(lambda x, y: x * np.linalg.inv(np.diag(y + 1j))[0, 0].real)
    assert np.isclose(g.grad(weighed)(2.0, X), X[0] / (X[0] ** 2 + 1))
    with pytest.raises(g.Refusal, match="Complex factorisations"):
        g.grad(weighed, wrt="y")(2.0, X)


def test_strings_and_none_are_compiled_in():
    @njit
    def shaped(x, kind, offset=None):
        y = x * x if kind == "square" else 3 * x
        return y if offset is None else y + offset * x

    slope = g.grad(shaped)
    assert [slope(2.0, "square"), slope(2.0, "line"), slope(2.0, "line", 4.0)] == [4, 3, 7]


class Diverged(Exception):
    pass


@njit
def may_fail(x, n):
    y = np.exp(x)
    if n == 1:
        raise Diverged("no convergence")
    if n == 2:
        raise ValueError("too large:", y[0], f"step {n}")
    return (y @ np.ones(n)) / x[0]


def test_exceptions_reach_the_caller():
    gradient = g.grad(may_fail)
    with pytest.raises(Diverged, match="no convergence"):
        gradient(X, 1)
    with pytest.raises(ValueError, match="too large") as caught:
        gradient(X, 2)
    assert caught.value.args == ("too large:", np.exp(0.5), "step 2")
    with pytest.raises(ValueError, match="incompatible array sizes"):
        gradient(X, 4)
    with pytest.raises(ZeroDivisionError):
        gradient(0 * X, 3)
    with pytest.raises(MemoryError):
        gradient(X, 2**58)
    assert_allclose(gradient(X, 3)[1], np.exp(-1) / 0.5)
    with pytest.raises(ZeroDivisionError):
        g.vmap(may_fail)(np.outer(np.arange(-3, 8), X), 3)


def test_a_check_of_bounds_is_kept():
    @njit(boundscheck=True)
    def pick(x, i):
        return x[i]

    with pytest.raises(IndexError):
        g.grad(pick)(X, 3)


def test_it_prints_once(capfd):
    @njit
    def noisy(x):
        print("at", x, 3)
        return x * x

    assert g.grad(noisy)(1.5) == 3
    assert capfd.readouterr().out == "at 1.5 3\n"


@njit
def needs_lapack(a):
    b = 2 * a
    return np.linalg.eigvals(b)[0]


@njit
def prints_an_array(x):
    print(x)
    return x[0]


@njit
def leaves_numba(x):
    with numba.objmode(y="float64"):
        y = float(str(x))
    return x * y


@numba.vectorize(["float64(float64, float64)"])
def _kinked(x, y):
    return x * y if x == 1 else x + y


@njit
def calls_a_ufunc(x):
    return _kinked(x, 2.0)


@pytest.mark.parametrize(
    ("function", "argument", "line", "cause"),
    [
        (needs_lapack, np.eye(2), 3, "use eigh or eigvalsh"),
        (prints_an_array, X, 2, "print"),
        (leaves_numba, 1.0, 2, "objmode"),
        (calls_a_ufunc, 1.0, 0, "vectorize"),
    ],
)
def test_a_refusal_has_the_python_line(function, argument, line, cause):
    with pytest.raises(g.Refusal, match=cause) as caught, warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        g.grad(function)(argument)
    assert caught.value.file == __file__
    assert caught.value.line == inspect.getsourcelines(function.py_func)[1] + line


def test_a_function_that_is_not_repeatable_has_no_jacobian():
    @njit
    def jittery(x):
        return x * np.random.random()

    with pytest.raises(RuntimeError, match="another result each time"):
        g.jacobian(jittery)(np.ones(9))
    with pytest.raises(RuntimeError, match="another result each time"):
        g.vjp(jittery, X)[1](X)


def test_the_function_itself_is_left_as_it_was():
    function = njit(lambda x: np.sum(np.cumsum(x) * x))
    g.grad(function)(X)
    assert function.signatures == []
    assert function(X) == np.sum(np.cumsum(X) * X)


def test_a_changed_constant_is_not_taken_from_the_cache():
    def scaled(factor):
        inner = njit(lambda x: factor[0] * x)
        return njit(lambda x: inner(x) * x)

    assert [g.grad(scaled(np.array([k])))(1.0) for k in (2.0, 3.0)] == [4, 6]


def test_a_large_constant_array():
    table = np.arange(300_000.0)[::2]
    assert g.grad(njit(lambda x, i: x * table[i]))(1.0, 7) == 14


def test_derivatives_inside_njit(lib):
    gradient, both = g.grad(cubes), g.value_and_grad(lib.energy, wrt=("a", "x"))
    jacobian, square = g.jacobian(positives), lib.square_in_place

    @njit(nogil=True)
    def descend(x):
        for _ in range(3):
            x = x - 0.1 * gradient(x, scale=2)
        value, (in_a, in_x) = both(x[::-1], 2, n=len(x))
        square(x[::2], 2)
        return x, value, in_a, in_x, jacobian(x), gradient(x)

    x = X
    for _ in range(3):
        x = x - 0.6 * x**2
    value, (in_a, in_x) = both(x[::-1], 2, 3)
    x[::2] **= 2
    expected = x, value, in_a, in_x, jacobian(x), 3 * x**2
    for ours, pythons in zip(descend(X), expected, strict=True):
        assert_allclose(ours, pythons)


def test_failures_inside_njit(lib):
    gradient, staged = g.grad(may_fail), g.grad(lib.staged)
    with pytest.raises(Diverged):
        njit(lambda x: gradient(x, 1))(X)
    with pytest.raises(ValueError, match="overlap"):
        njit(lambda x: staged(2, x[1:], x[:2]))(X)
    with pytest.raises(numba.TypingError, match="`x` has the dtype float32"):
        njit(lambda x: staged(2, x, x))(np.float32(X))
    with pytest.raises(g.Refusal, match=r"jacobian\(grad\(f\)\)"):
        g.grad(njit(lambda x: gradient(x, 3)[0]))(X)
