"""Rows that name their functions by patterns, and the places that messages give for them."""

import re

import pytest
from running import printed_gradient, write

from gradalog import InputError, grad, load
from gradalog.extract.frontends.name_patterns import fits_pattern, is_pattern, with_star

SOURCE = """\
extern "C" {
void vendor_dscale(int n, double *x) { for (int i = 0; i < n; i++) x[i] *= x[i]; }
void vendor_sscale(int n, float *x) { for (int i = 0; i < n; i++) x[i] *= x[i]; }
void twice(double *x) { *x *= 2; }
void thrice(double *x) { *x *= 3; }
// The slopes are not the functions' own, so the result shows which rows held.
void vendor_dscale_adjoint(int n, const double *x, double *d_x) { d_x[0] *= 10; }
void vendor_sscale_adjoint(int n, const float *x, float *d_x) { d_x[0] *= 100; }
void thrice_adjoint(const double *x, double *d_x) { *d_x *= 5; }
}
void twice_adjoint(const double *x, double *d_x) { *d_x *= 7; }
namespace lib {
struct Number { double value; };
double operator+(Number a, Number b) { return a.value + b.value; }
namespace log {
double note(double x) { return x; }
template <class T> T trace(T x, int) { return x; }
}
}
extern "C" double f(double a, double b, double c, double d, double e) {
  float single = b;
  vendor_dscale(1, &a), vendor_sscale(1, &single), twice(&c), thrice(&c);
  lib::Number n{e};
  return a + single + c + lib::log::note(d) + lib::log::trace(d, 1) + (n + n);
}
"""
RULES = """\
array_argument("vendor_dscale", 1, "updates", "double", "1").
array_argument("vendor_s*", 1, "updates", "float", "1").
array_lines("vendor_[sd]scale", 1, "x0", "1").
adjoint_body("vendor_*", "*_adjoint").
array_argument("{twice,thrice}", 0, "updates", "double", "1").
adjoint_body("twice", "*_adjoint"). adjoint_body("thrice", "*_adjoint").
inactive_function("lib::log::*").
inactive_function("lib::operator*").
recompute("*", 0).
"""
POINT = "--function", "f", "--at", "a=1", "b=1", "c=1", "d=1", "e=1"


def test_patterns_and_stars(gradalog):
    write("f.cpp", SOURCE)
    write("own.dl", RULES)
    found = printed_gradient(gradalog("grad", "f.cpp", "--rules", "own.dl", *POINT))
    assert found == {"a": 10, "b": 100, "c": 35, "d": 0, "e": 2}


def test_a_respelt_row_keeps_its_place(gradalog):
    write("f.cpp", SOURCE)
    write("more.dl", '\n\narray_argument("vendor_?scale", 0, "reads", "integer", "1").')
    # The first row makes a copy of the files, with a symbol for its body.
    rules = RULES.replace('"twice", "*_adjoint"', '"twice", "twice_adjoint"')
    write("own.dl", f'{rules}#include "more.dl"\ntangent_body("twice", "lib::log::note").')
    outcome = gradalog("grad", "f.cpp", "--rules", "own.dl", *POINT).refused(
        r"more\.dl:3: in array_argument\(\"vendor_.scale\", 0, .*no pointer",
        r"own\.dl:11: in tangent_body.*\n  void lib::log::note\(const double \*x0, double \*d_x0\)",
    )
    assert not re.search(r"registered\.dl", outcome.err)


@pytest.mark.parametrize(
    "name",
    ["operator*", "a::operator*=", "v::operator[]", "f(double*, int)", "g<int*>", "{impl#0}"],
)
def test_signs_of_the_language_are_no_pattern(name):
    assert not is_pattern(name)
    assert with_star(name, "f") == name
    assert fits_pattern(f"space::{name}", f"s*::{name}")
    assert not fits_pattern("space::operator+", f"s*::{name}")


def test_a_loaded_library_s_rows_keep_their_places(tmp_path):
    rules = write(tmp_path / "own.dl", '\narray_argument("[g]", 0, "reads", "double", "1").')
    source = "double g(int n) { return n; } double f(double x) { return x * g(2); }"
    with pytest.raises(InputError, match=r"own\.dl:2: in array_argument.*no pointer"):
        grad(load(source, rules=[rules, 'inactive_function("g").']).f)(1.0)
