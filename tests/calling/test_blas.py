"""BLAS as C and Fortran call it, against NumPy."""

from ctypes.util import find_library
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradalog as g

SOURCE = """
double cblas_ddot(int, const double *, int, const double *, int);
float cblas_sdot(int, const float *, int, const float *, int);
double cblas_dnrm2(int, const double *, int);
void cblas_daxpy(int, double, const double *, int, double *, int);
void cblas_dscal(int, double, double *, int);
void cblas_dcopy(int, const double *, int, double *, int);
void cblas_dgemv(int, int, int, int, double, const double *, int, const double *, int, double,
                 double *, int);
void cblas_dgemm(int, int, int, int, int, int, double, const double *, int, const double *, int,
                 double, double *, int);
double ddot_(const int *, const double *, const int *, const double *, const int *);
void dgemv_(const char *, const int *, const int *, const double *, const double *, const int *,
            const double *, const int *, const double *, double *, const int *);
void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *);

double vectors(const double *x, const double *y, double a) {
  double z[3];
  int n = 3, two = 2, back = -1;
  cblas_dcopy(3, x, 2, z, 1);
  cblas_dscal(3, a, z, 1);
  cblas_daxpy(3, a, y, -1, z, 1);
  return cblas_dnrm2(3, z, 1) + cblas_ddot(3, x, 1, y, 1) + ddot_(&n, x, &two, y, &back);
}

float single(const float *x) { return cblas_sdot(3, x, 1, x, 1); }

// Each matrix lies in a corner of an array of 5 by 5. Style 0 is Fortran's, and the others CBLAS's.
void gemv(double alpha, const double *a, const double *x, double beta, double *y, int style,
          int turns) {
  int m = 2, n = 3, five = 5, one = 1, two = 2;
  if (style) cblas_dgemv(style, 111 + turns, m, n, alpha, a, 5, x, 2, beta, y, 1);
  else dgemv_(turns ? "t" : "N", &m, &n, &alpha, a, &five, x, &two, &beta, y, &one);
}

void gemm(double alpha, const double *a, const double *b, double beta, double *c, int style,
          int turns_a, int turns_b) {
  int m = 2, n = 3, k = 4, five = 5;
  if (style)
    cblas_dgemm(style, 111 + turns_a, 111 + turns_b, m, n, k, alpha, a, 5, b, 5, beta, c, 5);
  else dgemm_(turns_a ? "T" : "n", turns_b ? "C" : "N", &m, &n, &k, &alpha, a, &five, b, &five,
              &beta, c, &five);
}
"""
FORTRAN, ROWS, COLUMNS = 0, 101, 102
A, B, C = np.random.default_rng(0).normal(size=(3, 5, 5))


@pytest.fixture(scope="module")
def blas():
    if not find_library("blas"):
        pytest.skip("BLAS is not installed")
    return g.load(SOURCE, flags="-lblas")


def assert_derivatives(function, reference, point, options=()):
    """The references are analytic, so a complex step gives their slopes."""
    random, wrt = np.random.default_rng(1), tuple(range(len(point)))
    direction = tuple(random.normal(size=np.shape(each)) for each in point)
    expected = reference(*(x + 1e-30j * d for x, d in zip(point, direction, strict=True)))
    value, tangent = g.jvp(function, (*point, *options), direction, wrt)
    assert_allclose([value, tangent], [expected.real, expected.imag * 1e30], atol=1e-12)
    seed = random.normal(size=np.shape(value))
    plain, pullback = g.vjp(function, *point, *options, wrt=wrt)
    assert_allclose(plain, value, atol=1e-12)
    pulled = pullback(seed)
    assert_allclose(sum(map(np.vdot, pulled, direction)), np.vdot(seed, tangent))


def corner(array, style, turns, rows, columns):
    return (array.T if (style == ROWS) == bool(turns) else array)[:rows, :columns]


def test_vectors(blas):
    def reference(x, y, a):
        z = a * (x[::2] + y[2::-1])
        return np.sqrt(z @ z) + x[:3] @ y[:3] + x[::2] @ y[2::-1]

    assert_derivatives(blas.vectors, reference, (A[0], A[1], 1.5))
    assert g.grad(blas.single)([1, 2, 3]).tolist() == [2, 4, 6]


@pytest.mark.parametrize("beta", [0.7, 0.0, 1.0])
def test_gemv(blas, beta):
    for style, turns in product((FORTRAN, ROWS, COLUMNS), (0, 1)):

        def reference(alpha, a, x, beta, y, style=style, turns=turns):
            m, n = (3, 2) if turns else (2, 3)
            y[:m] = alpha * corner(a, style, turns, m, n) @ x[::2][:n] + beta * y[:m]
            return y

        assert_derivatives(blas.gemv, reference, (1 - beta, A, B[0], beta, C[0]), (style, turns))


@pytest.mark.parametrize("beta", [0.7, 0.0, 1.0])
def test_gemm(blas, beta):
    for options in product((FORTRAN, ROWS, COLUMNS), (0, 1), (0, 1)):

        def reference(alpha, a, b, beta, c, options=options):
            style, turns_a, turns_b = options
            part = corner(c, style, 0, 2, 3)
            both = corner(a, style, turns_a, 2, 4) @ corner(b, style, turns_b, 4, 3)
            part[...] = alpha * both + beta * part
            return c

        assert_derivatives(blas.gemm, reference, (1 - beta, A, B, beta, C), options)


def test_an_array_that_is_too_short_for_blas(blas):
    library = g.load(
        """
        double cblas_ddot(int, const double *, int, const double *, int);
        void dgemv_(const char *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);
        double f(const double *a, const double *x, const double *y, int n) {
            double product[9], one = 1, zero = 0;
            int rows = 3, step = 1;
            dgemv_("T", &rows, &n, &one, a, &rows, x, &step, &zero, product, &step);
            return cblas_ddot(n, product, 1, y, -2);
        }""",
        flags="-lblas",
    )
    lengths = {"a": 12, "x": 3, "y": 7}
    for call in (library.f, g.grad(library.f)):
        call(*map(np.ones, lengths.values()), 4)
        for short in lengths:
            with pytest.raises(ValueError, match=f"reads outside `{short}`"):
                call(*(np.ones(n - (name == short)) for name, n in lengths.items()), 4)
