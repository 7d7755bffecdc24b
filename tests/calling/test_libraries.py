"""`load`, and the ways in which each language takes its arguments."""

import shutil
import subprocess
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradalog as g
from gradalog.base.errors import InputError
from gradalog.extract.frontends.toolchain import flang, toolchain

X = np.array([0.5, -1.0, 2.0])


def test_plain_calls(lib):
    assert lib.energy(X, 2, 3) == lib.energy(n=3, a=2.0, x=list(X)) == 2 * np.sum(X**3) + 1
    assert lib.largest() == 4_000_000_000
    assert lib.is_small(0.5) is True
    assert lib.gather(X, [2, 2, 1], 3, True) == 4
    assert "energy" in dir(lib)
    assert repr(lib.energy) == "<gradalog function energy(x, a, n)>"


def test_a_plain_call_writes_its_arrays_whatever_their_layout(lib):
    whole = np.arange(6.0)
    assert lib.square_in_place(whole[::-2], 3) is None
    assert_array_equal(whole, [0, 1, 2, 9, 4, 25])


def test_a_derivative_leaves_its_arguments_alone(lib):
    x, work = X.copy(), np.full(3, 7.0)
    x.flags.writeable = work.flags.writeable = False
    assert_allclose(g.grad(lib.staged)(3, x, work), 3 * X**2)
    assert_allclose(g.jacobian(lib.square_in_place)(x, 3), np.diag(2 * X))
    assert_array_equal(work, 7)


def test_an_array_that_is_not_const_but_only_read_may_be_read_only(lib):
    x = np.broadcast_to(2.0, 3)
    assert lib.staged(3, x, np.zeros(3)) == 24


def test_lists_integers_and_any_layout_work(lib):
    gradient = g.grad(lib.dot)
    matrix = np.arange(6.0).reshape(2, 3)
    unaligned = np.frombuffer(b"\0" + matrix.tobytes(), offset=1).reshape(2, 3)
    forms = [matrix.tolist(), matrix.astype(int), np.asfortranarray(matrix), unaligned]
    forms += [np.repeat(matrix, 2, 1)[:, ::2], matrix.astype(">f8")]
    for form in forms:
        assert_array_equal(gradient(form, form, 6), matrix)


def test_inputs_may_overlap(lib):
    assert_array_equal(g.grad(lib.dot, wrt=("x", "y"))(X, X, 3), [X, X])


def test_a_plain_call_on_overlapping_arrays_does_what_c_does(lib):
    whole = np.arange(4.0)
    lib.shift(whole[:3], whole[1:], 3)
    assert_array_equal(whole, 0)


def test_single_precision(lib):
    in_x, in_a = g.grad(lib.single, wrt=(0, 1))([2, 3.0], 0.5)
    assert (in_x.dtype, in_a.dtype) == (np.float32, np.float32)
    assert_array_equal([*in_x, in_a], [1.5, 1, 6])


def test_a_struct_is_a_dict_or_a_tuple(lib):
    spring = {"rest": [1, 2], "damping": 2, "load": {"count": 2, "weights": [3, 4]}}
    assert lib.spring_energy(spring, 5) == lib.spring_energy((2, [1, 2], (2, [3, 4])), 5) == 59
    slopes = g.grad(lib.spring_energy)(spring, 5)
    assert (slopes["damping"], slopes["load"]["count"]) == (12, None)
    assert_array_equal([slopes["rest"], slopes["load"]["weights"]], [[-6, -8], [5, 5]])
    Spring = namedtuple("Spring", "damping rest load")
    assert type(g.grad(lib.spring_energy)(Spring(2, [1, 2], (0, [0])), 5)) is Spring


def test_all_functions_of_a_library_share_its_variables():
    lib = g.load("""
    static double stiffness = 1, scratch[2];
    static double twice(double x) { return 2 * x; }
    static double square(double x) { return x * x; }
    static double (*shape)(double) = twice;
    __attribute__((constructor)) static void start(void) { stiffness = 3; }
    void set(double k) { stiffness = k, shape = square; }
    double f(double x) { scratch[1] = shape(x); return stiffness * scratch[x > 0]; }
    """)
    assert g.grad(lib.f)(5) == 6
    lib.set(4)
    assert (lib.f(5), g.grad(lib.f)(5)) == (100, 40)


def test_files_flags_and_rule_files(tmp_path):
    (tmp_path / "it's here").mkdir()
    folder = tmp_path / "it's here"
    (folder / "scale.h").write_text("#define SCALE 2\n")
    (tmp_path / "a.c").write_text(
        '#include "scale.h"\ndouble vendor(double), b(double);\n'
        "double a(double x) { return SCALE * POWER * vendor(b(x)); }"
    )
    (tmp_path / "b.c").write_text("double b(double x) { return x + 1; }")
    (tmp_path / "vendor.c").write_text("double vendor(double x) { return x * x; }")
    (tmp_path / "vendor.dl").write_bytes(b'\xef\xbb\xbfpartial("vendor", 0, "2 * x0").\r\n')
    shared = ["-shared", "-fPIC", str(tmp_path / "vendor.c"), "-o", str(folder / "libvendor.so")]
    subprocess.run(toolchain().arguments(shared), check=True)

    def slope():
        flags = ["-I", folder, "-DPOWER=5", "-L", folder, "-lvendor"]
        sources = [tmp_path / "a.c", tmp_path / "b.c"]
        return g.grad(g.load(sources, flags=flags, rules=tmp_path / "vendor.dl").a)(2)

    assert slope() == 60
    (folder / "scale.h").write_text("#define SCALE 3\n")
    assert slope() == 90


def test_a_program_with_requests_of_its_own():
    lib = g.load("""
    double __enzyme_autodiff(void *, ...);
    static double quartic(double x) { return x * x * x * x; }
    double slope(double x) { return __enzyme_autodiff(quartic, x); }
    """)
    assert (lib.slope(2), g.grad(lib.slope)(2)) == (32, 48)


def test_cxx():
    source = """
    #include <numeric>
    #include <stdexcept>
    #include <vector>
    static const std::vector<double> weights = {1, 2, 3};
    namespace model {
    double norm(const double *x, const int &n) {
        std::vector<double> terms(x, x + n);
        if (n > 3) throw std::out_of_range("too many terms");
        for (int i = 0; i < n; i++) terms[i] *= weights[i] * x[i];
        return std::accumulate(terms.begin(), terms.end(), 0.0);
    }
    double size(double x) { return x; }
    double size(const double (&x)[2]) { return x[0] * x[1]; }
    }
    """
    lib = g.load(source, language="c++")
    assert_allclose(g.grad(lib.norm)(X, 3), 2 * X * [1, 2, 3])
    with pytest.raises(RuntimeError, match="too many terms"):
        g.grad(lib.norm)(np.ones(4), 4)
    with pytest.raises(AttributeError, match=r'several.*lib\["_ZN5model4sizeEd"\]'):
        _ = lib.size
    assert lib["_ZN5model4sizeERA2_Kd"]([2, 3]) == 6


@pytest.mark.parametrize("library", ["libstdc++", "libc++"])
def test_cxx_containers(library):
    source = """
    #include <array>
    #include <span>
    #include <vector>
    double f(const std::vector<double> &v, std::span<const double> s, std::array<double, 2> &a) {
        a[0] = v.back() * s.back() * v.size() * s.size();
        return a[0] * a[1];
    }
    void grow(std::vector<double> &v) { v.push_back(1); }
    """
    lib = g.load(source, language="c++", flags=["-std=c++20", f"-stdlib={library}"])
    slopes = g.grad(lib.f, wrt=(0, 1, 2))(X, [1, 5], [0, 3])
    assert [each.tolist() for each in slopes] == [[0, 0, 90], [0, 36], [0, 60]]
    with pytest.raises(ValueError, match="`a` has 1 element"):
        lib.f(X, X, np.ones(1))
    with pytest.raises(TypeError, match="`v`"):
        _ = lib.grow


def test_a_number_that_is_set_is_a_result():
    source = """
    void powers(double x, double &square, double &cube) { square = x * x, cube = square * x; }
    double both(double x, double &twice) { twice *= 2 * x; return 3 * x; }
    void loss(double x, double *out) { *out = x * x; }
    """
    lib = g.load(source, language="c++")
    assert lib.powers(2, 0, 0) == (4, 8)
    assert g.jacobian(lib.powers)(2, 0, 0) == (4, 12)
    assert g.grad(lib.powers, outputs="cube")(2, 0, 0) == 12
    assert (lib.both(2, twice := np.array(5.0)), twice) == (6, 20)
    assert [g.grad(lib.both, outputs=name)(2, 5) for name in (None, "twice")] == [3, 10]
    assert g.value_and_grad(lib.loss)(3, [0]) == (9, 6)
    with pytest.raises(TypeError, match="gives an array of 2"):
        g.grad(lib.loss)(3, [0, 0])


def test_what_a_function_with_a_rule_only_reads_is_no_result():
    source = """
    __attribute__((noinline)) double first(double *x) { return x[0]; }
    typedef struct { double value, tangent; } Pair;
    Pair first_forward(double *x, double *dx) { return (Pair){x[0], 5 * dx[0]}; }
    void *__enzyme_register_derivative_first[2] = {first, first_forward};
    void f(double *x, double *y) { *y = first(x); }
    """
    assert g.jacfwd(g.load(source).f)([2], [0]).tolist() == [[5]]


def test_rows_of_structs_may_come_as_tuples():
    source = "struct p { double a, b; };\ndouble f(const struct p *p) { return p->a * p->b; }"
    assert_array_equal(g.vmap(g.load(source).f)((X, 2 * X)), 2 * X * X)


def test_a_division_by_zero_is_an_exception():
    pick = g.load("double pick(const double *x, int i, int n) { return x[i % n]; }").pick
    assert g.grad(pick)(X, 7, 3).tolist() == [0, 1, 0]
    for function, n in ((pick, 0), (g.grad(pick), 0), (g.vmap(pick, wrt="n"), range(-3, 5))):
        with pytest.raises(ZeroDivisionError):
            function(X, 0, n)
    with pytest.raises(RuntimeError, match="least integer"):
        pick(X, -(2**31), -1)


def test_shadows_do_not_overflow_the_stack():
    lib = g.load("""
    double f(double x, int n) {
        double sums[900000];
        for (int i = 0; i < n; i++) sums[i] = (i ? sums[i - 1] : 0) + x * x;
        return sums[n / 2] + sums[n - 1];
    }""")
    assert g.grad(lib.f)(0.5, 900_000) == g.hessian(lib.f)(0.5, 900_000) / 2 == 1_350_001


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
def test_rust():
    source = """
    #[no_mangle]
    pub fn energy(x: &[f64], work: &mut [f64], scale: f64, at: usize) -> f64 {
        let squares: Vec<f64> = x.iter().map(|v| v * v).collect();
        work[0] = squares[at];
        scale * squares.iter().sum::<f64>() + work[0]
    }
    #[no_mangle]
    pub unsafe extern "C" fn first(x: *const f32) -> f32 { *x * *x }
    #[no_mangle]
    pub fn rows(x: &[[f64; 3]]) -> f64 { x.iter().map(|row| row[0] * row[2]).sum() }
    """
    lib = g.load(source, language="rust")
    assert_allclose(g.grad(lib.energy, wrt="x")(X, [0], scale=3, at=1), 2 * X * [3, 4, 3])
    assert_array_equal(g.grad(lib.first)([3]), np.float32([6]))
    assert g.grad(lib.rows)([[1, 2, 3], [4, 5, 6]]).tolist() == [[3, 0, 1], [6, 0, 4]]
    with pytest.raises(ValueError, match="must have 3"):
        lib.rows(np.ones((3, 2)))
    for _ in range(2):
        with pytest.raises(RuntimeError, match="panicked"):
            g.grad(lib.energy, wrt="x")(X, [0], 3, 7)


def has_flang():
    try:
        return bool(flang())
    except InputError:
        return False


@pytest.mark.skipif(not has_flang(), reason="flang is not installed")
def test_fortran_indexes_arrays_as_numpy_does():
    source = """
    module physics
    contains
      real(8) function energy(x, a, n, b, c)
        integer, intent(in) :: n
        real(8), intent(in) :: x(n), a, b(:, :), c(2, n)
        energy = a * sum(x**2) + b(1, 2) * size(b, 1) + c(1, 3)**2
      end function
      subroutine spread_out(x, table, total)
        real(8), intent(in) :: x(3)
        real(8), intent(out) :: table(2, 3), total
        table(1, :) = x
        table(2, :) = x**2
        total = sum(table)
      end subroutine
    end module
    """
    lib = g.load(source, language="fortran")
    c = np.arange(6.0).reshape(2, 3)
    in_x, in_a, in_b, in_c = g.grad(lib.energy, wrt=("x", "a", "b", "c"))(X, 2, 3, c, c)
    assert_allclose([*in_x, in_a], [*(4 * X), X @ X])
    assert_array_equal([in_b, in_c], [[[0, 2, 0], [0, 0, 0]], [[0, 0, 4], [0, 0, 0]]])
    with pytest.raises(ValueError, match=r"`x` has 2 element.*at least n = 3"):
        lib.energy(X[:2], 2, 3, c, c)
    table, total = np.zeros((2, 3)), np.zeros(1)
    lib.spread_out(X, table, total)
    assert_array_equal(table, [X, X**2])
    assert total == table.sum()
    jacobian = g.jacobian(lib.spread_out, outputs="table")(X, table, total)
    assert_allclose(jacobian, [np.eye(3), np.diag(2 * X)])


@pytest.mark.skipif(not has_flang(), reason="flang is not installed")
def test_fortran_with_its_runtime_and_computed_bounds():
    source = """
    subroutine length(n, x, y, total)
      integer, intent(in) :: n
      real(8), intent(in) :: x(0:n), y(2 * n)
      real(8), intent(out) :: total
      real(8), allocatable :: scaled(:)
      if (y(1) < 0) error stop 'negative'
      scaled = x * y(2 * n)
      total = norm2(scaled)
    end subroutine
    """
    length = g.load(source, language="fortran").length
    assert length(1, [3, 4], [0, 2], 0) == 10
    assert_allclose(g.grad(length)(1, [3, 4], [0, 2], 0), [1.2, 1.6])
    for x, y, name in (([3], [0, 2], "x"), ([3, 4], [0], "y")):
        with pytest.raises(ValueError, match=f"`{name}` has 1 element.* = 2"):
            length(1, x, y, 0)
    with pytest.raises(RuntimeError, match="end the process"):
        length(1, [3, 4], [-1, 2], 0)


@pytest.mark.skipif(not has_flang(), reason="flang is not installed")
def test_what_fortrans_runtime_writes_is_a_result():
    source = """
    subroutine noisy(x, noise, total)
      real(8) :: x(:), noise(:), total
      call random_number(noise)
      total = norm2(x)
    end subroutine
    """
    noisy, noise = g.load(source, language="fortran").noisy, np.full(2, 7.0)
    assert_allclose(g.grad(noisy, outputs="total")([3, 4], noise, 0), [0.6, 0.8])
    assert_array_equal(noise, 7)
    assert noisy([3, 4], noise, 0) == 5
    assert noise.max() < 1


def test_ir_without_debug_info():
    text = """
    define double @f(ptr %x, double %a) {
      %v = load double, ptr %x
      %r = fmul double %v, %a
      ret double %r
    }"""
    assert g.grad(g.load(text, language="ir").f, wrt="x")([3], a=2) == [2]
