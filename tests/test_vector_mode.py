"""Vector mode from the command line, and its bad input. tests/programs checks its values."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from running import plain_cc, write

MODEL = "double f(const double *x, double a) { return a * x[0] * x[1]; }"
CALLER = """#include "f.h"
void jacobian(const double *x, double rows[3][2], double *by_a, const double *seeds) {
  double *shadows[3] = {rows[0], rows[1], rows[2]};
  f_grad(x, shadows, 5, by_a, (double *)seeds);
}"""


def test_emit_takes_an_array_for_each_derivative(gradalog):
    request = write("f.c", MODEL), "--function", "f", "--width", 3
    gradalog("emit", *request, "-o", "f.o", "--header", "f.h").succeeded()
    plain_cc("-shared", "-fPIC", "-Werror", write("caller.c", CALLER), "f.o", "-o", "f.so")
    x, rows, by_a, seeds = np.array([2.0, 3]), np.zeros((3, 2)), np.zeros(3), np.array([1, -1, 0.5])
    pointers = (ctypes.c_void_p(each.ctypes.data) for each in (x, rows, by_a, seeds))
    ctypes.CDLL(str(Path("f.so").resolve())).jacobian(*pointers)
    assert rows == pytest.approx(np.outer(seeds, [15, 10]))
    assert by_a == pytest.approx(6 * seeds)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("enzyme_width, n, x, d, d, 1.0", "must be followed by a constant"),
        ("enzyme_width, 0, x, 1.0", "is 0; give a width from 1 to 64"),
        ("enzyme_width, 65, x, d, 1.0", "is 65; give a width from 1 to 64"),
        ("enzyme_width, 3, x, d, d, enzyme_const, 1.0", "shadow 3 of 3 of the argument `x`"),
        ("enzyme_width, 2, x, d, d, d, enzyme_const, 1.0", "argument `a` of `f` must be"),
        ("enzyme_width, 2, x, d, d, enzyme_dupv, 8, 1.0, 1.0", "is for a pointer"),
    ],
)
def test_bad_requests_name_their_line(gradalog, arguments, message):
    text = f"""{MODEL}
        extern int enzyme_width, enzyme_dupv, enzyme_const; void __enzyme_fwddiff(void *, ...);
        void call(int n, double *x, double *d) {{ __enzyme_fwddiff(f, {arguments}); }}"""
    gradalog("cc", "-S", write("f.c", text), "-o", "f.s").refused(r"f\.c:3", message)


def test_a_custom_rule_with_a_pointer_is_refused(gradalog):
    text = """double first(const double *x) { return x[0]; }
        typedef struct { double value, tangent; } dual;
        dual first_forward(const double *x, const double *d) { return (dual){x[0], d[0]}; }
        double f(const double *x) { return x[1] * first(x); }"""
    rules = write("own.dl", 'forward_rule("first", "first_forward").')
    request = "--function", "f", "--mode", "forward", "--width", 2, "--rules", rules
    outcome = gradalog("emit", write("f.c", text), *request, "-o", "f.o")
    outcome.refused(r"f\.c:4", "`first` has a custom rule and takes a pointer")
