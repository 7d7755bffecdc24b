"""One small program that all the workbench's commands are asked about."""

import contextlib
import shutil

import pytest
from running import write

from gradalog.cli.main import main

# The load on line 6 is overwritten, and the loop calls srand, so it cannot be redone: it is taped.
MODEL = """\
#include <math.h>
void srand(unsigned);
double decay(double *restrict x, const double *restrict rate, int n) {
    double sum = 0;
    for (int i = 1; i < n; i++) {
        double old = x[i];
        double gain = sqrt(rate[i]);
        x[i] = sin(old) * gain * x[i - 1]; /* </td><script>document.title = "ran"</script> */
        srand(i);
        sum += x[i];
    }
    return sum;
}
"""


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    with contextlib.chdir(folder):
        write("model.c", MODEL)
        request = ["--function", "decay", "--wrt", "x"]
        assert main(["facts", "model.c", *request, "-o", "s"]) == 0
        assert main(["derive", "s"]) == 0
    return folder


@pytest.fixture
def model(made_once, gradalog, tmp_path):
    """model.c and its snapshot `s`, in the current folder."""
    shutil.copytree(made_once, tmp_path, dirs_exist_ok=True)
