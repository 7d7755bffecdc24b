"""`rules=` of the transformations."""

import ctypes
import math
import pickle
import subprocess

import numba
import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

import gradalog as g
from gradalog.extract.frontends.toolchain import toolchain


@njit
def quantise(x):
    return np.floor(4 * x + 0.5) / 4


@njit
def stop(x):
    return x


@njit
def loss(w):
    return (quantise(w) - 1) ** 2 + stop(w) * w


@njit
def chain(x, steps):
    for _ in range(steps):
        x = math.sin(x + math.floor(np.random.random()))
    return x


# One text for most tests, since each new one takes seconds to check.
ROWS = """partial("quantise", 0, "1"). inactive_function("stop"). inactive_function("held").
    forward_rule("weigh", "weigh_forward"). reverse_rule("weigh", "weigh_keep", "weigh_back").
    forward_rule("rough", "smooth"). partial("inside", 0, "1"). partial("gamma", 0, "7").
    partial("twice", 0, "2"). forward_rule("total", "total_forward"). partial("erf", 0, "1").
    array_argument("scale", 0, "updates", "double", "x1"). adjoint_body("scale", "*_adjoint")."""
ROWS += f'checkpoint_loop("chain", {chain.py_func.__code__.co_firstlineno + 2}).'


def test_rows_name_jitted_functions():
    slope = g.grad(loss, rules=ROWS)
    assert_allclose([g.grad(loss)(0.3), slope(0.3)], [0.6, -1.2])
    assert slope is g.grad(loss, rules=[ROWS])
    assert_allclose(pickle.loads(pickle.dumps(slope))(0.3), -1.2)
    assert_allclose(g.vmap(g.grad(loss), rules=ROWS)([0.3, 0.8]), [-1.2, 0.3])


def test_an_inactive_function_takes_and_gives_anything():
    held = njit(lambda x, label: 2 * x)

    @njit
    def function(x):
        return stop(x)[1] * x[1] + held(x[::-1], "back")[0] * x[0] + stop(3)

    value, slope = g.value_and_grad(function, rules=ROWS)([1.0, 2.0])
    assert (value, slope.tolist()) == (11, [4, 2])


@njit
def weigh(w, x, scale=2.0):
    return np.floor(scale * np.sum(w * x))


@njit
def weigh_forward(w, d_w, x, d_x, scale, d_scale):
    return weigh(w, x, scale), scale * np.sum(d_w * x + w * d_x)


@njit
def weigh_keep(w, d_w, x, d_x, scale):
    return 3 * scale, weigh(w, x, scale)


@njit
def weigh_back(w, d_w, x, d_x, scale, seed, kept):
    d_w += seed * x * kept / 3
    d_x += seed * w * scale
    return 0


def test_jitted_helpers():
    function = njit(lambda w, x: 5 * weigh(w, x))
    rules, w, x = [ROWS, weigh_forward, weigh_keep, weigh_back], [1.0, 2.1], [3.0, 4.0]
    assert_allclose(g.grad(function, rules=rules)(w, x), [30, 40])
    assert g.jvp(function, (w, x), (None, [1.0, 0]), rules=rules) == (110, 10)


def test_helpers_in_c():
    rough = njit(lambda x: np.floor(x))
    source = """struct dual { double value, tangent; };
        struct dual smooth(double x, double d) { return (struct dual){x, 7 * d}; }"""
    assert g.jvp(njit(lambda x: 2 * rough(x)), (0.5,), (1.0,), rules=[ROWS, source]) == (1, 14)
    own = g.load(
        "double k = 1; double rough(double x) { return (int)x; }"
        "double f(double x) { return k * rough(x); }"
    )
    own.k = 2
    slope = g.jacfwd(own.f, rules=[ROWS, source])
    assert slope(0.5) == pickle.loads(pickle.dumps(slope))(0.5) == 14
    with pytest.raises(TypeError, match="no Numba function"):
        g.grad(own.f, rules=[ROWS, stop])


def test_policy_rows_name_lines():
    with pytest.warns(g.GradalogWarning, match="taped whole"):
        assert g.grad(chain, rules=ROWS)(0.0, 3) == 1


def test_bad_rules(tmp_path):
    with pytest.raises(g.InputError, match=r"absent\.dl: No such file"):
        g.grad(loss, rules=tmp_path / "absent.dl")
    with pytest.raises(g.InputError, match=r"rules\.dl:2"):
        g.grad(loss, rules='\npartial("quantise", "1").')
    with pytest.raises(TypeError, match=r"numba\.njit"):
        g.grad(loss, rules=[ROWS, math.sin])
    inside, erf = numba.njit(inline="always")(lambda x: x), njit(lambda x: 2 * math.erf(x))
    held = numba.vectorize(lambda x: x)
    for function, text in (
        (lambda x: inside(x), "option `inline`"),
        (lambda x: held(x), "neither a jitted function"),
        (lambda x: erf(x), "a library's"),
        (lambda x: weigh(np.ones(4)[::2], np.ones(2)), "ascontiguousarray"),
    ):
        with pytest.raises(g.Refusal, match=text):
            g.grad(njit(function), rules=ROWS)(1.0)


BINARY = """double twice(double x) { return 2 * x; }
void scale(double *x, int n, double k) { while (n--) x[n] *= k; }
double gamma(double x) { return 7 * x; }
double total(const double *x, int n) { return n ? x[n - 1] + total(x, n - 1) : 0; }"""


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binary")
    (folder / "fit.c").write_text(BINARY)
    command = toolchain().arguments(["-shared", "-fPIC", "fit.c", "-o", "libfit.so"])
    subprocess.run(command, cwd=folder, check=True)
    return str(folder / "libfit.so")


def test_rows_name_symbols(binary):
    ffi = pytest.importorskip("cffi").FFI()
    ffi.cdef("double twice(double);")
    twice = ffi.dlopen(binary).twice
    gamma = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(("gamma", ctypes.CDLL(binary)))
    function = njit(lambda x: twice(x) * gamma(x))
    with pytest.raises(g.Refusal, match=r"(?s)`libfit\.gamma`.*rules=") as caught:
        g.grad(function)(1.0)
    assert "`twice`" in str(caught.value)
    assert g.value_and_grad(function, rules=ROWS)(1.0) == (14, 28)


def test_a_helper_calls_the_binary(binary):
    total = ctypes.CDLL(binary).total
    total.argtypes = ctypes.POINTER(ctypes.c_double), ctypes.c_int
    total.restype = ctypes.c_double
    function = njit(lambda x: total(x.ctypes, len(x)) ** 2)
    source = """double total(const double *, int), twice(double);
        struct dual { double value, tangent; };
        struct dual total_forward(const double *x, const double *d, int n) {
            return (struct dual){total(x, n), twice(total(d, n)) / 2};
        }"""
    assert g.jvp(function, ([1.0, 2.0],), ([1.0, 1.0],), rules=[ROWS, source]) == (9, 12)


def test_a_summary_with_a_jitted_body(binary):
    scale = ctypes.CDLL(binary).scale
    scale.argtypes, scale.restype = (ctypes.c_void_p, ctypes.c_int, ctypes.c_double), None

    @njit
    def scale_adjoint(x, d_x, n, k, d_k):
        for i in range(n):
            d_k[0] += d_x[i] * x[i]
            d_x[i] *= k

    @njit
    def function(x, k, n):
        scale(x.ctypes, n, k)
        return x[0] * x[1]

    slope = g.grad(function, wrt=(0, 1), rules=[ROWS, scale_adjoint])
    d_x, d_k = slope([1.0, 2.0], 3.0, 2)
    assert (d_x.tolist(), d_k) == ([18, 9], 12)
    with pytest.raises(ValueError, match="outside `x`"):
        slope([1.0, 2.0], 3.0, 3)
