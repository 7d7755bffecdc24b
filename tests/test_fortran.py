"""Derivatives of the kernels in tests/fortran, checked by the driver of tests/programs.

The driver also compares each derivative's primal results with those of the kernel itself, so the
bodies that stand in for flang's runtime are checked against the real one.
"""

from pathlib import Path

import pytest
from running import plain_cc, printed_numbers, run, write

from gradalog.base.errors import InputError
from gradalog.extract.frontends.toolchain import flang

KERNELS = Path(__file__).parent / "fortran"
DRIVER = Path(__file__).parent / "programs" / "driver.c"
MODES = {
    "allocatable_assignment": "split",
    "assumed_shape_normalise": "reverse",
    "complex_arithmetic": "forward",
    "derived_types": "reverse",
    "edge_cases": "forward",
    "input_and_output": "reverse",
    "module_state": "forward",
    "nested_components": "reverse",
    "pointers": "forward_over_reverse",
    "reduction_intrinsics": "reverse",
    "reductions_along_run_time_dim": "forward",
    "run_time_reductions": "reverse",
    "scalar_intrinsics": "reverse",
    "transformations": "reverse",
}


@pytest.fixture
def check(gradalog):
    try:
        flang()
    except InputError as error:
        pytest.skip(str(error))

    def check(name, mode):
        sources = [KERNELS / f"{name}.f90", DRIVER]
        built = gradalog("cc", "-O2", *sources, f"-DMODE_{mode}", "-o", "case").succeeded()
        assert not built.err
        return run("./case")

    return check


@pytest.mark.parametrize(("name", "mode"), MODES.items())
def test_kernel(check, name, mode):
    check(name, mode).succeeded()


def test_a_final_procedure_stops_the_derivative(check):
    outcome = check("final_procedure", "forward")
    assert outcome.status != 0
    assert "do not support final procedures" in outcome.err


def test_ir_needs_neither_flang_nor_its_runtime(gradalog):
    emit = ["emit", KERNELS / "length.ll", "--function", "length", "--mode", "reverse"]
    gradalog(*emit, "-o", "length.o", "--header", "length.h").succeeded()
    main = """#include <stdio.h>
        #include "length.h"
        int main(void) {
          double dx = 0, dy = 0, value = length_grad(1, &dx, 2, &dy, 1);
          printf("%.15g %.15g %.15g", value, dx, dy);
        }"""
    plain_cc(write("main.c", main), "length.o", "-lm", "-o", "main")
    assert printed_numbers("./main") == pytest.approx([3, 5 / 3, 2 / 3])
