"""The benchmark kernels get right gradients, and the harness would notice if they did not."""

import importlib
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import gradalog

BENCHMARKS = Path(__file__).resolve().parent.parent / "benchmarks"
# Building them all takes minutes; `run.py --check --unseen` does that.
KERNELS = """bundle cell_lists conjugate_gradients determinant fft gmm logsumexp lstm nbody pairs
    perceptron polyfit runge_kutta stencil triangles waves""".split()  # noqa: SIM905
CC = [sys.executable, "-m", "gradalog.cli", "cc"]

# A gradient written out, so that a fault can be added to it.
FAULTY_KERNEL = """
#include "%(harness)s"

static Active x;

static void set_up(void) { x = active("x", 1000, 1, 2); }

static double function(void) {
    double total = 0;
    for (int i = 0; i < x.size; i++) total += x.value[i] * x.value[i];
    return total;
}

static void gradient(void) {
    for (int i = 0; i < x.size; i++) x.shadow[i] += 2 * x.value[i];
    %(fault)s;
}
"""

FAULTS = {
    "one entry slightly off": "x.shadow[617] *= 1.001",
    "two errors that cancel": "x.shadow[0] += 1; x.shadow[1] -= 1",
    "all zero": "memset(x.shadow, 0, x.size * sizeof(double))",
    "nan": "x.shadow[999] = NAN",
    "infinity": "x.shadow[0] = INFINITY",
    "right only once": "static int calls; x.shadow[0] += calls++",
}


def execute(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True)


def run_benchmarks(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return execute(sys.executable, BENCHMARKS / "run.py", "--runs", "1", *arguments)


def build_with_fault(directory: Path, fault: str) -> Path:
    source, program = directory / "kernel.c", directory / "kernel"
    source.write_text(FAULTY_KERNEL % {"harness": BENCHMARKS / "harness.h", "fault": fault})
    built = execute(*CC, "-O2", source, "-o", program, "-lm")
    assert built.returncode == 0, built.stderr
    return program


def compiler_with_fault(directory: Path, fault: str) -> Path:
    """A compiler that gives the faulty program whatever the source."""
    directory.mkdir()
    program = shlex.quote(str(build_with_fault(directory, fault)))
    script = directory / "cc"
    script.write_text(f'#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done\ncp {program} "$2"\n')
    script.chmod(0o755)
    return script


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel_gradient_is_right(kernel: str) -> None:
    done = run_benchmarks("--check", "--only", kernel)
    assert (done.returncode, done.stdout) == (0, f"{kernel}: ok\n"), done.stderr


def test_kernel_tangent_is_right() -> None:
    done = run_benchmarks("--check", "--forward", "--only", "polyfit")
    assert (done.returncode, done.stdout) == (0, "polyfit: ok\n"), done.stderr


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS.keys())
def test_harness_flags_a_wrong_gradient(fault: str, tmp_path: Path) -> None:
    done = execute(build_with_fault(tmp_path, fault), "--check")
    assert done.returncode == 1
    assert json.loads(done.stdout)["right"] is False
    assert "wrong gradient for x" in done.stderr


def test_only_our_own_problems_fail_the_run(tmp_path: Path) -> None:
    right = compiler_with_fault(tmp_path / "right", "")
    wrong = compiler_with_fault(tmp_path / "wrong", FAULTS["nan"])
    crashing = compiler_with_fault(tmp_path / "crashing", "exit(3)")
    missing = tmp_path / "missing"
    for ours, peer, status, check, compared in [
        (right, right, 0, "ok", True),
        (right, wrong, 0, "peer: wrong gradient", True),
        (right, crashing, 0, "peer: run failed", False),
        (right, missing, 0, "peer: build failed", False),
        (wrong, right, 1, "gradalog: wrong gradient", False),
        (crashing, right, 1, "gradalog: run failed", False),
        (missing, right, 1, "gradalog: build failed", False),
    ]:
        done = run_benchmarks("--only", "fft", "--cc", shlex.quote(str(ours)), "--peer", peer)
        assert done.returncode == status, done.stderr
        assert f"| {check} |" in done.stdout
        assert ("Geometric mean" in done.stdout) == compared


@pytest.mark.parametrize("kernel", ["pendulum", "garch", "warping", "diffusion", "network"])
def test_numba_kernel_gradient_is_right(kernel: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.syspath_prepend(BENCHMARKS)
    function, arguments = importlib.import_module("loops_numba").problems()[kernel]
    gradalog.check_grads(function, arguments, modes="rev", eps=1e-7, rtol=1e-4, wrt=0)
