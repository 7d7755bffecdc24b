"""What clang's flags mean stays the same in a program with requests."""

import json
import math
import shlex
import shutil
from pathlib import Path

import pytest
from running import plain_cc, printed_numbers, run, write

from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.jobs import read_jobs
from gradalog.extract.frontends.toolchain import matching_clang, toolchain

MARKERS = "static int enzyme_const, enzyme_out;\ndouble __enzyme_autodiff(void *, ...);\n"
MODEL = """
double model(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * x[i] * (i + n);
  return sum;
}"""
MAIN = """#include <stdio.h>
#include <stdlib.h>
double model(const double *, int), __enzyme_autodiff(void *, ...);
int main(int count, char **words) {
  double *x = calloc(2, sizeof *x), dx[3] = {0};
  x[0] = 1, x[1] = 4;
  __enzyme_autodiff((void *)model, x, dx, count + 1);
  printf("%g %g", dx[0], dx[1]);
  free(x);
}"""
SLOPES = [4, 24]
with_clang = pytest.mark.skipif(toolchain().is_zig, reason="ziglang links in its own way")


@pytest.fixture(autouse=True)
def cc(gradalog):
    write("model.c", MODEL)
    write("main.c", MAIN)
    return lambda line: gradalog("cc", *shlex.split(line)).succeeded()


@pytest.fixture
def llvm_tool():
    """Skips the test unless clang has its runtime libraries."""
    probe = toolchain().arguments(["-fsanitize=address", "--coverage", "empty.c", "-o", "empty"])
    write("empty.c", "int main(void) { return 0; }")
    if not matching_clang() or run(*probe).status:
        pytest.skip("clang's runtime libraries are not installed")
    return lambda name: Path(matching_clang()).resolve().with_name(name)


def test_jobs_are_read_word_for_word():
    said = 'clang: warning: "x"\n (in-process)\n "cc" "a \\"b\\"" "" "\\\\" "\\$c\nd"\n "ld" "e"\n'
    assert [job.words for job in read_jobs(said)] == [
        ["cc", 'a "b"', "", "\\", "$c\nd"],
        ["ld", "e"],
    ]


@with_clang
def test_long_options_scripts_and_listings(cc):
    write("start.h", "#define model real_model\n")
    write("other.c", "int other(void) { return 1; }")
    cc("--compile --include start.h model.c --output=model.os -MJ entry.json")
    entry = json.loads(Path("entry.json").read_text().rstrip(",\n"))
    assert (entry["file"], entry["output"]) == ("model.c", "model.os")
    assert not {"-###", "-fdriver-only", "-Xclang"} & set(entry["arguments"])
    cc("-c main.c other.c")
    run("ar", "rcs", "libmodel.a", "model.os").succeeded()
    write(
        "parts.ld", "/* INPUT(absent.o) */ INPUT(main.o other.o) GROUP(-lmodel) model = real_model;"
    )
    cc("parts.ld -L. --output main -Wl,--dependency-file=main.d")
    assert printed_numbers("./main") == SLOPES
    target, *named = Path("main.d").read_text().partition("\n\n")[0].replace("\\", "").split()
    assert target == "main:"
    assert {"parts.ld", "main.o", "other.o", "libmodel.a"} <= {Path(name).name for name in named}
    assert all(Path(name).exists() for name in named)


@with_clang
def test_headers_debugging_and_large_data(cc):
    write("markers.h", MARKERS)
    write("large.h", "static volatile char first[3ul << 30], second[3ul << 30];")
    write("scaled.c", "double scaled(double x, double k) { return k * x * x * (1 + second[5]); }")
    request = "__enzyme_autodiff((void *)scaled, enzyme_out, 3.0, enzyme_const, 5.0)"
    start = (
        '#include <stdio.h>\n#include "markers.h"\ndouble scaled(double, double), other(void);\n'
    )
    write("other.c", f"{start}double other(void) {{ return {request}; }}")
    write("main.c", f'{start}int main(void) {{ printf("%g %g", {request}, other()); }}')
    flags = "-Og -g -gsplit-dwarf -mcmodel=medium"
    cc(f"{flags} large.h -o large.h.pch")
    cc(f"{flags} -include-pch large.h.pch -c scaled.c main.c")
    cc(f"{flags} main.o scaled.o other.c -o main")
    assert printed_numbers("./main") == [30, 30]
    assert all(Path(name).exists() for name in ("scaled.dwo", "main.dwo"))


def test_assembly_is_clang_s_own(cc):
    cc("-O2 -S model.c")
    plain_cc("-O2", "-S", "model.c", "-o", "plain.s")
    assert toolchain().is_zig or Path("model.s").read_text() == Path("plain.s").read_text()
    cc("-O2 -ffunction-sections -S main.c model.c -o whole.s")
    plain_cc("whole.s", "-lm", "-o", "main")
    assert printed_numbers("./main") == SLOPES
    assert ".text.model" in Path("whole.s").read_text()


def test_sanitizers_watch_a_derivative(cc, llvm_tool):
    write("main.c", MAIN.replace("free(x);", "free(x); return count > 2 && count << 31;"))
    flags = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"
    cc(f"{flags} -c model.c")
    cc(f"{flags} main.c model.o -o main")
    assert printed_numbers("./main") == SLOPES
    assert "heap-buffer-overflow" in run("./main", "one too many").err
    assert (
        "__ubsan_handle_shift_out_of_bounds_abort" in Elf(Path("main").read_bytes()).symbols.defined
    )


def test_coverage_counts_what_a_derivative_runs(cc, llvm_tool):
    if not shutil.which(llvm_tool("llvm-cov")):
        pytest.skip("llvm-cov is not installed")
    flags = "--coverage -fprofile-instr-generate=counts"
    cc(f"{flags} -c model.c")
    cc(f"{flags} main.c model.o -o main")
    assert printed_numbers("./main") == SLOPES
    shown = run(llvm_tool("llvm-cov"), "gcov", "--stdout", "model.o", "main-main.gcda").succeeded()
    assert not shown.err
    assert "1:    5:  return sum;" in shown.out and "1:    9:  free(x);" in shown.out
    counts = run(llvm_tool("llvm-profdata"), "show", "--counts", "--function=model", "counts")
    assert "Function count: 1\n    Block counts: [2]" in counts.succeeded().out


STRICT = """#include <fenv.h>
#include <math.h>
#include <stdio.h>
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
static double third(double x) { return 1.0 / 3.0 * x; }
double (*volatile chosen)(double) = third;
static void width(double *x, double *y) {
  fesetround(FE_UPWARD);
  double upper = chosen(*x) + sqrt(*x + 1);
  fesetround(FE_DOWNWARD);
  double lower = chosen(*x) + sqrt(*x + 1);
  fesetround(FE_TONEAREST);
  y[0] = upper - lower, y[1] = *x > 0 ? upper * (float)*x / (int)*x : 0;
}
static double cube(double x) { return x * x * x; }
static double slope(double x) { return __enzyme_autodiff((void *)cube, x); }
int main(void) {
  double x = 1, dx = 0, one = 1, plain[2], y[2], z[2], dy[2] = {0, 1}, dz[2];
  width(&x, plain);
  __enzyme_autodiff((void *)width, &x, &dx, y, dy);
  __enzyme_fwddiff((void *)width, &x, &one, z, dz);
  printf("%.17g %.17g %.17g ", plain[0], y[0], z[0]);
  printf("%.17g %.17g %g", dx, dz[1], __enzyme_fwddiff((void *)slope, 2.0, 1.0));
}"""


def test_a_batch_follows_the_rounding_mode(cc):
    text = """#include <fenv.h>
        #include <stdio.h>
        typedef struct { double lane[4]; } four;
        four __enzyme_batch(void *, ...);
        extern int enzyme_width, enzyme_vector;
        static double third(double x) { return x > 0 ? x / 3 : x * x; }
        int main(void) {
          for (int up = 0; up < 2; up++) {
            fesetround(up ? FE_UPWARD : FE_DOWNWARD);
            four y = __enzyme_batch((void *)third, enzyme_width, 4, enzyme_vector, 1., -2., 3., 4.);
            fesetround(FE_TONEAREST);
            printf("%.17g %g ", y.lane[0], y.lane[1]);
          }
        }"""
    cc(f"-O2 -frounding-math {write('batch.c', text)} -o batch")
    assert printed_numbers("./batch") == [1 / 3, 4, math.nextafter(1 / 3, 1), 4]


def test_values_follow_the_rounding_mode(cc):
    write("strict.c", STRICT)
    cc("-O2 -ffp-model=strict -fno-math-errno strict.c -o strict")
    plain, reverse, forward, *slopes = printed_numbers("./strict")
    assert plain == reverse == forward > 0
    slope = 2 / 3 + 2**0.5 + 0.5 / 2**0.5
    assert slopes == pytest.approx([slope, slope, 12])
