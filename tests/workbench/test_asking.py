"""`query`, `why` and `why-not`, and the proofs that messages quote."""

import json
import re
import sys
from pathlib import Path

import pytest
from running import run, write

from gradalog.extract.rule_set import Rules

pytestmark = pytest.mark.usefixtures("model")


def proof_in(out):
    return next(part for part in out.split("\n\n") if ".dl:" in part).splitlines()


def test_a_table_names_each_values_line(gradalog):
    table = gradalog("query", "s", "taped(Value, Reason)").succeeded().out.splitlines()
    assert table[0].split() == ["Value", "Reason", "source"]
    assert any(re.search(r"overwritten +model\.c:6 +load of x\[\]", row) for row in table)


def test_json_has_full_names_and_a_line_stands_for_its_values(gradalog):
    question = 'load("model.c:7", Address), !active("model.c:7", _, _)'
    (row,) = json.loads(gradalog("query", "s", question, "--json").succeeded().out)
    assert re.fullmatch(r"decay\S*:%\w+", row["Address"])
    assert gradalog("query", "s", 'argument_activity("x", "dup")').out == "yes\n"
    assert gradalog("query", "s", 'argument_activity("rate", "dup")').out == "no\n"


def test_why_a_line_is_taped_leads_to_the_store(gradalog):
    out = gradalog("why", "s", "model.c:6", "--is", "taped").succeeded().out
    assert re.search(r'model\.c:6 +taped\("%\w+", "overwritten"\) +rules/\S+\.dl:\d+', out)
    assert "is the store to x[]" in out
    assert "x[i] = sin(old)" in out
    assert len(out.splitlines()) < 55


def test_the_tree_is_folded_to_the_lines_asked_for(gradalog):
    def steps(*options):
        out = gradalog("why", "s", 'active("model.c:10", _, _)', *options).succeeded().out
        return len(proof_in(out))

    assert steps("--lines", "6") <= 6 < steps() <= 24 < steps("--all")


def test_why_a_line_has_no_derivative_leads_to_the_request(gradalog):
    out = gradalog("why", "s", "model.c:7", "--is", "inactive").succeeded().out
    assert re.search(r"load of rate\[\] .*inactive", out)
    assert re.search(r'no argument_activity\("%rate", "dup"\) +stops rules/', out)


def test_why_a_value_is_not_inactive(gradalog):
    out = gradalog("why-not", "s", "model.c:6", "--is", "inactive").succeeded().out
    assert "has a derivative" in out


def test_why_not_has_a_line_for_each_rule_of_the_users(gradalog):
    rules = """.decl my_choice(Value: value)
my_choice(Value) :- opcode(Value, "fdiv").
my_choice(Value) :- load(Value, _), !active(Value, _, _).
my_choice(Value) :- located(Value, _, Position), Position > 1000.
"""
    write("hot.dl", rules)
    out = (
        gradalog("why-not", "s", 'my_choice("model.c:6")', "--rules", "hot.dl", "--json")
        .succeeded()
        .out
    )
    steps = json.loads(out)
    found = {steps[number]["stops"]: steps[number] for number in steps[0]["reasons"]}
    assert list(found) == ["hot.dl:2", "hot.dl:3", "hot.dl:4"]
    assert (found["hot.dl:2"]["kind"], found["hot.dl:2"]["relation"]) == ("absent", "opcode")
    assert re.fullmatch(r"not \d+ > 1000", found["hot.dl:4"]["text"])


def test_the_line_of_a_for_stands_for_its_loop(gradalog):
    (loop,) = json.loads(gradalog("query", "s", "loop(Header, _, _)", "--json").out)
    out = gradalog("why-not", "s", "model.c:5", "--is", "redone", "--json").succeeded().out
    assert json.loads(out)[0]["row"] == [loop["Header"]]


def test_the_opposite_of_what_was_asked_is_explained_and_fails(gradalog):
    absent = gradalog("why", "s", 'argument_activity("rate", "dup")')
    present = gradalog("why-not", "s", 'argument_activity("x", "dup")')
    assert (absent.status, present.status) == (1, 1)
    assert absent.out.startswith("There is no such row")
    assert present.out.startswith("There is such a row")


def test_a_snapshot_answers_without_its_source(gradalog):
    Path("model.c").unlink()
    assert "load of x[]" in gradalog("why", "s", "model.c:6").succeeded().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["why", "s"], "and then a question"),
        (["why", "s", "modle.c:6"], r"it comes from model\.c"),
        (["why", "s", "model.c:2"], "nearest lines are"),
        (["why", "s", "model.c:6", "--is", "tapd"], "did you mean `taped`"),
        (["why", "s", "model.c:6", "--is", "mode"], "do not begin with a value"),
        (["why", "s", 'taped("%nothing", _)'], "nothing is named `%nothing`"),
        (["why", "s", "taped(V, _), load(V, _)"], "about one row"),
        (["query", "s", "taped(V)"], "has 2 column"),
        (["query", "absent", "taped"], "there is no absent"),
        (["query", ".", "taped"], "not a snapshot"),
        (["query", "s", "taped", "--jsno"], "no option --jsno"),
    ],
)
def test_a_bad_question(gradalog, arguments, message):
    gradalog(*arguments).refused(message)


def test_a_refusal_quotes_its_proof_down_to_the_input(gradalog):
    write("in.c", "double gain(double);\ndouble f(double x) {\nreturn gain(x * x); }")
    outcome = gradalog("emit", "in.c", "--function", "f", "-o", "f.ll")
    outcome.refused(r'no rule.*\n  by rules/\S+\.dl:\d+: .* <- argument_activity\("%x", "out"\)\n')


def test_an_endless_rule_is_named(gradalog, monkeypatch):
    write("own.dl", ".decl my_n(N: number) .output my_n\nmy_n(0).\nmy_n(N + 1) :- my_n(N).")
    Rules([Path("own.dl")])  # evaluates the tables, which the limit is too short for
    monkeypatch.setenv("GRADALOG_TIME_LIMIT", "0.5")
    outcome = gradalog("derive", "s", "--rules", "own.dl")
    outcome.refused(r"did not finish in 0\.5 s", r"own\.dl:3:1: `my_n` counts in a recursion")
    assert outcome.err.count("counts in a recursion") == 1


def test_an_ordinary_build_loads_none_of_this():
    script = (
        "import sys; from gradalog.cli.main import main;"
        "status = main(['emit', 's', '-o', 'f.ll']); print(*sys.modules); sys.exit(status)"
    )
    loaded = run(sys.executable, "-c", script).succeeded().out
    assert "gradalog.emit" in loaded
    assert not re.search(r"workbench|provenance|backends\.souffle", loaded)


def test_the_tutorials_proof_ends_at_the_row_that_mends_the_tape(gradalog, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2] / "examples" / "tutorial")
    request = ["model.c", "--function", "loss", "--wrt", "weights", "--rules", "slope.dl"]
    out = gradalog("why", *request, "model.c:11").succeeded().out
    assert re.search(r'(?s)taped\("%\w+", "overwritten"\).*no only_reads\("softplus"\)', out)


def test_a_mangled_name_is_shortened_and_can_be_asked_about(gradalog):
    write(
        "in.cpp",
        "namespace a { [[gnu::noinline]] double cube(double x) { return x * x * x; } }\n"
        'extern "C" double f(double x) { return a::cube(x) + 1; }',
    )
    request = ["in.cpp", "--function", "f"]
    table = gradalog("query", *request, 'opcode(Value, "fmul")').succeeded().out
    name = table.splitlines()[1].split()[0]
    assert re.fullmatch(r"cube#1:%\w+", name)
    assert f'active("{name}", 0,' in gradalog("why", *request, f'active("{name}", _, _)').out
