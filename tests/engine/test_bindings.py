"""Soufflé's Python bindings, on a rule set that is small enough to compile in a test."""

import shutil

import pytest

from gradalog.engine import DatalogError, Limits, escape_symbol, evaluate, souffle_path
from gradalog.engine.backends.souffle import Bindings

RULES = """
.decl edge(From: symbol, To: symbol) .decl start(Node: symbol) .decl step(Size: number)
.decl reached(Node: symbol) .decl ratio(X: number) .decl any() .decl n(X: number)
.input edge
reached(Node) :- start(Node) ; reached(From), edge(From, Node).
ratio(2147483647 + 7 / Exits) :- reached(Node), Exits = count : edge(Node, _).
any() :- reached(_).
n(0). n(X + Size) :- n(X), step(Size).
"""
ODD = [escape_symbol(text) for text in ["tab\t", 'a "quote"', "back\\slash", "line\nend", "", "é"]]

needs_souffle = pytest.mark.skipif(
    souffle_path() is None, reason="Soufflé is neither on the PATH nor in GRADALOG_SOUFFLE"
)


@needs_souffle
@pytest.mark.skipif(not shutil.which("swig"), reason="swig is not installed")
def test_the_bindings_are_compiled_once_and_give_clingos_rows(load, monkeypatch):
    program, facts = (
        load(RULES + 'start("a").'),
        {"edge": list(zip(["a", *ODD], ODD, strict=False))},
    )
    everything = list(program.declarations)
    expected = evaluate(program, facts, "clingo", everything)
    monkeypatch.setenv("GRADALOG_SOUFFLE_MODE", "bindings")
    assert evaluate(program, facts, "souffle", everything) == expected
    assert {name for (name,) in expected["reached"]} == {"a", *ODD}

    # From here on, `souffle` itself can only fail.
    monkeypatch.delenv("GRADALOG_SOUFFLE_MODE")
    monkeypatch.setenv("GRADALOG_SOUFFLE", shutil.which("false"))
    other_rows = load(RULES + 'start("z").')
    assert evaluate(other_rows, facts, "souffle", ["reached"]) == {"reached": [("z",)]}
    with pytest.raises(DatalogError, match="did not finish"):
        evaluate(program, {"step": [(1,)]}, "souffle", ["n"], limits=Limits(seconds=0.5))
    with pytest.raises(DatalogError, match="Soufflé failed"):
        evaluate(load(RULES + "any() :- n(1)."), facts, "souffle", ["any"])

    bindings = Bindings(program)
    assert bindings.are_compiled()
    assert not bindings.are_compiled(level=1)
    next(bindings.folder.glob("*.so")).write_bytes(b"damaged")
    assert not bindings.are_compiled()


@needs_souffle
def test_without_swig_the_interpreter_serves(load, monkeypatch, tmp_path):
    program = load(RULES + 'start("a").')
    monkeypatch.setenv("GRADALOG_SOUFFLE", str(souffle_path().absolute()))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert evaluate(program, {}, "souffle", ["any"]) == {"any": [()]}
    with pytest.raises(DatalogError, match="need swig"):
        Bindings(program).compile(souffle_path())


def test_rows_are_no_part_of_what_is_compiled(load):
    one, other = (Bindings(load(RULES + rows)) for rows in ['start("a").', "step(2)."])
    assert one.folder == other.folder != Bindings(load(RULES + "any() :- n(1).")).folder


def test_a_bad_mode(load, monkeypatch):
    monkeypatch.setenv("GRADALOG_SOUFFLE", shutil.which("false"))
    monkeypatch.setenv("GRADALOG_SOUFFLE_MODE", "fast")
    with pytest.raises(DatalogError, match="choose bindings or interpreter"):
        evaluate(load(""), {}, "souffle")
