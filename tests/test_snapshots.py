"""Small snapshots whose derived rows are pinned, and what they show about mod/ref chains.

A folder of tests/snapshots holds module.ll, manifest.json and pinned/*.csv. To add one, write its
module.ll, with `double f(double *restrict x, long n)` as analysing.py describes. Then run
`pytest tests/test_snapshots.py --update-snapshots`, which also rewrites the pinned rows.
"""

import ctypes
import json
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from analysing import Relations, built_in_rules, extract
from running import run

from gradalog.driver.snapshots.snapshot import read_snapshot, write_snapshot
from gradalog.engine import read_relations, souffle_path, write_relations
from gradalog.extract.rule_set import PUBLIC_FILES, RULES_FOLDER, VOCABULARY, Rules

SNAPSHOTS = Path(__file__).parent / "snapshots"
NAMES = sorted(path.parent.name for path in SNAPSHOTS.glob("*/module.ll"))
PINNED = ("chain_link", "finds", "subchain", "join", "reread", "taped")
REFERENCE, MODIFICATION = "reference", "modification"

needs_souffle = pytest.mark.skipif(
    souffle_path() is None, reason="Soufflé is neither on the PATH nor in GRADALOG_SOUFFLE"
)


@cache
def facts_of(name):
    return read_snapshot(SNAPSHOTS / name, [], "clingo")[0].facts


@cache
def relations(name):
    return Relations(facts_of(name), built_in_rules())


def update(name, scratch):
    """An existing manifest is kept: it shows that snapshots stay readable."""
    folder = SNAPSHOTS / name
    if not (folder / "manifest.json").exists():
        write_snapshot(scratch, extract((folder / "module.ll").read_text()), built_in_rules())
        manifest = json.loads((scratch / "manifest.json").read_text())
        del manifest["built_in_rules"]
        (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    shutil.rmtree(folder / "pinned", ignore_errors=True)
    write_relations(folder / "pinned", {n: relations(name).all[n] for n in PINNED}, ".csv")


@pytest.mark.parametrize("name", NAMES)
def test_pinned_rows(name, request, tmp_path):
    if request.config.getoption("--update-snapshots"):
        update(name, tmp_path)
    pinned = read_relations(SNAPSHOTS / name / "pinned", built_in_rules().program, PINNED, ".csv")
    derived = {relation: relations(name).all[relation] for relation in PINNED}
    assert derived == pinned, "if the change is meant, run pytest with --update-snapshots"


@pytest.mark.parametrize("name", NAMES)
def test_a_snapshot_is_all_that_emit_needs(gradalog, tmp_path, name):
    shutil.copytree(SNAPSHOTS / name, "snapshot")
    gradalog("derive", "snapshot").succeeded()
    gradalog("emit", "snapshot", "-o", "f.so").succeeded()
    f_grad = ctypes.CDLL(str(tmp_path / "f.so")).f_grad
    array = np.ctypeslib.ndpointer(np.float64)
    f_grad.argtypes, f_grad.restype = (
        [array, array, ctypes.c_long, ctypes.c_double],
        ctypes.c_double,
    )

    x, gradient, step = np.array([0.7, 1.3, -0.4, 1.9]), np.zeros(4), 1e-6
    f_grad(x.copy(), gradient, 3, 1)
    ahead, behind = (
        np.array([f_grad(x + sign * step * unit, np.zeros(4), 3, 0) for unit in np.eye(4)])
        for sign in (1, -1)
    )
    assert gradient.any()
    assert gradient == pytest.approx((ahead - behind) / (2 * step), abs=1e-7)


@needs_souffle
@pytest.mark.parametrize("name", NAMES)
def test_souffle_derives_every_relation_alike(name):
    assert Relations(facts_of(name), Rules(engine="souffle")).all == relations(name).all


@needs_souffle
@pytest.mark.parametrize("name", NAMES)
def test_souffle_runs_the_rule_files_as_they_are(gradalog, name):
    shutil.copytree(SNAPSHOTS / name, "snapshot")
    gradalog("derive", "snapshot").succeeded()
    Path("out").mkdir()
    done = run(souffle_path(), "-F", "snapshot/facts", "-D", "out", RULES_FOLDER / "main.dl")
    warnings = [line for line in done.succeeded().err.splitlines() if line.startswith("Warning")]
    # Users' rule files and preparation give the rows of these relations.
    given = [f" in {path.name}:" for path in (*PUBLIC_FILES, VOCABULARY)]
    given += [r"relation starred_helper ", r"relation \w+ in callers.dl:"]
    assert [line for line in warnings if not re.search("|".join(given), line)] == []
    ours, theirs = (
        {path.name: sorted(path.read_text().splitlines()) for path in Path(folder).glob("*.csv")}
        for folder in ("snapshot/derived", "out")
    )
    assert ours["chain_link.csv"]
    assert {name: theirs[name] for name in ours} == ours


class Chain:
    """Of the array `x`, which is one region."""

    def __init__(self, name):
        rows = relations(name).rows
        self.links = dict(rows("chain_link", "%x", 0))
        self.finds = dict(rows("finds", "%x", 0))
        self.joins = dict(rows("join", "%x", 0))
        self.subchains = {}
        for state, member in rows("subchain", "%x", 0):
            self.subchains.setdefault(state, set()).add(member)


def test_two_loads_form_a_subchain():
    chain = Chain("two_loads")
    assert chain.links == {"%a": REFERENCE, "%b": REFERENCE}
    assert chain.finds == {"%a": "(body)", "%b": "(body)"}
    assert chain.subchains == {"(body)": {"%a", "%b"}}
    assert chain.joins == {"(body)": "(body)"}


def test_a_single_load_forms_none():
    chain = Chain("single_load")
    assert chain.links == {"%a": REFERENCE}
    assert chain.finds == {"%a": "(body)"}
    assert chain.subchains == chain.joins == {}


@pytest.mark.parametrize("name", ["loads_around_store", "loads_around_call"])
def test_a_writer_separates_the_loads_on_its_two_sides(name):
    chain, writer = Chain(name), "entry#4"
    assert chain.links[writer] == MODIFICATION
    assert chain.finds[writer] == "(body)"
    assert chain.finds["%c"] == chain.finds["%d"] == writer
    assert chain.subchains == {"(body)": {"%a", "%b"}, writer: {"%c", "%d"}}
    assert chain.joins == {"(body)": writer, writer: "(body)"}


def test_a_branch_that_only_loads_is_one_reference():
    chain = Chain("branch_with_loads")
    assert chain.links["entry(branch)"] == REFERENCE
    assert chain.finds["%d"] == "else(arm)"
    assert chain.subchains == {"(body)": {"%a", "entry(branch)", "%e"}, "then(arm)": {"%b", "%c"}}
    assert chain.joins == {"(body)": "(body)", "then(arm)": "then(arm)"}


def test_a_branch_with_a_store_is_a_modification():
    chain = Chain("branch_with_store")
    assert chain.links["entry(branch)"] == MODIFICATION
    assert (chain.finds["%a"], chain.finds["%e"]) == ("(body)", "entry(branch)")
    assert chain.finds["%d"] == "else(arm)"
    assert chain.subchains == {"then(arm)": {"%b", "%c"}}
    assert chain.joins == {"then(arm)": "then#3"}


def test_a_loop_that_only_loads_is_one_reference():
    chain = Chain("loop_with_loads")
    assert chain.links["loop(loop)"] == REFERENCE
    assert chain.finds["%last"] == "(body)"
    assert chain.subchains == {
        "(body)": {"%first", "loop(loop)", "%last"},
        "loop(body)": {"%a", "%b"},
    }
    assert chain.joins == {"(body)": "(body)", "loop(body)": "loop(body)"}


@pytest.mark.parametrize("name", ["loop_with_store", "loop_with_writing_call"])
def test_a_loop_with_a_writer_is_a_modification(name):
    chain, writer = Chain(name), "loop#6"
    assert chain.links["loop(loop)"] == chain.links[writer] == MODIFICATION
    assert (chain.finds["%first"], chain.finds["%last"]) == ("(body)", "loop(loop)")
    assert chain.subchains == {"loop(body)": {"%a", "%b"}}
    assert chain.joins == {"loop(body)": writer}
    assert relations(name).rows("taped") == {("%a", "overwritten"), ("%b", "overwritten")}


def test_a_load_after_the_last_modification_is_read_again():
    found = relations("store_before_loop")
    assert Chain("store_before_loop").finds["loop(loop)"] == "entry#0"
    assert found.firsts("reread") == {"%a"}
    assert not found.rows("taped")
    assert not found.rows("uses_tape")


def test_a_load_before_a_modification_is_taped():
    found = relations("store_after_loop")
    assert Chain("store_after_loop").finds["loop(loop)"] == "(body)"
    assert found.rows("taped") == {("%a", "overwritten")}
    assert not found.rows("reread")
    assert found.rows("uses_tape")
