"""What shortens the builds of large programs changes no result. Limits are lowered to fit."""

from pathlib import Path

import pytest
from running import printed_numbers, write

from gradalog.driver.cc import independent
from gradalog.extract.frontends.inputs import link_inputs, open_program
from gradalog.ir import inlining, pieces, wide_switches

SOURCE = """
#include <math.h>
static double inner(double *v, int n, double s) {
    for (int i = 0; i < n; i++) v[i] = sin(v[i] * s) + v[i + 1];
    return s * v[0];
}
static double outer(double *v, int n, double s) {
    for (int i = 0; i < n; i++) s += v[i] * v[n - i];
    return inner(v, n, s) * s;
}
double f(double x, double y, int n) {
    double v[8] = {x, y, x * y, 1, 2}, s = x;
    if (y < 0) return x * y;
    for (int i = 0; i < 3 * n; i++)
        switch (i * i % 7) {
            case 0: s = s * y + cos(s); break;
            case 1: v[i % n] *= tanh(s); break;
            case 4: s += v[1] * exp(-s * s); break;
            default: s = s / (2 + x * x);
        }
    return s > 1 ? outer(v, n, s) : s * v[1];
}
"""


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(pieces, "LONGEST_FUNCTION", 40)
    monkeypatch.setattr(pieces, "PIECE", 20)
    monkeypatch.setattr(wide_switches, "WIDE", 2)
    monkeypatch.setattr(inlining, "_LONGEST_CHAIN", 1)


@pytest.mark.parametrize("y", [0.7, -0.7])
def test_the_gradient_is_the_same(gradalog, small_limits, y):
    write("f.c", SOURCE)
    asked = "f.c", "--function", "f", "--no-cache"
    gradalog("grad", *asked, "--check", "--at", "x=0.9", f"y={y}", "n=3").succeeded()


def test_each_of_them_applies(gradalog, small_limits):
    write("f.c", SOURCE)
    gradalog("emit", "f.c", "--function", "f", "--no-cache", "-o", "f.ll").succeeded()
    with open("f.ll") as emitted:
        text = emitted.read()
    assert all(sign in text for sign in (".piece", "store volatile", "@inner"))


PARTED = """
#include <cstdio>
extern "C" double __enzyme_autodiff(void *, ...);
static struct Flag { char on; } flag;
static int calls;
double factor = 2;
template <int N> double power(double x) { static double kept = factor; return kept * x * x; }
double small(double x) { return x + flag.on; }
double apart(double x) { return power<1>(x) + small(x) * factor; }
double tied(double x) { return x * ++calls; }
int main() {
    flag.on = 1, calls = 4;
    double first = power<1>(1);
    factor = 3;
    printf("%g %g %g %g", first, apart(2), tied(2), __enzyme_autodiff((void *)apart, 2.0));
}
"""


def test_functions_are_compiled_apart_from_the_requests(gradalog, monkeypatch):
    monkeypatch.setattr(independent, "LARGE", 4)
    write("f.cpp", PARTED)
    gradalog("cc", "-O2", "--no-cache", "f.cpp", "-o", "f").succeeded()
    assert printed_numbers("./f") == [2, 17, 10, 11]
    module = open_program(link_inputs([Path("f.cpp")], ["-O2"]))
    assert independent.independent_functions(module) == ["_Z5smalld", "_Z5apartd"]


def test_half_of_the_pieces_are_compiled_apart(gradalog, small_limits, monkeypatch):
    monkeypatch.setattr(independent, "WORTH_HALVING", 0)
    main = """
    #include <stdio.h>
    double __enzyme_autodiff(void *, ...);
    int enzyme_const;
    int main(void) {
        double slope = __enzyme_autodiff((void *)f, 0.9, enzyme_const, 0.7, 3);
        printf("%.9g %.9g", slope, (f(0.9 + 1e-6, 0.7, 3) - f(0.9 - 1e-6, 0.7, 3)) / 2e-6);
    }"""
    write("f.c", SOURCE + main)
    gradalog("cc", "-O2", "--no-cache", "f.c", "-o", "f").succeeded()
    slope, estimate = printed_numbers("./f")
    assert slope == pytest.approx(estimate, rel=1e-6)
