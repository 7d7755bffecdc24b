"""The parts of the calling convention that need C++, a rule file or a look at a message.

test_programs.py runs the C programs of tests/programs/convention.
"""

from pathlib import Path

import pytest
from running import printed_numbers, run, write

CXX_CASES = sorted((Path(__file__).parent / "programs" / "convention").glob("*.cpp"))
DECLARATIONS = """#include <stdio.h>
#include <stdlib.h>
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
#line 1
"""


@pytest.fixture
def build(gradalog):
    def build(text, *arguments):
        return gradalog("cc", "-O2", write("case.c", DECLARATIONS + text), *arguments, "-o", "case")

    return build


@pytest.mark.parametrize("case", CXX_CASES, ids=lambda case: case.stem)
def test_cxx_program(gradalog, case):
    gradalog("cc", "-O2", case, "-o", "case").succeeded()
    run("./case").succeeded()


def test_shadows_come_from_the_shadow_allocator(build):
    rules = 'allocator("take", 0, "give"). shadow_allocator("take", "make", "erase").'
    text = """int taken, given, made, erased;
        void *take(size_t size) { taken++; return malloc(size); }
        void give(void *block) { given++; free(block); }
        void *make(size_t size) { made++; return calloc(1, size); }
        void erase(void *shadow) { erased++; free(shadow); }
        static double power(double x, int n) {
          double *powers = take(n * sizeof *powers);
          for (int i = 0; i < n; i++) powers[i] = i ? powers[i - 1] * x : x;
          double last = powers[n - 1];
          give(powers);
          return last;
        }
        int main(void) {
          double back = __enzyme_autodiff(power, 2.0, 4);
          double forth = __enzyme_fwddiff(power, 3.0, 1.0, 3);
          printf("%g %g %d %d %d %d", back, forth, taken, given, made, erased);
        }"""
    build(text, "--rules", write("pool.dl", rules)).succeeded()
    assert printed_numbers("./case") == [32, 27, 2, 2, 2, 2]


def test_a_custom_rule_that_does_not_fit_is_refused(build):
    text = """static double snap(double x) { return (int)x; }
        static double snap_back(double x) { return 1; }
        void *__enzyme_register_gradient_snap[3] = {snap, snap, snap_back};
        static double loss(double x) { return x * snap(x); }
        int main(void) { return __enzyme_autodiff(loss, 2.5); }"""
    build(text).refused(
        r"case\.c:4.*`snap_back` does not fit as the reverse rule of `snap`",
        r"must take \(double, double\)",
    )
    assert not Path("case").exists()


def test_each_misfit_says_what_the_function_must_do(build):
    text = """typedef struct { double a, b; } two;
        typedef struct { double a, b, c; } three;
        #define RULE(f) void *__enzyme_register_gradient_##f[3] = {f, f##_go, f##_back}
        double a(double x), a_go(double x), a_back(double x, double seed, int tape);
        double b(double x), b_back(double x, double seed); float b_go(double x);
        double c(double x), c_go(double x); two c_back(double x, double seed);
        two d(double x), d_go(double x); double d_back(double x);
        double e(double x), e_go(double x);
        double e_back(double x, double seed, three tape) { return tape.a; }
        double f(double *x); void f_back(double *x, double *dx, double seed) {}
        double f_go(three x, double *dx) { return x.a; }
        RULE(a); RULE(b); RULE(c); RULE(d); RULE(e); RULE(f);
        double first(double x) { return d(x).a; }
        double held(double x) { return f(&x); }
        int main(void) {
          __enzyme_autodiff(a, 1.0), __enzyme_autodiff(b, 1.0), __enzyme_autodiff(c, 1.0);
          __enzyme_autodiff(first, 1.0), __enzyme_autodiff(e, 1.0), __enzyme_autodiff(held, 1.0);
        }"""
    build(text).refused(
        "`a_go` does not fit .* must return first the tape",
        "`b_go` does not fit .* must return the function's own result, double",
        "`c_back` does not fit .* must return the adjoints of the float parameters",
        "`d_back` does not fit .* must belong to a function that passes no derivative inside",
        "`e_back` does not fit .* must take its tape as a pointer or as scalars",
        "`f_go` does not fit .* must take a pointer wherever the function does",
    )


def test_a_shadow_allocator_that_does_not_fit_is_refused(build):
    text = """double *take(long size), *make(int size);
        void give(double *block), erase(double *block);
        double *(*kept)(int) = make;
        static double cube(double x, int n) {
          double *block = take(8 * n), sum = 0;
          for (int i = 0; i < n; i++) block[i] = i ? block[i - 1] * x : x;
          for (int i = 0; i < n; i++) sum += block[i];
          return give(block), sum;
        }
        int main(int n, char **words) { return erase(0), __enzyme_autodiff(cube, 2.0, n); }"""
    rules = 'allocator("take", 0, "give"). shadow_allocator("take", "make", "erase").'
    build(text, "--rules", write("pool.dl", rules)).refused(
        "`make` does not fit as the shadow rule of `take`",
        r"it must take \(i64\) and return a pointer",
    )


@pytest.mark.parametrize("name", ["MPI_File_write", "GOMP_parallel"])
def test_a_parallel_call_is_refused_with_its_call_chain(build, name):
    text = f"""void {name}(void *);
        static void share(double *x) {{ {name}(x); }}
        __attribute__((noinline)) static double step(double x) {{ share(&x); return x * x; }}
        static double model(double x) {{ return 2 * step(x); }}
        int main(void) {{ return __enzyme_autodiff(model, 2.0); }}"""
    build(text).refused(
        rf"case\.c:2.*in `share`: `{name}` hands values with derivatives to other threads",
        r"called from `step` at \S*case\.c:3.*called from `model` at \S*case\.c:4",
    )


@pytest.mark.parametrize("marker", ["enzyme_vector", "enzyme_nofree"])
def test_an_unsupported_marker_is_refused(build, marker):
    text = f"""extern int {marker};
        static double square(double x) {{ return x * x; }}
        int main(void) {{ return __enzyme_autodiff(square, {marker}, 2.0); }}"""
    build(text).refused(f"`{marker}` is not supported")
