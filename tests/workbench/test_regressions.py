"""`gradalog diff`, the pytest plugin, and snapshots that must stay whole."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from running import run, write

from gradalog.workbench.pytest_plugin import Pins

pytestmark = pytest.mark.usefixtures("model")


def test_equal_snapshots_have_no_differences(gradalog):
    shutil.copytree("s", "t")
    shutil.rmtree("t/derived")
    assert gradalog("diff", "s", "t").succeeded().out == ""


def test_rows_gained_and_lost_by_relation(gradalog):
    gradalog("facts", "model.c", "--function", "decay", "--wrt", "x,rate", "-o", "t").succeeded()
    forth = gradalog("diff", "s", "t", "--relations", "varied_memory,opcode")
    assert forth.status == 1
    assert re.fullmatch(r"varied_memory: 1 gained, 0 lost\n  \+ decay\S*:%rate\n", forth.out)
    back = json.loads(gradalog("diff", "t", "s", "--json").out)
    assert back["active"]["lost"]
    assert not back["active"]["gained"]
    assert "useful" not in back


def test_rows_of_older_rules_are_compared_as_they_were_stored(gradalog):
    shutil.copytree("s", "old")
    manifest = json.loads(Path("old/manifest.json").read_text())
    write("old/manifest.json", json.dumps(manifest | {"built_in_rules": "older"}))
    write("old/derived/retired.csv", "a\t1\r\n\r\n")
    assert gradalog("diff", "old", "s").out == "retired: 0 gained, 1 lost\n  - a  1\n"


def test_a_bad_diff(gradalog):
    gradalog("diff", "s").refused("two snapshot folders")
    gradalog("diff", "s", "s", "--relations", "tapd").refused("did you mean `taped`")
    shutil.copytree("s", "t")
    write("t/derived/taped.csv", "one column\n")
    gradalog("diff", "s", "t").refused(r"t/derived/taped\.csv:1")


def test_the_plugin_pins_rows_and_updates_them_on_request(tmp_path):
    test = "def test_x(pin_relations): pin_relations('model.c', ['active'], function='decay')"
    write("test_model.py", test)
    alone = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest"]
    plugin = "gradalog.workbench.pytest_plugin"
    run(*alone, "-p", plugin, "test_model.py", "--gradalog-update").succeeded()
    pinned = Path("pinned/test_model/test_x/active.csv").read_text()

    pin_relations = Pins(tmp_path / "test_model.py", "test_x", update=False)
    pin_relations("model.c", "active", function="decay")
    with pytest.raises(pytest.fail.Exception, match=r"(?s)active: 0 gained, \d+ lost.*-update"):
        pin_relations("s", "active")
    with pytest.raises(pytest.fail.Exception, match="nothing is pinned"):
        pin_relations("s", "taped")
    assert Path("pinned/test_model/test_x/active.csv").read_text() == pinned


def test_a_snapshot_needs_neither_compiler_nor_source(gradalog):
    Path("model.c").unlink()
    shutil.rmtree("s/facts")
    bare = ["env", "PATH=", "GRADALOG_CLANG=absent", sys.executable, "-m", "gradalog.cli"]
    run(*bare, "derive", "s").succeeded()
    run(*bare, "emit", "s", "-o", "decay.o").succeeded()
    assert b"decay_grad" in Path("decay.o").read_bytes()


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_an_interrupted_write_leaves_the_old_snapshot(gradalog, monkeypatch):
    before, real = contents("s"), os.replace

    def interrupted(source, target):
        if Path(source).parts[-2:] == ("new", "manifest.json"):
            raise KeyboardInterrupt
        real(source, target)

    monkeypatch.setattr(os, "replace", interrupted)
    assert gradalog("derive", "s", "--disable", "all").status == 130
    assert contents("s") == before


@pytest.mark.parametrize(
    ("file", "command"), [("derived/term.csv", "emit"), ("facts/operand.facts", "derive")]
)
def test_a_file_that_has_lost_rows_is_refused(gradalog, file, command):
    *kept, _ = Path("s", file).read_text().splitlines(keepends=True)
    write(f"s/{file}", "".join(kept))
    output = ["-o", "decay.o"] if command == "emit" else []
    gradalog(command, "s", *output).refused(rf"s/{file}:{len(kept) + 1}: .*{len(kept) + 1} rows")


def test_an_edited_copy_of_a_rule_file_takes_effect(gradalog):
    write("f.c", "double g(double); double f(double x) { return g(x * x); }")
    write("g.dl", 'partial("g", 0, "1").')
    gradalog("facts", "f.c", "--function", "f", "--rules", "g.dl", "-o", "t").succeeded()
    gradalog("derive", "t").succeeded()
    write("t/rules/1-g.dl", 'partial("g", 0, "cos(x0)").')
    for _ in range(2):
        gradalog("emit", "t", "-o", "f.ll").succeeded()
        assert "cos" in Path("f.ll").read_text()
        gradalog("derive", "t").succeeded()
    gradalog("derive", "t", "--rules", "g.dl").refused(r"1-g\.dl:1.*given too.* g\.dl:1")


def test_a_changed_source_draws_a_warning(gradalog):
    assert not gradalog("why", "s", "model.c:6").succeeded().err
    write("model.c", "\n" + Path("model.c").read_text())
    assert "model.c has changed" in gradalog("why", "s", "model.c:6").succeeded().err


def test_a_test_may_pin_a_relation_twice(tmp_path):
    for update in (True, False):
        pin_relations = Pins(tmp_path / "test_model.py", "test_x", update)
        pin_relations("s", "active")
        pin_relations("model.c", "active", function="decay", wrt="rate")
    with pytest.raises(pytest.fail.Exception, match="did you mean `active`"):
        pin_relations("s", "activ")
