"""A binary library with summaries, in each mode."""

import re
from ctypes.util import find_library
from pathlib import Path

import pytest
from running import plain_cc, printed_gradient, run, write

HERE = Path(__file__).parent
DRIVER = HERE.parent / "programs" / "driver.c"


def build(gradalog, *arguments):
    if "-lblas" in arguments and not find_library("blas"):
        pytest.skip("BLAS is not installed")
    plain_cc("-c", "-O1", HERE / "vendor.c", "-o", "vendor.o")
    rules = "--rules", HERE / "vendor.dl"
    return gradalog("cc", "-O1", "vendor.o", *arguments, *rules, "-lm", "-o", "program")


@pytest.mark.parametrize("mode", ["vector_forward", "split", "reverse_over_reverse"])
def test_against_finite_differences(gradalog, mode):
    build(gradalog, HERE / "kernel.c", DRIVER, f"-DMODE_{mode}").succeeded()
    run("./program").succeeded()


def test_memory_of_every_sort(gradalog):
    build(gradalog, HERE / "memory.c", "-lblas").succeeded()
    run("./program").succeeded()
    for distance in "04":
        assert "two arrays that `exchange` may write overlap" in run("./program", distance).err


def test_a_time_loop_keeps_its_checkpoints_unless_a_call_has_effects(gradalog):
    flags = "--tape-budget", "16K", "-Wl,--wrap=malloc", "-lblas"
    warnings = build(gradalog, HERE / "time_loops.c", *flags).succeeded().err
    assert re.findall(r"in `(\w+)`: the loop around this is taped whole", warnings) == ["reported"]
    assert not run("./program").succeeded().err


UNSOUND = """#include "bodies.h"
double __enzyme_autodiff(void *, ...), scale;
extern int enzyme_const;
static double reset(double x, struct gain *gain) {
  double first = amplify(gain, x);
  set_gain(gain, 5);
  return first;
}
static double hidden(double x) { return amplify((struct gain *)&x, 2); }
int main(void) {
  return __enzyme_autodiff(reset, 1.0, enzyme_const, &scale) + __enzyme_autodiff(hidden, 1.0);
}
"""


def test_a_handle_must_stay_as_it_is_and_hold_no_derivative(gradalog):
    build(gradalog, write("unsound.c", UNSOUND), f"-I{HERE}").refused(
        r"unsound.c:5: .*the derivative of `amplify` reads .* may change",
        r"unsound.c:9: .*derivatives may lie behind a pointer argument of `amplify`",
    )


STATEFUL = """double __enzyme_autodiff(void *, ...), scaled(double), scaled_by(void *, double);
void set_scale(double), keep(double *), bind(void *, double *);
extern double scale;
extern void *handle;
static double set_again(double x) { x = scaled(x); set_scale(3); return x; }
static double assigned(double x) { x = scaled(x); scale = 3; return x; }
static double in_global(double x) { scale = x; return scaled(x); }
static double kept(double x) { double p = x; keep(&p); return scaled(x); }
static double bound(double x) { double p = x; bind(handle, &p); return scaled_by(handle, x); }
static double set_first(double x) { set_scale(3); return scaled(x); }
void scaled_adjoint(double x, double *d_x, double y, double *d_y) { *d_x += scaled(*d_y); }
void scaled_by_adjoint(void *h, double x, double *d_x, double y, double *d_y) { *d_x += *d_y; }
#define SLOPE(f) __enzyme_autodiff(f, 1.0)
int main(void) {
  return SLOPE(set_again) + SLOPE(assigned) + SLOPE(in_global) + SLOPE(kept) + SLOPE(bound) +
         SLOPE(set_first);
}
"""

STATEFUL_ROWS = """adjoint_body("scaled{,_by}", "*_adjoint").
inactive_function("{set_scale,keep,bind}"). keeps_argument("keep", 0). keeps_argument("bind", 1).
only_touches_arguments("{scaled_by,bind}"). only_reads_argument("scaled_by", 0).
"""


def test_a_library_s_state_must_stay_as_it_is_and_hold_no_derivative(gradalog):
    rules = "--rules", write("own.dl", STATEFUL_ROWS)
    outcome = gradalog("cc", "-O1", write("state.c", STATEFUL), *rules, "-o", "program")
    outcome.refused(
        r"state.c:5: .*`scaled` may read the library's state",
        r"state.c:6: .*`scaled` may read the library's state",
        r"state.c:7: .*`scaled` may use derivatives in a global",
        r"state.c:8: .*`scaled` may use derivatives .* that the library has kept",
        r"state.c:9: .*derivatives may lie behind a pointer argument of `scaled_by`",
    )
    assert "set_first" not in outcome.err


SUBSTITUTED = """double vendor(double x) { return (long)(x * x * x); }
double own(double x) { return x * x * x; }
double f(double x) { return vendor(x) + x; }
"""


def test_a_substitute_is_differentiated_in_its_function_s_place(gradalog):
    rules = write("own.dl", 'substitute("vendor", "own").')
    for function, slope in ("f", 13), ("vendor", 12):
        source = write("f.c", SUBSTITUTED)
        outcome = gradalog("grad", source, "--function", function, "--at", "x=2", "--rules", rules)
        assert printed_gradient(outcome) == {"x": slope}


def test_a_snapshot_emits_a_transposed_body(gradalog):
    text = '#include "bodies.h"\ndouble f(double x) { return report(x) * x; }'
    given = write("f.c", text), f"-I{HERE}", "--function", "f", "--rules", HERE / "vendor.dl"
    gradalog("facts", *given, "-o", "snapshot").succeeded()
    gradalog("derive", "snapshot").succeeded()
    gradalog("emit", "snapshot", "-o", "f.o").succeeded()
    main = """double f_grad(double, double *, double);
    int main(void) { double slope = 0; return f_grad(3, &slope, 1) != 18 || slope != 12; }"""
    plain_cc(write("main.c", main), "f.o", HERE / "vendor.c", "-lm", "-o", "program")
    run("./program").succeeded()


def test_a_body_whose_transpose_needs_itself(gradalog):
    text = """double twice(double); double f(double x) { return twice(x); }
    void twice_tangent(double x, double *d_x, double y, double *d_y) { *d_y = twice(*d_x); }"""
    rules = write("own.dl", 'tangent_body("twice", "twice_tangent").')
    outcome = gradalog("emit", write("f.c", text), "--function", "f", "--rules", rules, "-o", "f.o")
    outcome.refused(r"`twice_tangent` passes derivatives through `twice`.*`adjoint_body`")
