"""What keeps LLVM's time linear changes no derivative. The limits are lowered to fit small code."""

import pytest
from running import write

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
