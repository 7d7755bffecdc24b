"""`gradalog diff`, the pytest plugin, and snapshots that must stay whole."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from running import run, write

from gradalog.pytest_plugin import Pins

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
    run(*alone, "-p", "gradalog.pytest_plugin", "test_model.py", "--gradalog-update").succeeded()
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
    bare = ["env", "PATH=", "GRADALOG_CLANG=absent", sys.executable, "-m", "gradalog.driver"]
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
