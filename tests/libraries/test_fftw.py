"""FFTW's transforms, from the binary library."""

from pathlib import Path

import pytest
from running import printed_numbers, run, write

HERE = Path(__file__).parent
DRIVER = HERE.parent / "programs" / "driver.c"
LIBRARIES = "-lfftw3", "-lfftw3f", "-lm"

pytestmark = pytest.mark.skipif(
    not Path("/usr/include/fftw3.h").exists(), reason="needs libfftw3-dev"
)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("transforms.c", ["-DMODE_forward_over_reverse"]),
        ("plans.c", ["-DMODE_vector_reverse", "-DSTEP=1e-2", "-DTOLERANCE=1e-5"]),
    ],
)
def test_against_finite_differences(gradalog, name, flags):
    gradalog("cc", "-O0", *flags, HERE / name, DRIVER, *LIBRARIES, "-o", "program").succeeded()
    run("./program").succeeded()


def test_a_solver_that_owns_its_plans(gradalog):
    gradalog("cc", "-O0", HERE / "spectral.cpp", *LIBRARIES, "-o", "program").succeeded()
    difference, *slopes = printed_numbers("./program")
    assert slopes == pytest.approx([difference] * 3, rel=1e-7)
    for arguments in (["same"], ["no", "plan"]):
        assert "the shadow has no plan of its own" in run("./program", *arguments).err


def test_plans_without_a_derivative_stop(gradalog):
    source = write(
        "stops.c",
        """#include <fftw3.h>
        extern int enzyme_const;
        double __enzyme_autodiff(void *, ...);
        static fftw_plan plan;
        static double f(double x, double *in, double *out) {
          in[1] = x;
          fftw_execute(plan);
          return out[1];
        }
        int main(int count, char **words) {
          double *in = fftw_alloc_real(4), *out = fftw_alloc_real(4);
          plan = count > 1 ? fftw_plan_r2r_2d(2, 2, in, out, FFTW_DHT, FFTW_DHT, FFTW_ESTIMATE)
                           : fftw_plan_r2r_1d(4, in, out, FFTW_DHT, FFTW_ESTIMATE);
          double d_in[4] = {0}, d_out[4] = {0};
          if (__enzyme_autodiff((void *)f, 1.0, enzyme_const, in, enzyme_const, out) != 1) return 1;
          __enzyme_autodiff((void *)f, 1.0, in, d_in, out, d_out);
        }""",
    )
    gradalog("cc", "-O0", source, *LIBRARIES, "-o", "program").succeeded()
    assert "too many dimensions" in run("./program", "2d").err
    assert "does not share its shadow" in run("./program").err  # The plan has no shadow.
