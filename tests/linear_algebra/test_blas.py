"""Each interface of BLAS, against the library itself."""

from ctypes.util import find_library
from pathlib import Path

import pytest
from running import gradalog_process, run

SOURCE = Path(__file__).with_name("blas.c")


@pytest.mark.parametrize(
    ("library", "flags"),
    [("blas", []), ("openblas64", ["-DFORTRAN", "-DSINGLE", "-DINT=long"])],
    ids=["cblas", "fortran"],
)
def test_every_routine_with_every_option(library, flags, tmp_path):
    if not find_library(library):
        pytest.skip(f"lib{library} is not installed")
    program = tmp_path / "blas"
    gradalog_process("cc", "-O1", SOURCE, *flags, f"-l{library}", "-lm", "-o", program).succeeded()
    run(program).succeeded()
