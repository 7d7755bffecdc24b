"""A binary library with summaries, in each mode."""

from pathlib import Path

import pytest
from running import plain_cc, run

HERE = Path(__file__).parent
DRIVER = HERE.parent / "programs" / "driver.c"


@pytest.mark.parametrize("mode", ["vector_forward", "split", "reverse_over_reverse"])
def test_against_finite_differences(gradalog, mode):
    plain_cc("-c", "-O1", HERE / "vendor.c", "-o", "vendor.o")
    inputs = HERE / "kernel.c", DRIVER, "vendor.o", "--rules", HERE / "vendor.dl"
    gradalog("cc", "-O1", f"-DMODE_{mode}", *inputs, "-lm", "-o", "program").succeeded()
    run("./program").succeeded()
