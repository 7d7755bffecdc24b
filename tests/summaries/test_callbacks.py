"""A binary library whose functions take callbacks."""

from pathlib import Path

import pytest
from running import plain_cc, run, write

HERE = Path(__file__).parent
DRIVER = HERE.parent / "programs" / "driver.c"


def build(gradalog, *flags):
    plain_cc("-c", "-O1", HERE / "solvers.c", "-o", "solvers.o")
    inputs = HERE / "callbacks.c", DRIVER, "solvers.o", "--rules", HERE / "solvers.dl"
    return gradalog("cc", "-O0", *flags, *inputs, "-lm", "-o", "program")


@pytest.mark.parametrize("mode", ["forward", "split"])
def test_against_finite_differences(gradalog, mode):
    build(gradalog, f"-DMODE_{mode}").succeeded()
    run("./program").succeeded()


def test_what_a_body_cannot_follow_is_refused(gradalog):
    flags = "-DMODE_forward", "-DGAIN=gain", "-DINTEGRAND=(x[0] > 1 ? damped : square)"
    build(gradalog, *flags).refused(
        "callbacks.c:55: .*a callback uses the global `gain`", "callback of `integrate` is not one"
    )


def test_rules_check_says_what_it_leaves_out(gradalog):
    outcome = gradalog("rules", "check", HERE / "solvers.dl", HERE / "callbacks.c").succeeded()
    assert outcome.out.count("is not tested: it takes a callback") == 2


def test_a_callback_without_a_row_hides_no_derivative(gradalog):
    source = write(
        "hidden.c",
        """double solve(double f(double), double x), __enzyme_fwddiff(void *, ...);
        void solve_tangent(void *f, double x, double *d_x, double y, double *d_y) { *d_y = *d_x; }
        static double shift;
        static double moved(double x) { return x + shift; }
        static double f(double x) { return shift = x, solve(moved, x); }
        int main(void) { return __enzyme_fwddiff((void *)f, 1.0, 1.0); }""",
    )
    rules = 'tangent_body("solve", "solve_tangent"). only_touches_arguments("solve").'
    outcome = gradalog("cc", source, "--rules", write("own.dl", rules))
    outcome.refused("hidden.c:5: .*a callback uses the global `shift`")
