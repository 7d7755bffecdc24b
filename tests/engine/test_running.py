"""Bad facts, limits, interruption, and the shape of the rules that clingo gets."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gradalog.engine import DatalogError, Limits, evaluate

ENDLESS = ".decl n(X: number) .output n n(0). n(X + 1) :- n(X)."
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and prctl")


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"pair": [("a", 2**31)]}, "`Size` of `pair` needs an integer that fits in 32 bits"),
        ({"pair": [("a", 0), ("a", -(2**31) - 1)]}, "-2147483649"),
        ({"pair": [("a", "1")]}, "needs an integer"),
        ({"pair": [("a", True)]}, "needs an integer"),
        ({"pair": [(1, 1)]}, "needs a string"),
        ({"pair": [("a\tb", 1)]}, "escape_symbol"),
        ({"pair": [("a",)]}, "has 2 column"),
        ({"pairs": []}, "did you mean `pair`"),
    ],
)
def test_bad_facts(load, engine, facts, message):
    with pytest.raises(DatalogError, match=message):
        evaluate(load(".decl pair(Name: symbol, Size: number)"), facts, engine)


def test_unknown_engine_or_output(load):
    with pytest.raises(DatalogError, match="choose clingo or souffle"):
        evaluate(load(""), {}, "prolog")
    with pytest.raises(DatalogError, match="`r` is not declared"):
        evaluate(load(""), {}, outputs=["r"])


def test_missing_souffle(load, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADALOG_SOUFFLE", str(tmp_path / "absent"))
    with pytest.raises(DatalogError, match="not a program; install Soufflé"):
        evaluate(load(""), {}, "souffle")


def test_time_limit(load, engine, monkeypatch):
    monkeypatch.setenv("GRADALOG_TIME_LIMIT", "0.2")
    with pytest.raises(DatalogError, match=r"did not finish in 0\.2 s"):
        evaluate(load(ENDLESS), {}, engine)


def test_bad_limit(load, monkeypatch):
    monkeypatch.setenv("GRADALOG_TIME_LIMIT", "soon")
    with pytest.raises(DatalogError, match="GRADALOG_TIME_LIMIT is 'soon'"):
        evaluate(load(""), {})


@linux_only
def test_memory_limit(load):
    with pytest.raises(DatalogError, match="need more than 20 MB"):
        evaluate(load(ENDLESS), {}, limits=Limits(megabytes=20))


def test_overflowing_division(derive):
    rules = ".decl n(X: number) .decl out(X: number) out(A / B) :- n(A), n(B)."
    if os.uname().machine != "x86_64":
        pytest.skip("only x86 traps on this division")
    with pytest.raises(DatalogError, match="overflows"):
        derive(rules, n=[(-(2**31),), (-1,)])


def eventually(condition):
    for _ in range(6000):
        if result := condition():
            return result
        time.sleep(0.01)
    return None


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@linux_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_child_ends_with_its_parent(tmp_path, engine, stop):
    (tmp_path / "rules.dl").write_text(ENDLESS)
    script = (
        "import os, signal, sys; from gradalog.engine import evaluate, load_program;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "os.register_at_fork(after_in_child=lambda: print(os.getpid(), flush=True));"
        "evaluate(load_program([sys.argv[1]]), {}, sys.argv[2])"
    )
    command = [sys.executable, "-c", script, tmp_path / "rules.dl", engine]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as parent:
        child = int(parent.stdout.readline())
        parent.send_signal(stop)
        assert parent.wait() == -stop
    assert eventually(lambda: not is_running(child))


def clingo_rules(load, rules):
    schema = "".join(f".decl {name}(X: number, Y: number) " for name in "abcdr")
    return {rule for clause in load(schema + rules).translated["r"] for rule in clause.rules}


def test_long_bodies_become_binary_joins_of_live_variables(load):
    rules = clingo_rules(load, "r(V, Z) :- a(V, W), b(W, X), c(X, Y), d(Y, Z).")
    atoms = [re.findall(r"\w+\((.*?)\)", rule) for rule in rules]
    assert [[len(atom.split(",")) for atom in rule] for rule in atoms] == [[2, 2, 2]] * 3


def test_cross_products_are_put_off(load):
    written = clingo_rules(load, "r(W, Z) :- a(W, X), c(Y, Z), b(X, Y).")
    assert written == clingo_rules(load, "r(W, Z) :- a(W, X), b(X, Y), c(Y, Z).")


def test_alternatives_share_their_first_joins(load):
    assert len(clingo_rules(load, "r(W, Z) :- a(W, X), b(X, Y), (c(Y, Z); d(Y, Z)).")) == 3
