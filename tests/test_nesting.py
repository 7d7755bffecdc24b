"""What the rules decide for a derivative inside another. Values are checked by tests/programs."""

import pytest
from analysing import Relations, built_in_rules
from running import write

from gradalog.driver.program import Program
from gradalog.extract.frontends.inputs import link_inputs, open_program
from gradalog.extract.requests.request import named_request

SOURCE = """#include <math.h>
extern int enzyme_const, enzyme_dup;
void __enzyme_autodiff(void *, ...);
static double chain(int n, const double *x) {{
    double y = 1;
    for (int i = 0; i < n; i++) y = sin(y * x[i]);
    return y;
}}
#define GRADIENT(x, g) __enzyme_autodiff(chain, enzyme_const, n, enzyme_dup, x, g)
double f(int n, double *restrict x, double *restrict g) {{ {body} }}"""
DESCENT = """double p[40], slope[40];
    for (int i = 0; i < 40; i++) p[i] = x[i];
    for (int step = 0; {condition}; step++) {{
        for (int i = 0; i < 40; i++) slope[i] = 0;
        GRADIENT(p, slope);
        for (int i = 0; i < 40; i++) p[i] -= 0.1 * slope[i];
    }}
    return p[0];"""


@pytest.fixture
def decide(tmp_path):
    def decide(body, mode):
        source = write(tmp_path / "f.c", SOURCE.format(body=body))
        module = open_program(link_inputs([source], ["-O2", "-fno-math-errno"]))
        program = Program(module, built_in_rules())
        program.resolve(below="f")
        request = named_request(program.module, "f", mode, None, "f.c")
        return Relations(program.analyse(request, "f.c").facts, program.rules).all

    return decide


def test_forward_mode_has_the_inner_tape_for_next_to_nothing(decide):
    found = decide(DESCENT.format(condition="step < n"), "forward")
    assert found["tape_on_stack"] and found["speculates"]
    assert set(found["takes_frame"]) == set(found["needs_no_zeros"]) != set()
    assert set(found["inner_guard"]) == set(found["unguarded"]) != set()


def test_guards_stay_where_a_nan_could_keep_a_loop_going(decide):
    found = decide(DESCENT.format(condition="!(p[0] < 0.1)"), "forward")
    assert found["inner_guard"] and not found["unguarded"]


def test_reverse_mode_takes_the_inner_frames_over(decide):
    found = decide(DESCENT.format(condition="step < n"), "reverse")
    assert set(found["takes_frame"]) == set(found["lives_on_tape"]) != set()
    assert not found["deferred"] and not found["cannot_redo"]


@pytest.mark.parametrize(("count", "speculates"), [("1", False), ("n", True)])
def test_the_journal_must_serve_many_passes(decide, count, speculates):
    found = decide(f"for (int k = 0; k < {count}; k++) GRADIENT(x + k, g); return 0;", "forward")
    assert found["journals_run"] and bool(found["speculates"]) == speculates, found[
        "cannot_speculate"
    ]
