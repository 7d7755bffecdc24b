"""The commands, as a user runs them."""

import json
import math
import os
from pathlib import Path

import pytest
from running import gradalog_process, plain_cc, printed_gradient, printed_numbers, run, write

from gradalog.engine import souffle_path

# The sum of (scale * x[i])^2 * weight[i], by way of a workspace.
MODEL = """
__attribute__((noinline)) static double square(double v) { return v * v; }
double model(const double *x, double *work, const double *weight, double scale, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) work[i] = scale * x[i];
  for (int i = 0; i < n; i++) sum += square(work[i]) * weight[i];
  return sum;
}
"""
REQUEST = ["model.c", "--function", "model", "--wrt", "x,scale"]
POINT = ["--at", "x=1,2", "work=0*2", "weight=5,7", "scale=3", "n=2"]
VALUE, D_X0, D_X1, D_SCALE = 297, 90, 252, 198

CALLER = """
#include <stdio.h>
#include "model.h"
int main(void) {
  double x[] = {1, 2}, dx[2] = {0}, work[2], d_work[2] = {0}, weight[] = {5, 7}, d_scale = 0, y;
  %s
  printf("%%g %%g %%g %%g", y, dx[0], dx[1], d_scale);
}
"""
CALLS = {
    "reverse": "y = model_grad(x, dx, work, d_work, weight, 3, &d_scale, 2, 1);",
    "forward": """
        double along[3][2] = {{1, 0}, {0, 1}, {0, 0}}, *into[] = {dx, dx + 1, &d_scale};
        for (int k = 0; k < 3; k++)
          y = model_tangent(x, along[k], work, d_work, weight, 3, k == 2, 2, into[k]);""",
    "split": """
        void *tape = model_forward(x, dx, work, d_work, weight, 3, 2, &y);
        x[0] = work[1] = weight[0] = -1;
        model_reverse(x, dx, work, d_work, weight, 3, &d_scale, 2, 1, tape);""",
}


@pytest.fixture(autouse=True)
def model(gradalog):
    write("model.c", MODEL)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class TestStages:
    @pytest.mark.parametrize("mode", CALLS)
    def test_three_steps_give_the_ir_of_one(self, gradalog, mode):
        gradalog("facts", *REQUEST, "--mode", mode, "-o", "snapshot").succeeded()
        # A process of its own has another hash seed, and none of this one's caches.
        gradalog_process("emit", *REQUEST, "--mode", mode, "-o", "one.ll").succeeded()
        Path("model.c").unlink()
        gradalog("derive", "snapshot").succeeded()
        gradalog("emit", "snapshot", "-o", "three.ll").succeeded()
        assert Path("three.ll").read_text() == Path("one.ll").read_text() != ""

    def test_a_snapshot_is_the_same_each_time(self, gradalog):
        gradalog("facts", *REQUEST, "-o", "one").succeeded()
        gradalog_process("facts", *REQUEST, "-o", "two").succeeded()
        assert contents("one") == contents("two")
        assert {path.name for path in Path("one").iterdir()} == {
            "manifest.json",
            "module.ll",
            "facts",
            "facts.json",
        }
        request = json.loads(Path("one/manifest.json").read_text())["request"]
        assert (request["function"], request["mode"]) == ("model", "reverse")

    def test_derive_leaves_other_files_alone(self, gradalog):
        gradalog("facts", *REQUEST, "-o", "snapshot").succeeded()
        write("snapshot/notes.txt", "mine")
        before = contents("snapshot")
        gradalog("derive", "snapshot").succeeded()
        after = contents("snapshot")
        assert after["derived/active.csv"]
        assert {name: after[name] for name in before} == before

    @pytest.mark.skipif(souffle_path() is None, reason="Soufflé is not installed")
    def test_both_engines_give_one_derivative(self, gradalog):
        for engine in ("clingo", "souffle"):
            gradalog("emit", *REQUEST, "--engine", engine, "-o", f"{engine}.ll").succeeded()
        assert Path("souffle.ll").read_text() == Path("clingo.ll").read_text()


class TestEmit:
    @pytest.mark.parametrize(
        ("mode", "suffix"),
        [(mode, ".o") for mode in CALLS] + [("reverse", s) for s in (".so", ".ll", ".bc")],
    )
    def test_c_calls_it_through_the_header(self, gradalog, tmp_path, mode, suffix):
        output = tmp_path / f"derivative{suffix}"
        gradalog("emit", *REQUEST, "--mode", mode, "-o", output, "--header", "model.h").succeeded()
        write("main.c", CALLER % CALLS[mode])
        if suffix in (".ll", ".bc"):  # The plain compiler may be too old to read our IR.
            gradalog("cc", "-c", output, "-o", output := "derivative.o").succeeded()
        plain_cc("-Wall", "-Werror", "main.c", "model.c", output, "-lm", "-o", "main")
        assert printed_numbers("./main") == [VALUE, D_X0, D_X1, D_SCALE]

    def test_by_default_every_float_is_active(self, gradalog):
        request = ["model.c", "--function", "model", "--name", "slopes"]
        gradalog("emit", *request, "-o", "model.o", "--header", "model.h").succeeded()
        call = "double other[2] = {0}; y = slopes(x, other, work, d_work, weight, dx, 3, &d_scale,"
        write("main.c", CALLER % f"{call} 2, 2);")
        plain_cc("main.c", "model.o", "-lm", "-o", "main")
        assert printed_numbers("./main") == [VALUE, 2 * 9, 2 * 36, 2 * D_SCALE]


class TestGrad:
    def test_it_prints_the_value_and_the_gradient(self, gradalog):
        outcome = gradalog("grad", *REQUEST, *POINT)
        assert printed_gradient(outcome) == {"x[0]": D_X0, "x[1]": D_X1, "scale": D_SCALE}
        assert f"model = {VALUE}\n" in outcome.out
        assert "finite differences" not in outcome.out

    def test_check_agrees_in_single_precision(self, gradalog):
        write("f.c", "#include <math.h>\nfloat f(float a, float *b) { return a * sinf(*b); }")
        outcome = gradalog("grad", "f.c", "--function", "f", "--at", "a=2,b=0.5", "--check")
        want = {"a": math.sin(0.5), "b[0]": 2 * math.cos(0.5)}
        assert printed_gradient(outcome) == pytest.approx(want, rel=1e-6)
        assert "agrees with finite differences" in outcome.out

    @pytest.mark.parametrize("formula", ["2.001 * x0", "0 / 0"])
    def test_check_fails_on_a_wrong_slope(self, gradalog, formula):
        write("own.dl", f'partial("square", 0, "{formula}").')
        outcome = gradalog("grad", *REQUEST, *POINT, "--check", "--rules", "own.dl")
        outcome.refused("3 of 3 values differ")
        assert outcome.out.count("DIFFERS") == 3

    def test_a_crash_of_the_function_is_explained(self):
        write("f.c", "#include <stdlib.h>\ndouble f(double x) { if (x > 0) abort(); return x; }")
        gradalog_process("grad", "f.c", "--function", "f", "--at", "x=1").refused("`f`.*SIGABRT")


class TestRules:
    SOURCE = """
    #include <math.h>
    double bend(double x) { return x * x; }
    double f(double x) { return x * bend(x) + erf(x - 3); }
    """
    ERF = 2 / math.sqrt(math.pi)

    def slope(self, gradalog, *rules, source=SOURCE):
        write("f.c", source)
        files = [f"--rules={write(f'{n}.dl', text)}" for n, text in enumerate(rules)]
        outcome = gradalog("grad", "f.c", "--function", "f", "--at", "x=3", *files)
        return printed_gradient(outcome)["x"]

    def test_one_more_rule_changes_the_derivative(self, gradalog):
        assert self.slope(gradalog) == pytest.approx(27 + self.ERF)
        rule = 'partial("bend", 0, "y + 1").'
        assert self.slope(gradalog, rule) == pytest.approx(9 + 3 * 10 + self.ERF)

    def test_an_inactive_function_keeps_its_value(self, gradalog):
        assert self.slope(gradalog, 'inactive_function("bend").') == pytest.approx(9 + self.ERF)

    def test_the_users_rows_win_over_the_tables(self, gradalog):
        assert self.slope(gradalog, 'partial("erf", 0, "100").') == 127

    def test_rows_may_come_from_rules_and_from_several_files(self, gradalog):
        names = '.decl frozen(Name: symbol)\nfrozen("bend"). frozen("erf").'
        assert self.slope(gradalog, names, "inactive_function(Name) :- frozen(Name).") == 9

    def test_an_identity_is_not_optimised_past_its_rule(self, gradalog):
        source = "double stop(double x) { return x; } double f(double x) { return x * stop(x); }"
        assert self.slope(gradalog, 'inactive_function("stop").', source=source) == 3

    def test_an_allocator_in_another_object(self, gradalog):
        write(
            "pool.c",
            """#include <stdlib.h>
            #include <string.h>
            int taken, returned;
            void *pool_get(size_t size) { taken++; return memset(malloc(size), 0x55, size); }
            void pool_put(void *block) { returned++; free(block); }""",
        )
        write(
            "main.c",
            """#include <stdio.h>
            extern int taken, returned;
            void *pool_get(size_t), pool_put(void *);
            double __enzyme_autodiff(void *, ...);
            double power(double x, int n) {
              double *powers = pool_get(n * sizeof *powers);
              powers[0] = x;
              for (int i = 1; i < n; i++) powers[i] = powers[i / 2] * powers[(i - 1) / 2];
              double last = powers[n - 1];
              pool_put(powers);
              return last;
            }
            int main(void) {
              double slope = __enzyme_autodiff((void *)power, 2.0, 5);
              printf("%g %d %d", slope, taken > 0, taken - returned);
            }""",
        )
        plain_cc("-c", "pool.c", "-o", "pool.o")
        gradalog("cc", "-O2", "main.c", "pool.o", "-o", "main").refused("pool_get|allocator")
        write("pool.dl", 'allocator("pool_get", 0, "pool_put").')
        gradalog("cc", "-O2", "main.c", "pool.o", "--rules", "pool.dl", "-o", "main").succeeded()
        assert printed_numbers("./main") == [80, 1, 0]

    def test_derive_takes_a_rule_for_a_function_without_a_body(self, gradalog):
        write("f.c", "double gain(double); double f(double x) { return x * gain(x); }")
        gradalog("facts", "f.c", "--function", "f", "-o", "snapshot").succeeded()
        gradalog("derive", "snapshot").refused("`gain`")
        assert "no_rule" in Path("snapshot/derived/refusal.csv").read_text()
        rule = write("own.dl", 'partial("gain", 0, "10").')
        gradalog("derive", "snapshot", "--rules", rule).succeeded()
        rule.unlink()
        gradalog("emit", "snapshot", "-o", "f.o", "--header", "f.h").succeeded()
        write(
            "main.c",
            """#include <stdio.h>
            #include "f.h"
            double gain(double x) { return x + 1; }
            int main(void) { double d = 0, y = f_grad(3, &d, 1); printf("%g %g", y, d); }""",
        )
        plain_cc("main.c", "f.o", "-o", "main")
        assert printed_numbers("./main") == [12, 34]

    def test_derive_refuses_a_rule_that_comes_too_late(self, gradalog):
        write("f.c", self.SOURCE)
        gradalog("facts", "f.c", "--function", "f", "-o", "snapshot").succeeded()
        before, rule = contents("snapshot"), write("own.dl", 'inactive_function("bend").')
        gradalog("derive", "snapshot", "--rules", rule).refused("`bend`.*too late.*gradalog facts")
        assert contents("snapshot") == before


class TestCc:
    MAIN = """
    #include <stdio.h>
    #include "curve.h"
    double __enzyme_autodiff(void *, ...);
    int main(void) { printf("%g %d", __enzyme_autodiff((void *)curve, POINT), version()); }
    """

    @pytest.fixture(autouse=True)
    def sources(self, model):
        write("include/curve.h", "double curve(double); int version(void);")
        write("main.c", self.MAIN)
        write("curve.c", "double curve(double x) { return x * x * x; }")
        write("version.c", "int version(void) { return 7; }")

    def test_a_derivative_crosses_files_and_flags_pass_through(self, gradalog):
        Path("lib").mkdir()
        plain_cc("-shared", "-fPIC", "version.c", "-o", "lib/libversion.so")
        linking = ["-L", "lib", "-lversion", f"-Wl,-rpath,{Path('lib').resolve()}"]
        gradalog("cc", "-I", "include", "-DPOINT=2.0", "main.c", "curve.c", *linking).succeeded()
        assert printed_numbers("./a.out") == [12, 7]

    def test_objects_are_compiled_apart_and_linked(self, gradalog):
        flags = ["-O2", "-Iinclude", "-D", "POINT=3.0", "-include", "curve.c"]
        gradalog("cc", "-c", *flags, "main.c").succeeded()
        gradalog("cc", "-c", "version.c", "-o", "other.o").succeeded()
        gradalog("cc", "main.o", "other.o", "-o", "main").succeeded()
        assert printed_numbers("./main") == [27, 7]

    def test_c_and_ir_mix(self, gradalog):
        plain_cc("-O1", "-S", "-emit-llvm", "curve.c", "-o", "curve.ll")
        plain_cc("-O1", "-c", "-emit-llvm", "version.c", "-o", "version.bc")
        inputs = ["main.c", "curve.ll", "version.bc"]
        gradalog("cc", "-g", "-Iinclude", "-DPOINT=1.0", *inputs, "-o", "main").succeeded()
        assert printed_numbers("./main") == [3, 7]

    def test_a_program_without_requests_is_just_compiled(self, gradalog):
        write("plain.c", "int main(int count, char **words) { return 40 + count; }")
        gradalog("cc", "plain.c", "-o", "plain").succeeded()
        assert os.access("plain", os.X_OK)
        assert run("./plain", "one").status == 42


@pytest.mark.parametrize("command", ["cc", "grad", "facts", "derive", "emit"])
def test_help(command):
    assert f"usage: gradalog {command}" in gradalog_process(command, "--help").succeeded().out


def test_a_users_relation_may_have_the_name_of_an_internal_one(gradalog):
    write(
        "f.c", "double twice(double x) { return 2 * x; }\ndouble f(double x) { return twice(x); }"
    )
    text = '.decl cost(Name: symbol)\ncost("twice").\npartial(Name, 0, "7") :- cost(Name).'
    point = "f.c", "--function", "f", "--at", "x=1", "--rules"
    assert printed_gradient(gradalog("grad", *point, write("own.dl", text))) == {"x": 7}
    public = write("public.dl", ".decl partial(A: symbol, B: number, C: symbol)")
    gradalog("grad", *point, public).refused("`partial` is already declared")


def test_a_function_may_be_named_as_in_its_source(gradalog):
    text = """
    namespace a { double f(double x) { return 2 * x; } }
    namespace b { double f(double x) { return 3 * x; } }
    double only(double x) { return x * x; }
    """
    write("f.cpp", text)
    for name, slope in (("only", 10), ("b::f", 3)):
        outcome = gradalog("grad", "f.cpp", "--function", name, "--at", "x=5")
        assert printed_gradient(outcome) == {"x": slope}
    gradalog("emit", "f.cpp", "--function", "a::f", "-o", "f.ll").succeeded()
    assert "@f_grad(" in Path("f.ll").read_text()
    gradalog("emit", "f.cpp", "--function", "f", "-o", "f.ll").refused("_ZN1a1fEd, _ZN1b1fEd")
