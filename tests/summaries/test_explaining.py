"""What the user is told: a summary to start from, and why an array is copied."""

import re
from pathlib import Path

from running import plain_cc, printed_gradient, write

DECLARED = "double weigh(const char *label, long n, const double *x, float *squares, double k);\n"
LIBRARY = """\
double weigh(const char *label, long n, const double *x, float *squares, double k) {
  for (long i = 0; i < n; i++) squares[i] += x[i] * x[i];
  return k * x[0];
}
"""
MODEL = """\
double f(double *input, double gain, long count) {
  float sums[2] = {0, 0};
  double first = weigh("first", count, input, sums, gain);
  input[0] = 0;
  return first + sums[0] + sums[1];
}
"""
ADJOINT = """ {
  for (long i = 0; i < count; i++) d_input[i] += 2 * input[i] * d_sums[i];
  d_input[0] += gain * *d_result, *d_gain += input[0] * *d_result;
}
"""


def prose(outcome):
    return " ".join(outcome.succeeded().out.split())


def test_the_refusal_s_summary_works_as_it_is_pasted(gradalog):
    plain_cc("-c", "-fPIC", write("library.c", LIBRARY), "-o", "library.o")
    inputs = write("f.c", DECLARED + MODEL), "library.o", "--function", "f"
    at = "--at", "input=1,2", "gain=3", "count=2"
    draft = gradalog("grad", *inputs, *at).refused().err.partition("its guesses:\n")[2]
    assert 'array_argument("weigh", 2, "reads", "double", "x1").' in draft
    assert 'array_argument("weigh", 3, "updates", "float", "x1").' in draft
    body = write("body.c", re.search(r"// (void .*)", draft)[1] + ADJOINT)
    inputs = body, *inputs, "--rules", write("own.dl", draft)
    assert printed_gradient(gradalog("grad", *inputs, *at)) == {
        "input[0]": 5, "input[1]": 4, "gain": 1,
    }  # fmt: skip
    told = prose(gradalog("why", *inputs, "f.c:4"))
    assert re.search(
        r"The array `input` is copied to the tape, because the derivative of `weigh\(...\)` on "
        r"line 4 reads it. The store to `input\[0\]` on line 5 may overwrite the array `input`",
        told,
    )
    assert re.search(r"The array `sums` is copied .* The call itself overwrites it", told)


PRODUCTS = """\
#include <stdlib.h>
void cblas_dgemm(int, int, int, int, int, int, double, const double *, int, const double *, int,
                 double, double *, int);
void dgemm_(char *, char *, int *, int *, int *, double *, const double *, int *, const double *,
            int *, double *, double *, int *);
double f(const double *restrict a, const double *restrict b, int n) {
  double *c = malloc(n * n * sizeof *c), one = 1, zero = 0;
  double *d = malloc(n * n * sizeof *d);
  cblas_dgemm(101, 111, 111, n, n, n, 1, a, n, b, n, 0, c, n);
  dgemm_("N", "T", &n, &n, &n, &one, c, &n, b, &n, &zero, d, &n);
  cblas_dgemm(102, 111, 111, n, n, n, 1, d, n, a, n, 0, c, n);
  d[0] = c[1];
  return c[0] * d[n];
}
"""


def test_a_product_copies_just_what_is_overwritten_later(gradalog):
    gradalog("facts", write("f.c", PRODUCTS), "--function", "f", "-o", "s").succeeded()
    listing = gradalog("query", "s", "tape_copy(Call, _, _, When)").succeeded().out
    assert set(re.findall(r"(\w+) +f\.c:(\d+) +call of (\w+)", listing)) == {
        ("always", "10", "dgemm_"),
        ("always", "11", "cblas_dgemm"),
    }
    assert (
        "The array `c` is copied to the tape, because the derivative of `dgemm_(...)` on line 10 "
        "reads it. `cblas_dgemm(...)` on line 11 may overwrite the array `c`"
    ) in prose(gradalog("why", "s", "f.c:10"))
    told = prose(gradalog("why", "s", "f.c:9"))
    assert "No array of `cblas_dgemm(...)` on line 9 is copied to the tape" in told
    gradalog("report", "s", "-o", "f.html").succeeded()
    assert re.findall(r"copied: (\S+)", Path("f.html").read_text()) == ["c[]", "d[]"]
