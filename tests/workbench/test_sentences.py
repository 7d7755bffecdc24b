"""The plain sentences that `why` opens with, and the tags that they come from."""

import json
import re
from pathlib import Path

import pytest
from running import write

from gradalog.extract.rule_set import load_rules
from gradalog.workbench.tags import read_tags

pytestmark = pytest.mark.usefixtures("model")
EXAMPLES = Path(__file__).parents[2] / "examples"

OWN = """\
/** A root that is taken again and again.
    @says {Call} is a root, with {Operands} operand.
    @says if slow_root(_, 2): This is never said.
    @says if operand(Call, 0, Argument): {Call} is taken of {Argument}.
    @because !active(Call, _, _)
    @remedy Move it out of line {Call.line} of {Call.function}.
    @absent {Call} is no root. */
.decl slow_root(Call: instruction, Operands: number)
slow_root(Call, 1) :- library_call(Call, "sqrt"), operand(Call, 0, _), !active(Call, _, _).
"""


@pytest.fixture
def told(gradalog):
    """The sentences and the remedies, each as one text."""

    def ask(*arguments):
        outcome = gradalog(*arguments, "--json")
        assert not outcome.err
        first = json.loads(outcome.out)[0]
        texts = [" ".join(first.get(key, ())) for key in ("says", "remedies")]
        assert not re.search(r"%|\w_\w+\(", texts[0])
        return texts

    return ask


def test_the_sentences_come_first_then_the_remedies_then_the_proof(gradalog):
    out = gradalog("why", "s", 'taped("model.c:6", _)').succeeded().out
    says, remedies, proof, *_ = out.split("\n\n")
    assert " ".join(says.split()) == (
        "`x[i]` on line 6 is saved on the tape. The derivative of `sin(...)` on line 8 needs it. "
        "The store to `x[i]` on line 8 may overwrite it before the reverse sweep gets there."
    )
    assert remedies.startswith("What you can do:\n- ")
    assert re.match(r"model\.c:6 +taped\(", proof)


@pytest.mark.parametrize(
    ("question", "says", "remedy"),
    [
        ("why model.c:7 --is reread", r"^`rate\[i\]` on line 7 is not read.* does not need it", ""),
        ("why model.c:6 --is active", "depend on the parameter `x`", "--wrt"),
        ("why model.c:7 --is inactive", "has no derivative. It depends on no input", "--wrt"),
        ("why-not model.c:6 --is reread", "not read again.* line 8 may overwrite it", "restrict"),
        ("why-not model.c:5 --is redone", r"not redone.*`srand\(...\)` on line 9", "Move `srand"),
        ("why model.c:5 --is cannot_redo", "^The loop on line 5 cannot be run again", "Move"),
        ('why-not taped(_,"merged")', "^$", "^$"),
    ],
)
def test_each_decision_has_sentences(told, question, says, remedy):
    command, *rest = question.split()
    found = told(command, "s", *rest)
    assert re.search(says, found[0])
    assert re.search(remedy, found[1])


def test_each_source_of_a_value_has_its_own_cause(told):
    source = """int srand(int);
    double f(double *restrict x, const int *at, int n) {
        double product = 1;
        for (int i = 0; i < n; i++) { product *= x[i]; srand(i); }
        return product;
    }
    __attribute__((noinline)) double square(double *x) { return x[0] * x[0]; }
    double g(double *restrict x, int i, int j) {
        x[i] = 2 * x[j];
        double y = square(x);
        x[j] = 0;
        return y;
    }
    double sin(double);
    double h(const double *restrict x, int n) {
        double sum = 0;
        for (int i = 0; i < n; i++) { sum += sin(2 * x[i]); srand(i); }
        return sum;
    }"""
    write("in.c", source)
    assert "`x[j]` on line 11 may overwrite" in told("why", "in.c", "--function=g", "in.c:7")[0]
    merged = told("why", "in.c", "--function=f", 'taped(_, "merged")')[0]
    assert re.match("`product` on line 4 is saved.* from an earlier iteration", merged)
    split = told("why", "in.c", "--function=square", "--mode=split", "in.c:7")[0]
    assert "between the halves" in split
    reread = told("why", "in.c", "--function=h", "reread(_)")[0]
    assert re.match(r"`x\[i\]` on line 17 is read again.* to get the product on line 17", reread)
    recomputed = told("why", "in.c", "--function=h", "in.c:17")[0]
    assert re.match(r"The product on line 17 is computed again.* `sin\(...\)`", recomputed)


@pytest.mark.parametrize(
    ("request_", "question"),
    [
        ("why heat.c --function misfit", 'taped("heat.c:20", "costly")'),
        ("why-not heat.c --function misfit", 'redone("heat.c:29")'),
        (
            "why tutorial/model.c --function loss --wrt weights --rules tutorial/slope.dl",
            'taped("model.c:11", "overwritten")',
        ),
    ],
)
def test_the_row_in_a_remedy_works(gradalog, told, tmp_path, monkeypatch, request_, question):
    monkeypatch.chdir(EXAMPLES)
    arguments = [*request_.split(), question]
    rules = tmp_path / "remedy.dl"
    rules.write_text(re.search("put `(.*?)`", told(*arguments)[1])[1])
    assert "such" in gradalog(*arguments, "--rules", str(rules)).out


def test_a_users_relation_has_sentences(gradalog, told):
    write("own.dl", OWN)
    gradalog("rules", "check", "own.dl").succeeded()
    says, remedy = told("why", "s", "model.c:7", "--is", "slow_root", "--rules", "own.dl")
    assert says.startswith(
        "`sqrt(...)` on line 7 is a root, with 1 operand. It is taken of `rate[i]` on line 7. "
        "It has no derivative."
    )
    assert remedy.endswith("Move it out of line 7 of decay.")
    absent = told("why-not", "s", "model.c:6", "--is", "slow_root", "--rules", "own.dl")
    assert absent == ["`x[i]` on line 6 is no root.", ""]
    reference = gradalog("rules", "reference", "--rules", "own.dl").succeeded().out
    assert "| A root that is taken again and again. |" in reference
    assert "@says" not in reference


def test_a_faulty_tag_is_an_error_of_rules_check(gradalog):
    tags = {
        "@says {Valeu} is odd.": "the gap {Valeu} names no column; did you mean `Value`?",
        "@remedy Look at {Value.file}.": "may end only in .line, .function or .array",
        "@because tapd(Value, _)": "did you mean `taped`?",
        "@says if taped(Value): Odd.": "`taped` has 2 column(s), not 1",
        "@says if taped(Value, _) Odd.": "write `@says if ROW, ROW: TEXT`",
        "@remdy Look.": "did you mean `remedy`?",
    }
    write("own.dl", "/** Odd.\n" + "\n".join(tags) + " */\n.decl my_odd(Value: value)\n")
    outcome = gradalog("rules", "check", "own.dl")
    assert outcome.status == 1
    assert outcome.err.count("own.dl:8:7: in the comment on `my_odd`: ") == len(tags)
    assert [message for message in tags.values() if message not in outcome.err] == []


def test_our_own_tags_are_sound():
    program = load_rules()
    faults = (read_tags(program, each)[1] for each in program.declarations.values())
    assert [fault for each in faults for fault in each] == []


def test_the_report_holds_the_sentences(gradalog):
    gradalog("report", "s").succeeded()
    assert "`x[i]` on line 6 is saved on the tape." in Path("report.html").read_text("utf-8")
