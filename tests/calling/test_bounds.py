"""An array that is too short is an exception, with no `shapes` given."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from calling.test_libraries import has_flang
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

import gradalog as g

X = np.array([0.5, -1.0, 2.0])
FITS = np.arange(1.0, 13.0)


@pytest.fixture(scope="module")
def walks():
    return g.load(Path(__file__).with_name("walks.c"))


def test_each_transformation_checks(lib):
    calls = [
        lambda n: lib.energy(X, 1, n),
        lambda n: g.grad(lib.energy)(X, 1, n),
        lambda n: g.jvp(lib.energy, (X, 1, n), X, wrt="x"),
        lambda n: g.hessian(lib.energy)(X, 1, n),
        lambda n: g.vmap(g.grad(lib.energy))(np.ones((16, 3)), 1, [3, 3, n, *[3] * 13]),
    ]
    for call in calls:
        for n in (4, 0, 2**31 - 1):
            with pytest.raises(ValueError, match=r"model.c:\d+: `energy` reads outside `x`.* 3 el"):
                call(n)
        call(3)


def test_nothing_is_written_past_the_end(lib):
    whole = np.zeros(4)
    with pytest.raises(ValueError, match="writes outside `y`, which has 3"):
        lib.waves(X, FITS, whole[:3], 4)
    assert whole[3] == 0
    for count in (2**61 + 1, 2**64 - 1):
        with pytest.raises(ValueError, match="outside"):
            lib.dot(X, X, count)
    for index in (-1, 3):
        with pytest.raises(ValueError, match="outside `x`"):
            lib.gather(X, [0, index], 2, False)


WALKS = {
    "backwards": 12,
    "by_columns": 3,
    "triangle": 3,
    "by_pointer": 12,
    "sometimes": 13,
    "recursive": 12,
    "from_one": 12,
    "through_rows": 4,
    "through_a_table": 12,
    "through_a_static": 12,
    "either": 12,
    "copied": 12,
    "tangled": 12,
    "in_pairs": 12,
    "by_value": 12,
    "as_integer": 12,
}


@pytest.mark.parametrize("name", WALKS)
def test_the_last_element_may_be_used_and_no_other(walks, name):
    both, most = g.value_and_grad(walks[name]), WALKS[name]
    value, slopes = both(FITS, most)
    assert slopes[-1] or name in ("by_columns", "triangle")
    assert_allclose(value, slopes @ FITS)
    with pytest.raises(ValueError, match="`x`, which has 12 element"):
        both(FITS, most + 1)


def test_a_count_may_exceed_what_is_used(walks):
    assert walks.until_negative(X, 100) == 0.5
    assert walks.optional(X, np.zeros(0), 3, 0) == X.sum()
    with pytest.raises(ValueError, match="writes outside `out`"):
        walks.optional(X, np.zeros(2), 3, 1)


def test_one_struct_is_no_array_of_them(walks):
    for call in (walks.moment, g.grad(walks.moment)):
        with pytest.raises(ValueError, match=r"`p`, which has 1 struct"):
            call(3, (1.0, 2.0))
    assert g.grad(walks.moment)(1, (1.0, 2.0)) == (2, 1)


def test_an_array_in_a_struct(lib):
    with pytest.raises(ValueError, match=r"`s\.load\.weights`, which has 1"):
        g.grad(lib.spring_energy)((1, [1, 2], (2, [1])), 1)


def test_const_that_is_cast_away(walks):
    w = np.array([1.0, 3.0])
    assert_allclose(g.grad(walks.first_share)(w, 2), [3 / 16, -1 / 16])
    assert_array_equal(w, [1, 3])
    w.flags.writeable = False
    assert (walks.first_share(w, 2), list(w)) == (0.25, [1, 3])
    w = w.copy()
    assert (walks.first_share(w, 2), list(w)) == (0.25, [0.25, 0.75])


def test_cxx():
    source = """
    #include <span>
    #include <stdexcept>
    #include <vector>
    struct Model { virtual double at(int i) const = 0; virtual ~Model() {} };
    struct View : Model {
        const double *x;
        View(const double *x) : x(x) {}
        double at(int i) const override { if (i < 0) throw std::range_error(""); return x[i]; }
    };
    [[gnu::noinline]] static double last(const Model &model, int n) { return model.at(n - 1); }
    double f(const double *x, const std::vector<double> &v, std::span<const double> s, int n) {
        try { return last(View(x), n) * v[n - 1] * s[n - 1]; }
        catch (const std::range_error &) { return x[-n]; }
    }"""
    f = g.load(source, language="c++", flags="-std=c++20").f
    assert (f(X, X, X, -2), g.grad(f)(X, X, X, 3).tolist()) == (2, [0, 0, 4])
    for name, *arrays in (("x", X, FITS, FITS), ("v", FITS, X, FITS), ("s", FITS, FITS, X)):
        for call in (f, g.grad(f)):
            with pytest.raises(ValueError, match=f"outside `{name}`"):
                call(*arrays, 4)
    with pytest.raises(ValueError, match="outside `x`"):
        f(X, X, X, -3)


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
def test_rust():
    source = """
    #[no_mangle]
    pub unsafe extern "C" fn squares(x: *const f64, n: usize) -> f64 {
        std::slice::from_raw_parts(x, n).iter().map(|v| v * v).sum()
    }"""
    slopes = g.grad(g.load(source, language="rust").squares)
    assert_array_equal(slopes(X, 3), 2 * X)
    with pytest.raises(ValueError, match="outside `x`"):
        slopes(X, 4)


@pytest.mark.skipif(not has_flang(), reason="flang is not installed")
def test_fortran():
    source = """
    real(8) function f(x, y, n, m)
      integer, intent(in) :: n, m
      real(8), intent(in) :: x(*), y(:)
      f = norm2(x(1:n)) + y(m)
    end function
    """
    f = g.load(source, language="fortran").f
    assert_allclose(g.grad(f)([3, 4], X, 2, 3), [0.6, 0.8])
    for call in (f, g.grad(f)):
        for name, counts in (("x", (3, 3)), ("y", (2, 4))):
            with pytest.raises(ValueError, match=f"outside `{name}`"):
                call([3, 4], X, *counts)


def test_numba():
    @njit
    def window(x, n, back):
        total = 0.0
        for i in range(n):
            total += x[i] ** 2
        return total + x[-back]

    assert g.grad(window)(X, 3, 3).tolist() == [2, -2, 4]
    for n, back in ((4, 1), (3, 4)):
        with pytest.raises(ValueError, match=r"test_bounds.py:\d+: .* reads outside `x`"):
            g.grad(window)(X, n, back)


def test_an_array_that_is_passed_twice_is_two_variables(lib, walks):
    assert_array_equal(g.grad(lib.dot)(X, X, 3), X)
    assert_array_equal(g.hessian(lib.dot)(FITS[:3], FITS[1:], 3), np.zeros((3, 3)))
    assert_array_equal(g.grad(walks.dot_or_norm)(X, X, 3), X)
    assert_array_equal(g.grad(njit(lambda x, y: (x * x if x is y else x * y).sum()))(X, X), X)


def test_a_pointer_that_may_be_an_argument_or_a_block_of_the_function():
    source = """
    #include <functional>
    #include <vector>
    double f(const double *a, const double *b, int n) {
        std::vector<double> own(a, a + n);
        std::vector<std::function<double(int)>> terms{
            [=](int i) { return a[i] * b[i]; }, [&](int i) { return own[i]; }};
        double sum = 0;
        for (auto &term : terms) for (int i = 0; i < n; i++) sum += term(i);
        return sum;
    }"""
    slopes = g.grad(g.load(source, language="c++").f)
    assert_array_equal(slopes(X, FITS, 3), FITS[:3] + 1)
    with pytest.raises(ValueError, match="outside `b`"):
        slopes(FITS, X, 4)
