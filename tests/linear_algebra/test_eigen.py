"""The substitutes of Eigen's kernels and the wrappers of its solvers, against Eigen's own code."""

import re
from pathlib import Path

import pytest
from running import gradalog_process, run

from gradalog.extract.frontends.toolchain import toolchain
from gradalog.extract.rule_set import Rules

SOURCES = [Path(__file__).with_name(name) for name in ("eigen.cpp", "secular.cpp")]
EIGEN = Path("/usr/include/eigen3")
# Without debug info and vector code, the build takes half the time.
FLAGS = ["-std=c++17", f"-I{EIGEN}", "-DNDEBUG", "-DEIGEN_DONT_VECTORIZE", "-g0", "-fPIC", "-O1"]
TO_IR = ["-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]


@pytest.mark.skipif(not EIGEN.is_dir(), reason="Eigen is not installed")
def test_every_kernel_in_both_orders(tmp_path):
    rules, stems = Rules(), set()
    for source in SOURCES:
        program = tmp_path / source.stem
        ir = program.with_suffix(".ll")
        command = toolchain().arguments([*FLAGS, *TO_IR, str(source), "-o", str(ir)], cxx=True)
        run(*command).succeeded()
        stems.update(map(rules.stem, re.findall(r"@(_ZN5Eigen\w+)", ir.read_text())))
        gradalog_process("cc", "-O0", ir, "-lm", "-o", program).succeeded()
        run(program).succeeded()
    assert {stem for stem in rules.tables["replaces_instances"] if "<Eigen d" in stem} <= stems


@pytest.mark.skipif(not EIGEN.is_dir(), reason="Eigen is not installed")
def test_decompositions_keep_the_slopes_of_zeros(tmp_path):
    source, program = Path(__file__).with_name("decompositions.cpp"), tmp_path / "decompositions"
    gradalog_process("cc", *FLAGS, "-O0", source, "-o", program).succeeded()
    run(program).succeeded()
    at_identity = run(program, "identity")
    assert at_identity.status < 0
    assert "a vector of a repeated eigenvalue" in at_identity.err


@pytest.mark.skipif(not EIGEN.is_dir(), reason="Eigen is not installed")
def test_single_steps_stop_at_a_zero(tmp_path):
    source, program = Path(__file__).with_name("shortcuts.cpp"), tmp_path / "shortcuts"
    gradalog_process("cc", *FLAGS, "-O0", source, "-o", program).succeeded()
    run(program).succeeded()
    for which in range(3):
        at_zero = run(program, which)
        assert at_zero.status < 0
        assert "skips a step at a zero" in at_zero.err
