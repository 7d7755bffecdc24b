"""The programs of examples/python, as a user runs them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "python"


def printed_numbers(name, folder):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "GradalogWarning" not in done.stderr
    return [list(map(float, re.findall(r"-?\d+\.\d+", line))) for line in done.stdout.splitlines()]


def test_fitting_an_ode(tmp_path):
    truth, by_gradient, by_jacobian = printed_numbers("fit.py", tmp_path)
    assert len(truth) == 6
    assert by_gradient == pytest.approx(by_jacobian, abs=0.011)
    assert by_jacobian == pytest.approx(truth, rel=0.03)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_optimising_a_simulation(tmp_path):
    ((before, after),) = printed_numbers("heater.py", tmp_path)
    assert after < before / 100


def test_summing_over_shards(tmp_path):
    truth, fitted = printed_numbers("shards.py", tmp_path)
    assert fitted == truth != []
