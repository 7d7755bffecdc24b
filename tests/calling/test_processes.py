"""Threads, other processes, the cache and memory."""

import ctypes
import doctest
import gc
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from calling.numba_functions import CASES
from numba import njit
from numpy.testing import assert_allclose

import gradalog as g

X = np.array([0.5, -1.0, 2.0])


def test_threads_compile_and_call_at_once():
    source = """
    #include <math.h>
    static double scratch[64];
    double local(double x, int n) { while (n--) x = sin(x); return x; }
    double global(double x, int n) {
        for (int i = 0; i < n; i++) scratch[i] = sin(i ? scratch[i - 1] : x);
        return scratch[n - 1];
    }"""
    lib = g.load(source)

    @njit
    def jitted(x, n):
        y = np.full(1, x)
        for _ in range(n):
            y = np.sin(y)
        return y[0]

    def work(number):
        gradient = g.grad((lib.local, lib["global"], jitted)[number % 3])
        return {gradient(1 + number // 3, 64) for _ in range(500)}

    with ThreadPoolExecutor(6) as pool:
        found = [each for (each,) in pool.map(work, range(6))]
    assert_allclose(found, np.repeat([g.grad(lib.local)(x, 64) for x in (1, 2)], 3))


def test_a_call_releases_the_gil():
    lib = g.load("""
    double wait_for(const volatile int *flag, double x) { while (!*flag) {} return x * x; }
    """)
    flag, gradient = np.ones(1, np.int32), g.grad(lib.wait_for)
    assert gradient(flag, 2) == 4
    flag[0] = 0
    threading.Timer(0.2, flag.fill, [1]).start()
    assert gradient(flag, 3) == 6


def test_a_pickle_needs_no_source_file(tmp_path):
    (source := tmp_path / "f.c").write_text("double f(double x) { return x * x * x; }")
    pickled = pickle.dumps(g.vmap(g.grad(g.load(source).f)))
    source.unlink()
    assert pickle.loads(pickled) is pickle.loads(pickled)
    script = "import pickle, sys; print(*pickle.load(sys.stdin.buffer)([1, 2]))"
    done = subprocess.run([sys.executable, "-P", "-c", script], input=pickled, capture_output=True)
    assert done.stdout.split() == [b"3.0", b"12.0"], done.stderr


def test_joblib(lib):
    square = njit(lambda x, a, n: a * (x * x).sum())
    jobs = [joblib.delayed(g.grad(f, wrt="a"))(X, 1, 3) for f in (lib.energy, square)]
    assert_allclose(joblib.Parallel(n_jobs=2)(jobs), [np.sum(X**3), X @ X])


def test_a_second_process_compiles_nothing(tmp_path):
    (script := tmp_path / "script.py").write_text("""
import sys, numba, numpy as np, gradalog
from gradalog.ir.llvm import Native
if len(sys.argv) > 1:
    Native.__init__ = numba.core.compiler.compile_extra = None
@numba.njit
def f(x):
    return np.sum(x * x)
lib = gradalog.load("double k = 2; double f(double x) { return k * x * x; }")
print(gradalog.grad(lib.f)(3), *gradalog.grad(f)([4]))
""")
    for arguments in ([], ["without compilers"]):
        done = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)
        assert done.stdout.split() == ["12.0", "8.0"], done.stderr


def heap_bytes():
    class Info(ctypes.Structure):
        _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]

    measure = ctypes.CDLL(None).mallinfo2
    measure.restype = Info
    info = measure()
    return info.field4 + info.field7


@njit
def fails_late(x, steps):
    for _ in range(steps):
        x = np.sin(x) * x[::-1]
    if steps > 3:
        raise ValueError("after", steps)
    return x.sum()


def failing(function):
    def call():
        with pytest.raises(ValueError, match="after"):
            function(np.ones(50), 40)

    return call


LOADS = {
    "c": (lambda lib: lambda: g.grad(lib.staged)(3, X, [0, 0, 0]), 100_000),
    "numba": (lambda lib: lambda: g.grad(fails_late)(X, 3), 100_000),
    "list": (lambda lib: lambda: g.vjp(CASES["growing_list"][0], X + 2)[1](1), 2000),
    "failing reverse": (lambda lib: failing(g.grad(fails_late)), 10_000),
    "failing forward": (lambda lib: failing(g.jacfwd(fails_late)), 10_000),
}


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="this is not glibc")
@pytest.mark.parametrize("name", LOADS)
def test_nothing_leaks(name, lib):
    make, count = LOADS[name]
    call = make(lib)
    for _ in range(200):
        call()
    gc.collect()
    before = heap_bytes(), sys.getallocatedblocks()
    for _ in range(count):
        call()
    gc.collect()
    assert heap_bytes() - before[0] < 16 * count  # less than the smallest block for each call
    assert sys.getallocatedblocks() - before[1] < count


@pytest.mark.parametrize(
    "name", [n for n in g.__all__ if n.islower() or n in ("Function", "Library")]
)
def test_the_example_in_the_docstring(name):
    subject = getattr(g, name)
    (test, *_) = doctest.DocTestFinder(recurse=False).find(subject, globs={})
    results = doctest.DocTestRunner().run(test)
    assert results.attempted
    assert not results.failed
