"""What users state of the types and the effects of functions without a body."""

from functools import cache

import pytest
from analysing import analyse
from running import printed_gradient, write

from gradalog.base.errors import InputError
from gradalog.extract.rule_set import Rules

ROWS = """
inactive_function(F) :- F = "unknown" ; F = "pure" ; F = "spares" ; F = "tidy" ; F = "other".
only_reads("pure"). only_reads("has_body").
only_reads_argument("spares", 0).
only_reads_argument("tidy", 0). only_touches_arguments("tidy").
only_reads_argument("other", 1). only_touches_arguments("other").
argument_type("unknown", 1, "float"). result_type("table", "double").
"""
CALL = """
@g = global double 0.0
declare void @CALLEE(ptr, ptr)
define double @f(ptr noalias %x) {
entry:
  %scratch = alloca [16 x i8]
  %a = load double, ptr %x
  %b = load double, ptr @g
  %c = load double, ptr %scratch
  call void @CALLEE(ptr %x, ptr SECOND)
  ret double %a
}
"""


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    return Rules([write(tmp_path_factory.mktemp("rules") / "own.dl", ROWS)])


@cache
def after_calling(callee, rules, second="%scratch"):
    text = CALL.replace("CALLEE", callee).replace("SECOND", second)
    return analyse(text, rules=rules)


@pytest.mark.parametrize(
    ("callee", "second", "overwritten"),
    [
        ("unknown", "%scratch", {"%a", "%b", "%c"}),
        ("pure", "%scratch", set()),
        ("spares", "%scratch", {"%b", "%c"}),
        ("tidy", "%scratch", {"%c"}),
        ("other", "%scratch", {"%a"}),
        ("tidy", "%x", {"%a"}),
    ],
)
def test_what_a_call_may_overwrite(rules, callee, second, overwritten):
    assert after_calling(callee, rules, second).firsts("may_be_overwritten") == overwritten


def test_a_body_has_the_last_word(rules):
    body = "define void @has_body(ptr %p, ptr %q) {\nentry:\nstore double 0.0, ptr %p\nret void\n}"
    text = CALL.replace("declare void @CALLEE(ptr, ptr)", body).replace("CALLEE", "has_body")
    found = analyse(text.replace("SECOND", "null"), rules=rules)
    assert "%a" in found.firsts("may_be_overwritten")


def test_effects_alone_do_not_stand_for_a_derivative(rules):
    text = """declare double @has_body(double)
        define double @f(double %x) {
        entry:
          %y = call double @has_body(double %x)
          ret double %y
        }"""
    assert analyse(text, rules=rules).rows("refusal") == {("%y", "no_rule", "has_body")}


def test_types_reach_the_memory(rules):
    assert "float" in after_calling("unknown", rules).firsts("object_holds", "%scratch")
    assert "float" not in after_calling("pure", rules).firsts("object_holds", "%scratch")
    text = """declare ptr @table()
        define double @f(double %x) {\nentry:\n%t = call ptr @table()\nret double %x }"""
    assert analyse(text, rules=rules).firsts("object_holds", "%t") == {"double"}


def test_a_misspelt_type(tmp_path):
    with pytest.raises(InputError, match="`f` is said to point to `dubble`"):
        Rules([write(tmp_path / "own.dl", 'argument_type("f", 0, "dubble").')])


def test_the_gradient_is_right_where_a_spared_array_is_read_again(gradalog):
    write(
        "in.c",
        """void blur(const double *from, double *to) { to[0] = from[0] + from[1]; }
        void blur_keep(const double *from, double *d, double *to, double *e) { blur(from, to); }
        void blur_back(const double *from, double *d_from, double *to, double *d_to) {
            d_from[0] += d_to[0], d_from[1] += d_to[0], d_to[0] = 0;
        }
        double f(const double *restrict x, int n) {
            double sum = 0, t = 1;
            for (int i = 0; i < n; i++) sum += t * x[i] * x[i], blur(x + i, &t);
            return sum;
        }""",
    )
    write(
        "own.dl",
        'reverse_rule("blur", "blur_keep", "blur_back").'
        'only_reads_argument("blur", 0). only_touches_arguments("blur").',
    )
    request = ["in.c", "--function", "f", "--rules", "own.dl"]
    gradient = printed_gradient(gradalog("grad", *request, "--at", "x=2,3,5", "n=2"))
    assert gradient == {"x[0]": 2 * 2 + 3 * 3, "x[1]": 3 * 3 + 2 * 3 * 5, "x[2]": 0}
    question = 'load(Load, Address), target(Address, "x"), may_be_overwritten(Load)'
    assert gradalog("query", *request, question).succeeded().out == "no rows\n"
