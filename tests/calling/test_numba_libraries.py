"""Functions from `load` inside jitted code."""

import numpy as np
import pytest
from numba import njit

import gradalog as g

MODEL = """#include <stdlib.h>
double rate = 1, *table;
static double helper(double x) { return x * x; }
double quantise(double x) { return (int)x; }
void step(const double *u, double *out, int n, double k) {
    if (!table) table = calloc(1, 8);
    for (int i = 0; i < n; i++) out[i] = rate * helper(u[i]) * quantise(k) + *table;
}"""
OTHER = """double rate = 5;
double quantised(double x) { return x; }
static double helper(double x) { return 3 * x; }
double step(double x) { return rate * helper(x); }"""


def test_a_model_in_c_and_a_loss_in_python():
    model, other = g.load(MODEL, rules='partial("quantise", 0, "0.5").'), g.load(OTHER)
    scaled = other.step

    @njit
    def loss(u, k, n):
        out = np.empty(2 * len(u))
        model.step(u, out[::2], n, k)
        return scaled(out[0] + out[2])

    u, both = np.array([1.0, 2.0]), g.value_and_grad(loss, wrt=(0, 1))
    value, (d_u, d_k) = both(u, 2.5, 2)
    assert (value, d_u.tolist(), d_k) == (150, [60, 120], 37.5)
    model.rate, other.rate = 2, 10
    assert both(u, 2.5, 2)[0] == 600
    with pytest.raises(ValueError, match=r"`step` .* outside"):
        both(u, 2.5, 3)


def test_a_derivative_of_a_loaded_function_is_differentiated_again():
    lib = g.load("double energy(const double x[2], double k) { return k * x[0] * x[0] * x[1]; }")
    force = g.grad(lib.energy)
    function = njit(lambda k, x: force(x, k * k)[0] + lib.energy(x, k))
    point = 3.0, np.array([1.0, 2.0])
    assert g.value_and_grad(function)(*point) == (function(*point), 26)
