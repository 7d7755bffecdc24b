"""`gradalog rules check`, `profile` and `reference`."""

import json
import re
from pathlib import Path

import pytest
from running import write

from gradalog.workbench.reference import reference_text

ROOT = Path(__file__).parents[2]

LIBRARY = """\
#include <math.h>
struct dual { double value, tangent; };
#ifndef OFFSET
#define OFFSET 0
#endif
float hill(float x, int power, float scale) { return (scale + OFFSET) * powf(x * x + 1, power); }

/* y = a * x * x, elementwise */
void squares(double *y, const double *x, double a, int n) {
    for (int i = 0; i < n; i++) y[i] = a * x[i] * x[i];
}
void squares_tangent(double *y, double *d_y, const double *x, double *d_x, double a, double d_a,
                     int n) {
    for (int i = 0; i < n; i++) d_y[i] = (d_a * x[i] + 2 * a * d_x[i]) * x[i];
    squares(y, x, a, n);
}
void squares_keep(double *y, double *d_y, const double *x, double *d_x, double a, int n) {
    squares(y, x, a, n);
}
double squares_back(double *y, double *d_y, const double *x, double *d_x, double a, int n) {
    double d_a = 0;
    for (int i = 0; i < n; i++) {
        d_x[i] += 2 * a * x[i] * d_y[i];
        d_a += x[i] * x[i] * d_y[i];
#ifndef FORGET
        d_y[i] = 0;
#endif
    }
    return d_a;
}
"""
RULES = """\
partial("hill", 0, "2 * x0 * x1 * y / (x0 * x0 + 1)").
partial("hill", 2, "y / x2").
forward_rule("squares", "squares_tangent").
reverse_rule("squares", "squares_keep", "squares_back").
inactive_function("sqares").
"""


def test_every_error_comes_in_one_run_with_its_column(gradalog):
    lines = {
        '\ufeffpartail("a", 0, "1").': r"1:1: .*did you mean `partial`",
        'partial("a", 0 "1").': r"2:16: unexpected",
        'partial("b",\t0, "epx(x0)").': r"3:17: .*did you mean `exp`",
        'function_like("c", "lgo").': r"4:20: .*did you mean `log`",
        'partial("d", 0, "1")': r"5:\d+: the statement ends early",
        "inactive_function(X).": r"6:19: variable `X` is unbound",
        'argument_type("f", 0, "dubble").': r"7:23: .*did you mean `double`",
        ".comp X {}": r"8:1: .*components are unsupported",
    }
    write("own.dl", "\r\n".join(lines))
    errors = gradalog("rules", "check", "own.dl").refused().err.splitlines()
    for error, pattern in zip(errors, lines.values(), strict=True):
        assert re.match(rf"own\.dl:{pattern}", error)


def test_right_rules_agree(gradalog):
    write("library.c", LIBRARY)
    write("own.dl", RULES)
    out = gradalog("rules", "check", "own.dl", "library.c").succeeded().out
    assert len(re.findall("agrees with finite differences", out)) == 2 + 3 + 3
    assert re.search(r"own\.dl:5:19: .*`sqares`; did you mean `squares`", out)


def test_wrong_rules_are_caught_argument_by_argument(gradalog):
    write("library.c", LIBRARY)
    write("own.dl", RULES)
    outcome = gradalog("rules", "check", "own.dl", "library.c", "-DFORGET", "-DOFFSET=0.02f")
    wrong = re.findall(r"own\.dl:(\d):1: the slope of `(\w+)`.* in (\w+) DIFFERS", outcome.out)
    assert wrong == [("2", "hill", "scale"), ("4", "squares", "y")]
    assert outcome.status == 1


def test_without_inputs_it_tests_what_the_linker_finds(gradalog):
    write("own.dl", 'partial("hypot", 1, "sqrt(x1 * x1) / y").\npartial("no_such", 0, "1").')
    outcome = gradalog("rules", "check", "own.dl")
    assert re.search(r"`hypot`.* DIFFERS .* x1=-", outcome.out), "it is right only for x1 > 0"
    assert re.search(r"`no_such`.* is not tested: undefined symbol", outcome.out)
    gradalog("rules", "check", "own.dl", "--function", "hypot", "--at", "x0=3", "x1=4").succeeded()


def test_a_function_that_ends_the_process_is_reported(gradalog):
    write("in.c", "void _exit(int); float hill(float x, int power, float scale) { _exit(3); }")
    write("own.dl", RULES)
    outcome = gradalog("rules", "check", "own.dl", "in.c")
    assert outcome.status == 1
    assert "ended with status 3" in outcome.out


@pytest.mark.usefixtures("model")
def test_the_profile_finds_a_wasteful_rule(gradalog):
    rule = "my_triple(A, B, C) :- opcode(A, _), opcode(B, _), opcode(C, _)."
    write("slow.dl", f".decl my_triple(A: value, B: value, C: value) .output my_triple\n{rule}")
    out = gradalog("rules", "profile", "s", "--rules", "slow.dl", "--json").succeeded().out
    largest = max(json.loads(out)["rules"], key=lambda each: each["stored"])
    assert (largest["relation"], largest["rule"]) == ("my_triple", "slow.dl:2")
    assert largest["stored"] >= largest["rows"] > 5000


def test_the_relation_reference_is_fresh():
    is_fresh = (ROOT / "docs" / "relations.md").read_text(encoding="utf-8") == reference_text()
    assert is_fresh, "run `gradalog rules reference -o docs/relations.md`"


def test_the_public_relations_keep_their_columns():
    public = re.findall(r"`(\w+)\((.*?)\)` \| \*\*public", reference_text())
    kinds = {name: "".join(re.findall(r": (\w)", columns)) for name, columns in public}
    promised = {
        "partial": "sns", "inactive_function": "s", "allocator": "sns", "freed_argument": "sn",
        "shadow_allocator": "sss", "function_like": "ss", "inactive_global": "s",
        "forward_rule": "ss", "reverse_rule": "sss", "argument_type": "sns", "result_type": "ss",
        "only_reads": "s", "only_reads_argument": "sn", "only_touches_arguments": "s",
        "recompute": "sn", "checkpoint_loop": "sn",
    }  # fmt: skip
    assert promised.items() <= kinds.items()
    pages = *(ROOT / "docs" / "guide").glob("*.md"), ROOT / "docs" / "reference" / "tables.md"
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert [name for name in kinds if not re.search(rf"`{name}[(`]", manual)] == []


def test_a_rule_that_drops_its_seed_or_changes_the_result(gradalog):
    source = """
    struct dual { double value, tangent; };
    double f(double x) { return x * x; }
    struct dual other_value(double x, double dx) { return (struct dual){42, 2 * x * dx}; }
    void keep(double x) {}
    double no_seed(double x, double seed) { return 2 * x; }
    """
    write("f.c", source)
    write("own.dl", 'forward_rule("f", "other_value").\nreverse_rule("f", "keep", "no_seed").')
    outcome = gradalog("rules", "check", "own.dl", "f.c")
    assert re.search(r"own\.dl:1:1: the result of `f`.* DIFFERS; .* it is 42,", outcome.out)
    assert re.search(r"own\.dl:2:1: the slope of `f`.* DIFFERS", outcome.out)
    assert outcome.status == 1


def test_rows_that_have_no_effect_are_counted(gradalog):
    write("f.cpp", 'namespace lib { double f(double x) { return x; } }\nextern "C" void g(int) {}')
    write("own.dl", 'partial("lib::f", 0, "1").\nonly_reads_argument("g", 1). only_reads("h").')
    out = gradalog("rules", "check", "own.dl", "f.cpp").succeeded().out
    assert "own.dl:1:1: the slope of `_ZN3lib1fEd` in x agrees" in out
    assert "neither define nor call `h`" in out
    assert "`g` has no argument 1" in out
    assert out.endswith("2 row(s) have no effect on these inputs.\n")


def test_a_cycle_through_our_negations_is_blamed_on_the_rule_that_closes_it(gradalog):
    write("own.dl", "\ninactive_function(F) :- active_opaque(C), direct_call(C, F).")
    (error,) = gradalog("rules", "check", "own.dl").refused().err.splitlines()
    assert re.match(r"own\.dl:2:1: .*depends on itself.*inactive_function", error)


def test_the_reference_does_not_replace_a_rule_file(gradalog):
    write("own.dl", RULES)
    gradalog("rules", "reference", "-o", "own.dl").refused(r"must end in \.md")
    assert Path("own.dl").read_text() == RULES
