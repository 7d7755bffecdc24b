"""Derivatives of roots. The programs in tests/roots check theirs against closed forms."""

import re
from pathlib import Path

import pytest
from running import plain_cc, printed_gradient, run, write

from gradalog.base.errors import InputError
from gradalog.extract.frontends.inputs import link_inputs, open_program
from gradalog.extract.frontends.toolchain import flang
from gradalog.extract.root_finders import check_root_finders, read_root_finder
from gradalog.extract.rule_set import Rules

ROOTS = Path(__file__).parent / "roots"
RULES = "--rules", ROOTS / "roots.dl"


@pytest.fixture
def build(gradalog):
    def build(source, plain, *flags):
        plain_cc("-O2", "-fno-builtin", "-c", ROOTS / plain, "-o", "plain.o")
        built = gradalog(
            "cc", "-O1", ROOTS / source, "plain.o", *RULES, *flags, "-o", "case", "-lm"
        )
        assert not built.succeeded().err

    return build


def most_bytes(*arguments):
    return int(run("./case", *arguments).succeeded().out)


def expect_stop(message, *arguments):
    outcome = run("./case", *arguments)
    assert outcome.status < 0
    assert re.search(message, outcome.err), outcome.err


def test_a_scalar_root_in_every_mode(build):
    build("scalar.c", "library.c")
    run("./case").succeeded()
    expect_stop(r"`cube_root` gave no root of `cubic`.* the rule at \S*roots.dl:1,", "unconverged")
    expect_stop("the Jacobian of `cubic` is singular", "multiple")


def test_ten_times_the_iterations_take_the_same_memory(build):
    build("systems.c", "counting.c")
    assert most_bytes("newton", 20) == most_bytes("newton", 200) < 8 * 300**2
    assert most_bytes("gradients", 100) == most_bytes("gradients", 1000) < 8 * 1600**2 / 20


def test_a_time_loop_keeps_its_checkpoints(build):
    build("time_loop.c", "counting.c", "--tape-budget", "64K")
    assert most_bytes(1000) < 1.1 * most_bytes(100)


def test_fortran_passes_all_by_reference(gradalog):
    try:
        flang()
    except InputError as error:
        pytest.skip(str(error))
    options = "--function", "total", "--at", "p=4", *RULES
    slopes = printed_gradient(gradalog("grad", ROOTS / "squares.f90", *options))
    assert list(slopes.values()) == pytest.approx([(1 + 2**0.5 + 3**0.5) / 4], rel=1e-5)


def test_a_second_result_is_refused(gradalog):
    write(
        "f.c",
        """double difference(double x, double p) { return x - p; }
        double twice(double p, double *square) { *square = p * p; return p; }
        double f(double p) { double square = 0, x = twice(p, &square); return x * square; }""",
    )
    refusal = gradalog("emit", "f.c", "--function", "f", *RULES, "-o", "f.ll")
    refusal.refused(r"f\.c:2: in `twice`: .*a float besides its root")


SCALAR, ARRAY = "double @(double p, int limit)", "void @(int n, double *x, double p, List *list)"
RESIDUALS = """
typedef struct { double *start; long count; } List;
double g(double x, double p) { return x - p; }
double f1(double, int);
double again(double x, double p) { return x - f1(p, 1); }
void h(int n, double *x, double p, double *r) { r[0] = x[0] - p; }
void of_list(List *x, double *r) { r[0] = x->start[0]; }
"""
MISFITS = [
    (SCALAR, "absent", "", "`absent` is not among the inputs"),
    (SCALAR, "again", "", "its residual `again` calls it again"),
    (SCALAR, "h", "", "`h` cannot be called with (y, x0, x1, r)"),
    (SCALAR, "g", 'residual_arguments("@", "y, x1").', "type double, and x1 of i32"),
    (SCALAR, "g", 'residual_arguments("@", "y, p").', "`p` is not one of its arguments"),
    (SCALAR, "g", 'root_tolerance("@", "-1").', '"-1" is no positive number'),
    (ARRAY, "h", "", "add a `root_array` row"),
    (ARRAY, "h", 'root_array("@", 2, "x0").', "no pointer as argument 2"),
    (ARRAY, "h", 'root_array("@", 1, "x2").', "x2 must be an integer"),
    (ARRAY, "h", 'root_array("@", 1, "size(x3)").', "no function `size`"),
    (ARRAY, "of_list", 'root_array("@", 3, "2"). residual_arguments("@", "y, r").', "plain arrays"),
]


def test_a_row_that_does_not_fit_is_refused_at_its_line(tmp_path):
    source, rows = RESIDUALS, ""
    for number, (header, residual, row, _) in enumerate(MISFITS):
        source += f"{header} {{}}\n".replace("@", f"f{number}")
        rows += f'root_finder("@", "{residual}").\n{row}\n'.replace("@", f"f{number}")
    module = open_program(link_inputs([write(tmp_path / "f.c", source)], ["-O2", "-w"]))
    rules = Rules([write(tmp_path / "f.dl", rows)])
    for number, (*_, row, message) in enumerate(MISFITS):
        line = 2 * number + 1 + bool(row)
        with pytest.raises(InputError, match=rf"f\.dl:{line}: .*{re.escape(message)}"):
            read_root_finder(module, rules, f"f{number}")
    with pytest.raises(InputError, match=r"f\.dl:\d+: the root finder"):
        check_root_finders(module, rules)
