"""Each interface of LAPACK, against the library itself."""

from ctypes.util import find_library
from pathlib import Path

import pytest
from running import gradalog_process, run

HERE = Path(__file__).parent


def build(source, library, flags, folder):
    """Only the one library is named, though the derivatives call those beneath it."""
    if not find_library(library):
        pytest.skip(f"lib{library} is not installed")
    program = folder / "program"
    gradalog_process("cc", HERE / source, *flags, f"-l{library}", "-lm", "-o", program).succeeded()
    return program


@pytest.mark.parametrize(
    ("library", "flags"),
    [
        ("lapacke", []),
        ("openblas64", ["-DFORTRAN", "-DSINGLE", "-DINT=long"]),
        ("lapacke", ["-DWORK", "-DSECOND", "-DONLY=1<<GESV|1<<SYEVD"]),
    ],
    ids=["lapacke", "fortran", "second_order"],
)
def test_every_routine_with_every_option(library, flags, tmp_path):
    run(build("lapack.c", library, flags, tmp_path)).succeeded()


def test_degenerate_matrices_give_the_right_result_or_stop(tmp_path):
    program = build("degenerate.c", "lapacke", [], tmp_path)
    run(program).succeeded()
    for case, cause in {
        "logarithm": "a vector of a repeated eigenvalue",
        "vector": "a vector of a repeated eigenvalue",
        "unfinished": "not positive definite",
        "tau": "a tau of `geqrf` that is 0",
        "illegal": "an illegal argument",
        "nilpotent": "the matrix is singular",
    }.items():
        done = run(program, case)
        assert done.status != 0
        assert cause in done.err
        assert done.out == ("" if case == "illegal" else "tangent nan\n"), case


def test_a_loop_of_solves_keeps_its_checkpoints(gradalog, tmp_path):
    (tmp_path / "steps.c").write_text("""
        void dgels_(char *, int *, int *, int *, double *, int *, double *, int *, double *, int *,
                    int *);
        double f(double x, int steps) {
          int two = 2, one = 1, room = 99, info;
          double u[2] = {1, x}, work[99];
          for (int i = 0; i < steps; i++) {
            double a[4] = {2, u[0], x, 3};
            dgels_("N", &two, &two, &one, a, &two, u, &two, work, &room, &info);
          }
          return u[0];
        }""")
    asked = "query", "steps.c", "--function", "f", "--tape-budget", "1000"
    assert "steps.c:7" in gradalog(*asked, "redone(Loop)").succeeded().out
