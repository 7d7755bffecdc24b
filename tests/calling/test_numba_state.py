"""A transformation of a Numba function gives that function's value, whatever has changed."""

import subprocess
import sys
import types

import numba
import numpy as np
import pytest
from numba import njit
from numba.extending import register_jitable
from numpy.testing import assert_array_equal

import gradalog as g

X = np.array([1.0, 3.0])


def settings(**values):
    module = types.ModuleType("settings")
    vars(module).update(values)
    return module


def test_changes_are_followed_until_numba_compiles_the_function():
    weights, config, scale = np.array([1.0, 2.0]), settings(shift=0.0), 1.0
    inner = njit(lambda x: (weights * x).sum() + config.shift)
    loss = njit(lambda x: scale * inner(x))
    both = g.value_and_grad(loss)
    assert both(X)[0] == 7
    weights[:] = 2, 1
    assert both(X)[0] == 5
    config.shift, scale = 1.0, 2.0
    assert both(X)[0] == loss(X) == 12
    weights[:], config.shift, scale = 0, 5.0, 3.0
    assert both(X)[0] == loss(X) == 12
    inner.recompile()
    assert both(X)[0] == loss(X) == 12
    loss.recompile()
    assert both(X)[0] == loss(X) == 15


def test_a_change_that_only_numba_saw():
    scale = 1.0
    loss = njit(lambda x: scale * x)
    slope = g.grad(loss)
    assert slope(1.0) == 1
    scale = 2.0
    assert loss(1.0) == slope(1.0) == 2


def test_what_numba_has_frozen_is_refused_only_if_it_changed():
    weights, config = np.array([1.0, 2.0]), settings(scale=2.0)

    @register_jitable
    def scaled(x):
        return config.scale * x

    @njit
    def weighed(x):
        if x[0] < 0:
            raise ValueError("negative:", x[0])
        return weights[0] * x[0] + weights[1] * x[1]

    functions = {
        "weights": weighed,
        "config.scale": njit(lambda x: config.scale * x[0]),
        "config.scale` has": njit(lambda x: scaled(x[0])),
    }
    values = [function(X) for function in functions.values()]
    assert [g.value_and_grad(function)(X)[0] for function in functions.values()] == values
    weights[:], config.scale = (2, 1), 3.0
    for name, function in functions.items():
        with pytest.raises(g.Refusal, match=name):
            g.hessian(function)(X)


def test_a_function_from_numbas_own_cache(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import sys, numba, gradalog\n"
        "K = float(sys.argv[1])\n"
        "@numba.njit(cache=True)\n"
        "def f(x): return K * x\n"
        "for _ in range(2):\n"
        "    try: print(f(1.0), gradalog.grad(f)(1.0))\n"
        "    except gradalog.Refusal: print('refused')\n"
        "    K = 2.0\n"
    )

    def run(value):
        return subprocess.check_output([sys.executable, script, value], text=True).splitlines()

    assert (run("2"), run("3")) == (["2.0 2.0"] * 2, ["refused", "2.0 2.0"])


def test_large_and_strided_arrays_are_read_in_place():
    large, strided = np.ones(200_000), np.ones(8)[::2]
    loss = njit(lambda scale: scale * (large.sum() + strided[3]))
    both = g.value_and_grad(loss)
    assert both(1.0) == (loss(1.0), 200_001)
    large[:], strided[:] = 2, 5
    assert both(1.0) == (loss(1.0), 400_005)


def test_a_record_outlives_its_array():
    row = np.dtype([("t", "f8"), ("y", "f8")])

    @njit
    def height(x, n):
        total = 0.0
        for _ in range(n):
            rows = np.zeros(2, dtype=row)
            rows[1].y = x * x
            last = rows[1]
            if x > 0:
                total += last.y
        return total

    assert g.value_and_grad(height)(3.0, 2) == g.jvp(height, (3.0, 2), (1.0, None)) == (18, 12)


def test_the_run_that_finds_the_shape_draws_no_numbers():
    seed = njit(lambda: np.random.seed(1))
    paths = njit(lambda scale: scale * np.random.normal(0, 1, np.random.randint(1, 30)))
    seed()
    expected = [paths(1.0) for _ in range(3)]
    jacobian = g.jacobian(paths)
    seed()
    assert_array_equal(g.jvp(paths, (1.0,), (1.0,))[0], expected[0])
    assert_array_equal(njit(lambda: jacobian(1.0))(), expected[1])
    assert_array_equal(paths(1.0), expected[2])


def test_a_callee_that_was_defined_again():
    def power(n):
        return njit(lambda x: x**n)

    inner = power(2)
    outer = numba.njit(lambda x: inner(x))
    assert outer(3.0) == 9
    inner = power(3)
    with pytest.raises(g.Refusal, match="`inner` has changed"):
        g.grad(outer)(3.0)
    inner = power(2)
    assert g.grad(outer)(3.0) == 6
