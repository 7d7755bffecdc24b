"""Bit tricks, x86's intrinsics and Eigen's packets. Each program checks many outputs."""

from pathlib import Path

import pytest
from running import run, write

from gradalog.ir.llvm import host_features

HERE = Path(__file__).parent
EIGEN = Path("/usr/include/eigen3")
AVX2 = ["-mavx2", "-mfma"]
needs_avx2 = pytest.mark.skipif(not {"avx2", "fma"} <= set(host_features()), reason="no AVX2")
needs_eigen = pytest.mark.skipif(not EIGEN.is_dir(), reason="Eigen is not installed")

BITS = """
#include <stdint.h>
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
typedef union { double real; uint64_t bits; } word;
static uint64_t bits(double x) { return (word){.real = x}.bits; }
static double real(uint64_t n) { return (word){.bits = n}.real; }
volatile uint64_t mask = 0xffffffff00000000;
volatile double magic = 0x1.8p52;
#define APART __attribute__((noinline)) static
"""


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("bits.c", ["-DREVERSE", "-DSECOND"]),
        pytest.param("intrinsics.c", ["-DFORWARD", "-DREVERSE", *AVX2], marks=needs_avx2),
        pytest.param("intrinsics.c", ["-DREVERSE", "-DSINGLE", *AVX2], marks=needs_avx2),
        pytest.param("arrays.cpp", ["-DFORWARD", f"-I{EIGEN}"], marks=needs_eigen),
        pytest.param(
            "arrays.cpp",
            ["-DREVERSE", "-DSINGLE", f"-I{EIGEN}", *AVX2],
            marks=[needs_eigen, needs_avx2],
        ),
    ],
)
def test_slopes_and_values(gradalog, source, flags):
    gradalog("cc", "-O2", HERE / source, *flags, "-o", "case").succeeded()
    assert " 0 wrong" in run("./case").succeeded().out


def test_work_without_a_slope_is_refused(gradalog):
    functions = {
        "truncated": "real(bits(x) & 0xffffffff00000000)",
        "tagged": "real(bits(x) | (mask & 7))",
        "from_a_number": "x * real((int64_t)(x * 6.497e15) + 0x3ff0000000000000)",
        "unknown_magic": "x * real((bits(x + magic) + 1023) << 52)",
        "finished_later": "real(bare(x) | 0x3ff0000000000000)",
    }
    text = BITS + "APART uint64_t bare(double x) { return bits(x) & 0xfffffffffffff; }\n"
    text += "".join(f"double {f}(double x) {{ return {body}; }}\n" for f, body in functions.items())
    calls = " + ".join(f"__enzyme_autodiff({name}, 1.5)" for name in functions)
    source = write("refused.c", f"{text}int main(void) {{ return {calls}; }}\n")
    gradalog("cc", "-O2", source).refused(*(f"in `{name}`.*integer" for name in functions))


def test_a_mask_that_cuts_a_float_stops_the_program(gradalog):
    text = """
    double f(double x) { return real(bits(x) & mask); }
    int main(int count, char **words) {
      return count > 1 ? __enzyme_autodiff(f, 1.1) : __enzyme_fwddiff(f, 1.1, 1.0);
    }"""
    gradalog("cc", "-O2", write("cut.c", BITS + text), "-o", "case").succeeded()
    for outcome in run("./case"), run("./case", "reverse"):
        assert outcome.status < 0
        assert "cut.c:11: the bits of a float with a derivative" in outcome.err
