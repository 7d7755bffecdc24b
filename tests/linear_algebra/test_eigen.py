"""The substitutes of Eigen's kernels, against the kernels themselves."""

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
