"""GSL's special functions and integrators, from the binary library."""

from pathlib import Path

import pytest
from running import run, write

HERE = Path(__file__).parent
LIBRARIES = "-lgsl", "-lgslcblas", "-lm"

pytestmark = pytest.mark.skipif(not Path("/usr/include/gsl").is_dir(), reason="needs libgsl-dev")


@pytest.mark.parametrize("name", ["special_functions", "quadrature"])
def test_first_and_second_derivatives(gradalog, name):
    gradalog("cc", "-O0", HERE / f"{name}.c", *LIBRARIES, "-o", "program").succeeded()
    run("./program").succeeded()


def test_an_order_has_no_slope_but_the_users(gradalog):
    source = write(
        "order.c",
        """#include <gsl/gsl_sf.h>
        double __enzyme_autodiff(void *, ...);
        static double f(double order) {
          gsl_sf_result result;
          gsl_sf_bessel_Jnu_e(order, 2, &result);
          return result.val + gsl_sf_bessel_Jnu(order, 3);
        }
        int main(void) { return __enzyme_autodiff((void *)f, 0.5) != 5; }""",
    )
    build = "cc", source, *LIBRARIES, "-o", "program"
    gradalog(*build).refused(r"order.c:5: .*_bessel_Jnu` has no built-in.*also at order.c:6")
    rules = write("own.dl", 'partial("gsl_sf_bessel_Jnu", 0, "x1").')
    gradalog(*build, "--rules", rules).succeeded()
    run("./program").succeeded()


def test_an_integrand_may_keep_no_float_that_it_computes_once(gradalog):
    source = write(
        "lazy.c",
        """#include <gsl/gsl_integration.h>
        double __enzyme_autodiff(void *, ...), exp(double);
        typedef struct { double a, norm, table[99], other; int ready, set; } State;
        static double g(double t, void *data) {
          State *s = data;
          if (t > 0.7 && !s->ready) s->ready = 1, s->norm = exp(s->a);
          if (s->table[(int)(t * 98)] == 0) s->table[(int)(t * 98)] = exp(2 * s->a);
          if (t > 0.8) s->other = s->set ? s->other : s->a, s->set = 1;
          return s->norm + s->table[(int)(t * 98)] + s->other;
        }
        static double f(double a) {
          double value, error;
          size_t calls;
          gsl_integration_qng(&(gsl_function){g, &(State){a}}, 0, 1, 1, 1, &value, &error, &calls);
          return value;
        }
        int main(void) { return __enzyme_autodiff((void *)f, 0.5); }""",
    )
    message = "lazy.c:6: .*an integrand keeps this value.*also at lazy.c:7.*lazy.c:8"
    gradalog("cc", source, *LIBRARIES, "-o", "program").refused(message)
