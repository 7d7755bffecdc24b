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


@pytest.mark.parametrize("name", ["MPI_Bcast", "GOMP_parallel"])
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
