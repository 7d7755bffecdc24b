"""Batches: their results, their vector code, their commands and their messages."""

import ctypes
import ctypes.util
import math
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from fuzz import batches
from fuzz.lane_functions import PARAMETERS
from running import gradalog_process, plain_cc, run, write

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "tests" / "batches"
REMARKS = "-Rpass-missed=batch"
needs_avx2 = pytest.mark.skipif(
    "avx2" not in Path("/proc/cpuinfo").read_text(), reason="the processor lacks AVX2"
)


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("convention.c", 0),
        ("guards.c", 2),
        ("odd_values.c", 2),
        ("composition.c", 2),
        ("per_sample.c", 2),
        ("exceptions.cpp", 2),
    ],
)
def test_program(gradalog, name, level):
    gradalog("cc", f"-O{level}", PROGRAMS / name, "-o", "program").succeeded()
    run("./program").succeeded()


def test_local_arrays_need_no_work_by_lane(gradalog):
    said = gradalog("cc", "-O2", REMARKS, PROGRAMS / "local_arrays.c", "-o", "program")
    assert "lane by lane:" not in said.succeeded().err
    run("./program").succeeded()


def test_the_check_at_run_time_is_exact_for_counted_loops(gradalog):
    write("witness.dl", 'stateless("witness").\n')
    write(
        "witness.c",
        """static int seen;
        void witness(int lane) { seen = 10 * seen + lane; }
        int witnessed(void) { int all = seen; seen = 0; return all; }""",
    )
    plain_cc("-c", "witness.c", "-o", "witness.o")
    inputs = PROGRAMS / "ranges.c", "witness.o", "--rules", "witness.dl"
    gradalog("cc", "-O2", *inputs, "-o", "program").succeeded()
    run("./program").succeeded()


def emit(gradalog, text, width, output, *options):
    write("f.c", f"#include <math.h>\n{text}")
    request = ("--function", "f", "--mode", "batch", "--width", width)
    return gradalog("emit", "f.c", *request, "-o", output, *options).succeeded()


def call(library, *arguments):
    """Calls `f_batch` on arrays, and gives its results."""
    results = np.zeros(len(arguments[0]))
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (*arguments, results)]
    ctypes.CDLL(str(Path(library).resolve())).f_batch(*pointers)
    return results


DIVERGENT = {
    "branch": "if (x > 1) { x = (x * x + 2) / (x + 3); x /= x * x + 5; } else x = 3 / (x - 4) / x;",
    "switch": "switch (n) { case 0: x = 2 / (x + 1); case 1: x = x * x / 7; break; "
    "case 3: return 1 / x; case 5: x = (x - 1) / (x + 9); break; default: x = -x; }",
    "loop": "while (x < 100 * n) { x = x * x / (x - 0.1) + 0.7; if (x == 7) return 0; }",
}


@pytest.mark.parametrize("shape", DIVERGENT)
def test_divergent_control_becomes_vector_code(gradalog, shape):
    text = f"double f(double x, int n) {{ {DIVERGENT[shape]} return x; }}"
    assert emit(gradalog, text, 8, "f.ll", REMARKS).err == ""
    code = Path("f.ll").read_text()
    divisions = re.findall(r"= fdiv (<8 x double>|\S+)", code)
    assert divisions and set(divisions) == {"<8 x double>"}
    assert "extractelement" not in code
    assert len(re.findall(r"(?m)^define ", code)) == 1

    x, n = np.linspace(0.3, 2.4, 8), np.arange(8, dtype=np.int32)
    plain_cc("-shared", "-fPIC", "f.c", "-o", "plain.so")
    gradalog("cc", "-O2", "-shared", "f.ll", "-o", "f.so").succeeded()
    plain = ctypes.CDLL(str(Path("plain.so").resolve())).f
    plain.restype, plain.argtypes = ctypes.c_double, [ctypes.c_double, ctypes.c_int]
    assert list(call("f.so", x, n)) == [plain(*lane) for lane in zip(x, n, strict=True)]


def test_a_callee_is_batched_once_for_each_signature(gradalog):
    text = """
        __attribute__((noinline)) static double g(double a, double b) {
          while (a < 50) a = a * a / (b + 0.1) + sqrt(a) + 1;
          return a;
        }
        double f(double x, double k) { return g(g(x, k), k) + g(k, x) + g(x + 1, k); }"""
    emit(gradalog, text, 4, "f.ll", "--wrt", "x")
    assert len(re.findall(r"(?m)^define .*@g\.", Path("f.ll").read_text())) == 2


def test_a_snapshot_and_its_header(gradalog):
    write("f.c", "double f(const double *x, double a, int n) { return a * x[n]; }")
    request = ("--function", "f", "--mode", "batch", "--width", 64, "--wrt", "x,a")
    gradalog("facts", "f.c", *request, "-o", "snapshot").succeeded()
    gradalog("derive", "snapshot").succeeded()
    assert Path("snapshot/derived/varying.csv").read_text()
    gradalog("emit", "snapshot", "-o", "f.o", "--header", "f.h").succeeded()
    prototype = re.search(r"void f_batch\([^)]*\)", re.sub(r"/\*.*", "", Path("f.h").read_text()))
    manual = (ROOT / "docs" / "guide" / "batching.md").read_text(encoding="utf-8")
    assert "".join(prototype[0].split()) in "".join(manual.split())
    write(
        "main.c",
        """#include "f.h"
        int main(void) {
          double data[65], a[64], results[64];
          const double *x[64];
          for (int i = 0; i < 64; i++) data[i + 1] = i, x[i] = data + i, a[i] = 1 + i;
          f_batch(x, a, 1, results);
          for (int i = 0; i < 64; i++) if (results[i] != i * (1 + i)) return 1;
        }""",
    )
    plain_cc("-Werror", "main.c", "f.o", "-o", "program")
    run("./program").succeeded()


@pytest.mark.skipif(not ctypes.util.find_library("mvec"), reason="there is no libmvec")
@pytest.mark.parametrize(
    ("cpu", "prefix"), [("x86-64", b"_ZGVb"), pytest.param("x86-64-v3", b"_ZGVd", marks=needs_avx2)]
)
def test_libmvec_is_called_only_on_request(gradalog, cpu, prefix):
    text = "double f(double x) { return x > 0 ? pow(x, sin(x)) : expf(x); }"
    emit(gradalog, text, 5, "exact.ll")
    assert "_ZGV" not in Path("exact.ll").read_text()
    assert emit(gradalog, text, 5, "f.o", "-fveclib=libmvec", f"-march={cpu}", REMARKS).err == ""
    assert all(
        name in Path("f.o").read_bytes() for name in (prefix, b"vv_pow", b"v_sin", b"v_expf")
    )
    plain_cc("-shared", "f.o", "-o", "f.so")
    ctypes.CDLL(ctypes.util.find_library("mvec"), ctypes.RTLD_GLOBAL)
    x = np.array([0.5, -1, 3, -2, 9])
    want = [math.pow(v, math.sin(v)) if v > 0 else math.exp(v) for v in x]
    assert call("f.so", x) == pytest.approx(want, rel=1e-6)


@pytest.mark.parametrize(
    ("body", "remark"),
    [
        ("return sin(x);", "this runs lane by lane: `sin` has no vector form"),
        ("return x > 1 ? x * f(x - 1) + f(x - 2) : 1;", "lane by lane: it is recursive"),
        (
            "static double s; while (s < x) s = sqrt(s) + s + 1; return s;",
            "lane by lane: the lanes share `f.s`, which is written here",
        ),
    ],
)
def test_a_remark_names_the_line_and_the_reason(gradalog, body, remark):
    said = emit(gradalog, f"double f(double x) {{\n{body}\n}}", 4, "f.ll", REMARKS).err
    assert re.search(rf"remark: f\.c:3: in `f`: .*{remark}", said), said


def test_no_remark_is_made_unasked(gradalog):
    assert emit(gradalog, "double f(double x) { return sin(x); }", 4, "f.ll").err == ""


BAD_REQUESTS = {
    "f, enzyme_width, n, 1.0": "`enzyme_width` must be followed by a constant",
    "f, enzyme_width": "`enzyme_width` must be followed by a constant",
    "f, enzyme_width, 0": "`enzyme_width` is 0; give a width from 1 to 64",
    "f, enzyme_width, 65, enzyme_scalar, 1.0": "`enzyme_width` is 65",
    "f, enzyme_width, 1, enzyme_width, 1, 1.0": "given twice",
    "f, enzyme_width, 3, 1.0, 2.0": "lane 3 of 3 of the argument `x` of `f` is missing",
    "f, enzyme_width, 2, 1.0, 2.0, 3.0": "too many arguments for `f` at width 2",
    "f, enzyme_width, 2, 1.0, 2": "lane 2 of 2 .* must be of type double",
    "f, enzyme_dup, 1.0": "`enzyme_dup` is not a marker of a batch",
    "f, enzyme_buffer, 8, 1.0": "`enzyme_buffer` is for a pointer",
    "absent, 1.0": "`absent` has no body",
}


def test_each_bad_request_is_refused_with_its_line(gradalog):
    head = (
        "extern int enzyme_width, enzyme_scalar, enzyme_buffer, enzyme_dup; double absent(double); "
        "void __enzyme_batch(void *, ...); double f(double x) { return x; } int main(int n) {\n"
    )
    write("bad.c", head + "".join(f"__enzyme_batch({each});\n" for each in BAD_REQUESTS) + "}")
    patterns = (rf"bad\.c:{n}: .*{text}" for n, text in enumerate(BAD_REQUESTS.values(), 2))
    gradalog("cc", "-w", "bad.c", "-o", "program").refused(*patterns)
    assert not Path("program").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "add --width"),
        (("--width", 65), "--width is 65"),
        (("--width", 4, "--wrt", "y"), "no parameter `y`"),
    ],
)
def test_a_bad_option_is_refused(gradalog, options, message):
    write("f.c", "double f(double x) { return x; }")
    request = ("--function", "f", "--mode", "batch", *options)
    gradalog("emit", "f.c", *request, "-o", "f.ll").refused(message)


@pytest.mark.parametrize(("first", "flags"), [(0, batches.FLAGS[0]), (8, batches.FLAGS[1])])
def test_a_sample_of_the_fuzzer_agrees(first, flags):
    cases = [batches.generate(seed) for seed in range(first, first + 8)]
    verdicts = list(batches.run(cases, flags).values())
    assert set(verdicts) <= {"side by side", "lane by lane"}
    assert verdicts.count("side by side") >= 4


def test_the_fuzzer_notices_a_false_rule(tmp_path):
    """With this row, the lanes draw their random numbers out of order."""
    rules = write(tmp_path / "false.dl", 'stateless("rand").\n')
    text = "\n".join(
        [
            f"static double lanes_0({PARAMETERS}) {{ return a * rand() + rand(); }}",
            "static void reset_0(void) {}",
            "",
        ]
    )
    case = batches.with_request(0, "effects", text)
    assert batches.run([case], ["-O2"]) == {case: "side by side"}
    assert "got" in batches.run([case], ["-O2", "--rules", str(rules)])[case]


@needs_avx2
def test_the_benchmark_checks_and_prints_a_kernel():
    command = (ROOT / "benchmarks" / "batching.py", "newton", "--widths", 4, "--runs", 1)
    assert re.search(
        r"\| newton \| [\d.]+ \| [\d.]+ \|", run(sys.executable, *command).succeeded().out
    )


@pytest.mark.parametrize("members", ["double lane[2]", "double lane[4]", "float lane[6]"])
@pytest.mark.parametrize(("entry", "more"), [("batch", "2., 3."), ("fwddiff", "1., 2., 3.")])
def test_a_result_of_another_width_or_precision_is_refused(gradalog, members, entry, more):
    text = f"""extern int enzyme_width;
        struct lanes {{ {members}; }} __enzyme_{entry}(void *, ...);
        double f(double x) {{ return x * x; }}
        int main(void) {{ return __enzyme_{entry}(f, enzyme_width, 3, 1., {more}).lane[0]; }}"""
    write("f.c", text)
    gradalog("cc", "f.c", "-o", "f").refused(r"f\.c:4: .*change its prototype")


def test_the_widest_masks_compile_for_avx512(gradalog):
    text = """#include <stdbool.h>
        bool unknown(bool);
        double f(double *out, double x, bool flag) {
            *out = x * x;
            return unknown(flag) ? x : 1;
        }
        double g(double *out, const double *in, int n) { return *out = in[n]; }"""
    write("f.c", text)
    for name in "fg":
        request = ("--function", name, "--mode", "batch", "--width", 64, "-march=icelake-server")
        gradalog_process("emit", "f.c", *request, "-o", "f.o").succeeded()
        assert f"{name}_batch".encode() in Path("f.o").read_bytes()


@pytest.mark.parametrize("width", [1, 2, 5, 64])
def test_bits_cross_a_call(gradalog, width):
    text = """#include <stdbool.h>
        __attribute__((noinline)) static bool g(double x, bool flip) {
            while (x > 1) x /= 3;
            return (x > 0.5) != flip;
        }
        double f(double x) { return x > 0 && g(x, x > 10) && g(2 * x, x > 20) ? x : -1; }"""
    write("f.c", text)
    request = ("f.c", "--function", "f", "--mode", "batch", "--width", width)
    gradalog_process("emit", *request, "-march=icelake-server", "-o", "avx512.o").succeeded()
    gradalog("emit", *request, "-o", "f.so").succeeded()

    def g(x, flip):
        return g(x / 3, flip) if x > 1 else (x > 0.5) != flip

    for start in (-2.3, 2.6, 4.1, 11.3, 28.4):
        x = start + 0.71 * np.arange(width)
        want = [v if v > 0 and g(v, v > 10) and g(2 * v, v > 20) else -1 for v in x]
        assert list(call("f.so", x)) == want
