"""Derivatives of the kernels in tests/fortran, checked by the driver of tests/programs.

The driver also compares each derivative's primal results with those of the kernel itself, so the
bodies that stand in for flang's runtime are checked against the real one.
"""

import re
from pathlib import Path

import pytest
from running import plain_cc, printed_numbers, run, write

from gradalog.base.errors import InputError
from gradalog.extract.frontends.toolchain import flang
from gradalog.extract.passes.fortran.calls import substitute_bodies
from gradalog.extract.passes.library import declare_body
from gradalog.extract.rule_set import Rules
from gradalog.ir.module import Module

KERNELS = Path(__file__).parent / "fortran"
DRIVER = Path(__file__).parent / "programs" / "driver.c"
MODES = {
    "allocatable_assignment": "split",
    "assumed_shape_normalise": "reverse",
    "complex_arithmetic": "forward",
    "derived_types": "reverse",
    "edge_cases": "forward",
    "final_procedures": "reverse",
    "input_and_output": "reverse",
    "list_of_anything": "reverse",
    "module_objects": "forward",
    "module_state": "forward",
    "nested_components": "reverse",
    "pointers": "forward_over_reverse",
    "polymorphism": "reverse",
    "procedures": "reverse",
    "rare_intrinsics": "forward",
    "records_in_files": "forward",
    "reduction_intrinsics": "reverse",
    "reductions_along_run_time_dim": "forward",
    "run_time_reductions": "reverse",
    "scalar_intrinsics": "reverse",
    "transformations": "reverse",
}


@pytest.fixture
def compiler():
    try:
        return flang()
    except InputError as error:
        pytest.skip(str(error))


def check(gradalog, source, mode):
    quiet = "-Wl,--no-warn-execstack"  # for the trampolines of internal procedures
    built = gradalog("cc", "-O2", source, DRIVER, f"-DMODE_{mode}", quiet, "-o", "case").succeeded()
    assert not built.err
    run("./case").succeeded()


@pytest.mark.parametrize(("name", "mode"), MODES.items())
def test_kernel(gradalog, compiler, name, mode):
    check(gradalog, KERNELS / f"{name}.f90", mode)


def test_ir_from_plain_flang_has_no_declarations(gradalog, compiler):
    source = KERNELS / "nested_components.f90"
    run(*compiler, "-O2", "-S", "-emit-llvm", source, "-o", "case.ll").succeeded()
    check(gradalog, "case.ll", "reverse")


def test_a_request_names_an_internal_procedure(gradalog, compiler):
    text = """
        module markers
          integer, bind(c) :: enzyme_const
        end
        subroutine host(stiffness)
          use markers
          external :: f__enzyme_autodiff, g__enzyme_autodiff, twice
          real(8) :: stiffness, x = 2, dx = 0, y, dy = 1
          call f__enzyme_autodiff(energy, x, dx, y, dy)
          print *, y, dx
          dx = 0; dy = 1
          call g__enzyme_autodiff(twice, enzyme_const, energy, x, dx, y, dy)
          print *, y, dx
        contains
          subroutine energy(stretch, total)
            real(8) :: stretch, total
            total = stiffness*stretch**3
          end
        end
        subroutine twice(f, x, y)
          real(8) :: x, y, between
          call f(x, between)
          call f(between/40, y)
        end
        call host(5d0 + command_argument_count())
        end"""
    gradalog("cc", "-O2", write("host.f90", text), "-o", "host").succeeded()
    assert printed_numbers("./host") == pytest.approx([40, 60, 5, 22.5])


def test_a_feature_without_a_substitute_is_named(gradalog, compiler):
    source = """
        subroutine f(x) bind(c)
          real(8) :: x(3)
          external :: order
          call qsort(x, 3, 8, order)
        end"""
    refused = gradalog("emit", write("f.f90", source), "--function", "f", "-o", "f.o")
    assert refused.status == 1
    assert "f.f90:5" in refused.err
    assert "a derivative flows through the extension `qsort`" in refused.err


def test_each_entry_point_of_the_runtime_has_a_row(compiler):
    resources = Path(run(*compiler, "-print-resource-dir").succeeded().out.strip())
    archives = list(resources.glob("lib/*/libflang_rt.runtime.a"))
    if not archives or resources.name != "22":
        pytest.skip("the tables are written for flang 22")
    listed = run("nm", "--extern-only", "--defined-only", archives[0]).succeeded().out
    entries = set(re.findall(r"(?m) [TW] (_Fortran\w+|CFI_\w+|[a-z]+_)$", listed))
    assert len(entries) > 1500
    rules = Rules()
    refused = {stem for stem, _ in rules.ask({}, ["fortran_feature"])["fortran_feature"]}
    covered = refused | rules.tables["known_function"].keys()
    assert not {name for name in entries if rules.stem(name) not in covered}

    module = Module("\n".join(f"declare void @{name}()" for name in sorted(entries)))
    bodies = substitute_bodies(module, rules)
    assert len({rules.stem(name) for name in bodies}) == len(rules.tables["fortran_substitute"])
    for body in set(bodies.values()):
        assert declare_body(module, body).name == body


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
