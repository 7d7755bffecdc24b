"""Derivatives of the C++ and Rust programs in tests/languages.

Kernels are checked by the driver of tests/programs. The other programs check themselves.
"""

import re
import shutil
import signal
from pathlib import Path

import pytest
from running import plain_cc, printed_numbers, run, write

from gradalog.base.errors import InputError
from gradalog.extract.frontends.toolchain import rustc

SOURCES = Path(__file__).parent / "languages"
DRIVER = Path(__file__).parent / "programs" / "driver.c"
EIGEN = Path("/usr/include/eigen3")
CXX_MODES = {
    "closures_in_a_heap": "reverse",
    "list_splice": "reverse",
    "map_interpolation": "forward",
    "ostringstream_logging": "reverse",
    "pools_and_input": "reverse",
    "std_function": "reverse",
    "try_catch_checked_access": "split",
    "virtual_multiple_inheritance": "forward",
}
RUST_MODES = {"boxed_trait_objects": "forward", "vec_growth": "reverse"}


@pytest.fixture
def build(gradalog):
    def build(name, *arguments):
        gradalog("cc", "-O2", "-std=c++17", SOURCES / name, *arguments, "-o", "case").succeeded()
        return "./case"

    return build


@pytest.mark.parametrize(("name", "mode"), CXX_MODES.items())
def test_cxx_kernel(build, name, mode):
    run(build(f"{name}.cpp", DRIVER, f"-DMODE_{mode}")).succeeded()


def test_closures_that_may_hold_their_type_info(build):
    run(build("std_function.cpp", "-O0", DRIVER, "-DMODE_split")).succeeded()


@pytest.mark.skipif(not EIGEN.is_dir(), reason="Eigen is not installed")
def test_eigen_kernel(build):
    run(build("quaternion_rotation.cpp", f"-I{EIGEN}", DRIVER, "-DMODE_reverse")).succeeded()


@pytest.mark.parametrize(("name", "mode"), RUST_MODES.items())
def test_rust_kernel(build, name, mode):
    try:
        rustc()
    except InputError as error:
        pytest.skip(str(error))
    run(build(f"{name}.rs", DRIVER, f"-DMODE_{mode}")).succeeded()


def test_ir_needs_neither_rustc_nor_its_runtime(gradalog):
    gradalog("emit", SOURCES / "horner.ll", "--function", "horner", "-o", "horner.o").succeeded()
    main = """#include <stdio.h>
        double horner_grad(const double *, double *, size_t, double, double *, double);
        int main(void) {
          double c[3] = {1, 3, 5}, dc[3] = {0}, dx = 0, value = horner_grad(c, dc, 3, 2, &dx, 1);
          printf("%g %g %g %g %g", value, dx, dc[0], dc[1], dc[2]);
        }"""
    plain_cc(write("main.c", main), "horner.o", "-lm", "-o", "main")
    assert printed_numbers("./main") == [27, 23, 1, 2, 4]


def test_a_map_ends_as_in_the_undifferentiated_run(build):
    run(build("map_churn.cpp")).succeeded()


def test_an_exception_reaches_the_caller_and_releases_the_tape(build):
    program = build("exception_leaves.cpp")
    run(program).succeeded()
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed, so leaks were not looked for")
    checks = ["--error-exitcode=1", "--leak-check=full", "--errors-for-leak-kinds=definite"]
    run("valgrind", "-q", *checks, program).succeeded()


@pytest.mark.parametrize("flags", [[], ["-DFORWARD"]], ids=["reverse", "forward"])
def test_an_exception_caught_inside_is_a_branch(build, flags):
    program = build("exception_caught_inside.cpp", *flags)
    run(program).succeeded()
    outcome = run(program, "exhaust")
    assert outcome.status == -signal.SIGABRT
    assert "exception_caught_inside.cpp:" in outcome.err
    assert "an exception was thrown and caught inside a differentiated function" in outcome.err


def test_floats_behind_an_exception_keep_their_derivatives(build):
    program = build("exception_with_pointers.cpp")
    run(program).succeeded()
    outcome = run(program, "argument")
    assert outcome.status == -signal.SIGABRT
    assert re.search(r"exception_with_pointers.cpp:22: .*has no shadow", outcome.err)


def test_a_handler_without_a_derivative_is_no_obstacle(gradalog):
    source = """double __enzyme_autodiff(void *, ...), unknown(double) __attribute__((weak));
        static double f(double x) {
          try { if (x < 0) throw 1; return x * x; } catch (int) { return unknown(x); }
        }
        int main(int n, char **) { return __enzyme_autodiff((void *)f, 4.5 - 3 * n) != 3; }"""
    built = gradalog("cc", write("case.cpp", source), "-o", "case").succeeded()
    assert "catching an exception will stop the program, since case.cpp:3" in built.err
    run("./case").succeeded()
    assert run("./case", "throw").status == -signal.SIGABRT
