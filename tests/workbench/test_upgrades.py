"""Snapshots and rule files of earlier releases give the same derivative, and no edit is lost."""

import json
import math
import shutil
from pathlib import Path

import pytest
from running import plain_cc, printed_numbers, write

from gradalog.workbench.pytest_plugin import Pins

# The files of `gradalog facts model.cpp --function model --rules own.dl` and `derive`, by path.
RELEASED = Path(__file__).with_name("snapshot_of_0.1.0.json")
# The same for a loop and a rule file of many public relations. Release 0.1.0 also wrote swing.h,
# and printed.txt is what main.c printed with its derivative.
PENDULUM = Path(__file__).with_name("pendulum_of_0.1.0.json")
REQUEST = ["model.cpp", "--function", "model", "--rules", "own.dl"]
MAIN = """
#include <stdio.h>
#include <stdlib.h>
double gain(double y) { return y; }
void *_Znwm(size_t size) { return malloc(size); }
void _ZdlPv(void *block) { free(block); }
double model_grad(double, double *, double, double *, double);
int main(void) { double x = 0, y = 0; model_grad(1, &x, 2, &y, 1); printf("%.17g %.17g", x, y); }
"""


def unpack(files):
    for name, text in json.loads(files.read_text(encoding="utf-8")).items():
        write(name, text)


@pytest.fixture
def released(gradalog):
    unpack(RELEASED)


@pytest.fixture
def current(gradalog, released):
    shutil.rmtree("snapshot")
    gradalog("facts", *REQUEST, "-o", "snapshot").succeeded()
    gradalog("derive", "snapshot").succeeded()


@pytest.fixture(params=["released", "current"])
def outdated(request):
    request.getfixturevalue(request.param)
    manifest = json.loads(text("manifest.json"))
    write("snapshot/manifest.json", json.dumps(manifest | {"built_in_rules": "older"}))


def text(name):
    return Path("snapshot", name).read_text()


def edit(name, old, new):
    assert old in text(name)
    write(f"snapshot/{name}", text(name).replace(old, new))


def contents():
    return {path: path.read_bytes() for path in Path("snapshot").rglob("*") if path.is_file()}


def gradient(gradalog):
    gradalog("emit", "snapshot", "-o", "model.o").succeeded()
    plain_cc(write("main.c", MAIN), "model.o", "-lm", "-o", "main")
    return printed_numbers("./main")


def test_a_released_snapshot_opens_with_every_command(gradalog, released, tmp_path):
    before = contents()
    assert gradient(gradalog) == pytest.approx([2 * math.cos(1), 10 * math.sin(1)])
    assert "%call4" in gradalog("query", "snapshot", "active(Value, _, _)").succeeded().out
    assert "active" in gradalog("why", "snapshot", "model.cpp:5").succeeded().out
    assert "model" in gradalog("types", "snapshot").succeeded().out
    gradalog("report", "snapshot", "-o", "page.html").succeeded()
    gradalog("diff", "snapshot", "snapshot").succeeded()
    Pins(tmp_path / "test_model.py", "test", update=True)("snapshot", "external")
    assert "<operator new>" in Path("pinned/test_model/test/external.csv").read_text()
    assert contents() == before

    gradalog("derive", "snapshot").succeeded()
    unedited = json.loads(text("facts/extracted.json"))["rows"]
    assert unedited == {name: sorted(text(f"facts/{name}.facts").splitlines()) for name in unedited}


@pytest.mark.parametrize(
    "commands",
    [
        ["emit snapshot -o swing.o"],
        ["derive snapshot --rules pendulum.dl", "emit snapshot -o swing.o"],
        ["emit pendulum.c --function swing --rules pendulum.dl -o swing.o"],
    ],
    ids=["snapshot", "snapshot derived again", "rule file"],
)
def test_released_files_give_the_released_derivative(gradalog, commands):
    unpack(PENDULUM)
    for command in commands:
        gradalog(*command.split()).succeeded()
    plain_cc("main.c", "swing.o", "-lm", "-o", "main")
    expected = [float(word) for word in Path("printed.txt").read_text().split()]
    assert printed_numbers("./main") == pytest.approx(expected, rel=1e-11)


def test_edits_outlast_an_upgrade(gradalog, outdated):
    edit("facts/external.facts", "sin\tsin", "sin\texp")
    write("snapshot/facts/switched_off.facts", "groups\n")
    edit("facts/flag.facts", "model.1:%arrayidx1\tnuw\n", "")
    Path("snapshot/facts.json").unlink()
    mine = ["facts/notes.txt", "derived/taped.csv.old", "rules/9-mine.dl"]
    for name in mine:
        write(f"snapshot/{name}", "mine")
    write("snapshot/module.ll", "; mine\n" + text("module.ll"))
    for options in ([], ["--disable", "recompute"], ["--rules", write("more.dl", "// more")]):
        gradalog("derive", "snapshot", *options).succeeded()
        assert "sin\texp" in text("facts/external.facts")
        assert "sin\tsin" not in text("facts/external.facts")
        assert "groups" in text("facts/switched_off.facts")
        assert "nuw" not in text("facts/flag.facts")
    assert [text(name) for name in mine] == ["mine"] * 3
    assert text("module.ll").startswith("; mine")
    assert gradient(gradalog) == pytest.approx([2 * math.sin(1), 10 * math.sin(1)])


def test_emit_uses_the_edits_of_an_outdated_snapshot(gradalog, outdated):
    edit("facts/external.facts", "sin\tsin", "sin\texp")
    assert gradient(gradalog) == pytest.approx([2 * math.sin(1), 10 * math.sin(1)])


def test_edits_that_clash_stop_with_the_files_whole(gradalog, current):
    edit("facts/external.facts", "sin\tsin", "sin\texp")
    edit("facts/extracted.json", r"sin\tsin", r"sin\tolder")
    before = contents()
    gradalog("derive", "snapshot").refused(r"external\.facts: you changed the row `sin  older`")
    assert contents() == before


def test_edited_derived_rows_are_not_dropped(gradalog, outdated):
    write("snapshot/derived/active.csv", mine := text("derived/active.csv") + "mine\t0\n")
    gradalog("emit", "snapshot", "-o", "model.o").refused(r"active\.csv: you edited it")
    assert "replaced-1" in gradalog("derive", "snapshot").succeeded().err
    assert text("replaced-1/derived/active.csv") == mine


def test_facts_keeps_the_edited_files_that_it_replaces(gradalog, current):
    assert not gradalog("facts", *REQUEST, "-o", "snapshot").succeeded().err
    edit("facts/external.facts", "sin\tsin", "sin\texp")
    edit("rules/1-own.dl", "10", "20")
    gradalog("derive", "snapshot").succeeded()
    edited = {name: text(name) for name in ("facts/external.facts", "rules/1-own.dl")}
    assert "1-own.dl" in gradalog("facts", *REQUEST, "-o", "snapshot").succeeded().err
    kept = Path("snapshot/replaced-1")
    assert {str(p.relative_to(kept)): p.read_text() for p in kept.glob("*/*")} == edited


def test_an_output_does_not_replace_what_an_input_is_made_of(gradalog, released):
    gradalog("emit", "snapshot", "-o", "snapshot/module.ll").refused("already an input")
    write("f.h", "double f(double);")
    write("f.c", '#include "f.h"\ndouble f(double x) { return x; }')
    outcome = gradalog("emit", "f.c", "--function", "f", "-o", "f.o", "--header", "f.h")
    outcome.refused(r"f\.c includes f\.h")
    assert Path("f.h").read_text() == "double f(double);"


def test_edits_that_contradict_the_module_are_named(gradalog, current):
    write("snapshot/facts/root.facts", "nobody\n")
    gradalog("emit", "snapshot", "-o", "model.o").refused(r"root\.facts: your edits do not fit")


def test_an_edit_holds_without_the_record_of_the_extracted_facts(gradalog):
    write("g.c", "double f(double x, double y) { return y * x * x; }")
    gradalog("facts", "g.c", "--function", "f", "-o", "snapshot").succeeded()
    Path("snapshot/facts.json").unlink()
    write(
        "snapshot/facts/argument_activity.facts",
        text("facts/argument_activity.facts").split("\n")[0],
    )
    gradalog("derive", "snapshot").succeeded()
    Path("snapshot/facts/extracted.json").unlink()
    found = gradalog("query", "snapshot", "argument_activity(Argument, _)").succeeded().out
    assert "%x" in found and "%y" not in found
