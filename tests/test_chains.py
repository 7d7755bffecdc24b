"""The mod/ref chains and the ranges decide the emitted code."""

import shutil
from pathlib import Path

import pytest
from running import run, write

from gradalog.extract import rule_set

LOOPS = Path(__file__).parent / "programs" / "loops"


def edit_chains(monkeypatch, old, new):
    chains = Path(shutil.copytree(rule_set.RULES_FOLDER, "rules")).resolve() / "memory/chains.dl"
    assert old in chains.read_text()
    write(chains, chains.read_text().replace(old, new))
    monkeypatch.setattr(rule_set, "RULES_FOLDER", chains.parent.parent)


def test_a_stencil_s_adjoints_are_gathered_only_because_its_loads_are_a_subchain(
    gradalog, monkeypatch
):
    def gathers_and_checks_values():
        source = LOOPS / "a_long_stencil.c"
        gradalog("cc", "-O2", "--no-cache", source, "-o", "case", "-lm").succeeded()
        run("./case").succeeded()
        asked = "stencil.c", "--function", "f", "gathered(Address, Loop, Row, Index)"
        return "arrayidx" in gradalog("query", *asked).out

    body = "for (int i = 1; i < n; i++) sum += x[i - 1] * x[i + 1];"
    write("stencil.c", f"double f(int n, double *x) {{ double sum = 0; {body} return sum; }}")
    assert gathers_and_checks_values()

    rule = """subchain(Object, Field, State, Member) :-
    forks(Object, Field, State), refers(Object, Field, State, Member)."""
    edit_chains(monkeypatch, rule, "")
    assert not gathers_and_checks_values()


def test_loads_are_read_again_only_because_their_subchain_joins_at_the_end(gradalog, monkeypatch):
    def tapes_and_checks_values():
        request = ["f.c", "--function", "f", "--disable", "iterations,checkpoints"]
        point = ["--at", "x=0.3,0.7,1.1,1.9", "n=4"]
        gradalog("grad", "--no-cache", *request, *point, "--check").succeeded()
        return "overwritten" in gradalog("query", *request, "taped(Value, Reason)").out

    loop = "for (int i = 1; i < n; i++) sum += x[i] * x[n - i];"
    write("f.c", f"double f(int n, double *x) {{ double sum = *x *= 2; {loop} return sum; }}")
    assert not tapes_and_checks_values()

    # The loads in the loop now seem to meet at the store that stands before it.
    at_the_store = 'chain_link(Object, Field, Scope, "modification").'
    edit_chains(monkeypatch, "position(Member, Scope, _).", at_the_store)
    assert tapes_and_checks_values()


@pytest.mark.parametrize(
    ("count", "body", "tapes"),
    [
        ("int", "for (int i = 0; i < n; i++) u[n + i] = u[i] * u[i];", False),
        ("unsigned long", "for (long i = 0; i != n; i++) u[n + i] = u[i] * u[i];", False),
        ("int", "for (int i = 0; i < n; i++) u[i] = u[n + i] * u[n + i];", True),
        ("int", "for (int i = 0; i < m; i++) u[n + i] = u[i] * u[i];", True),
        ("int", "for (int i = 0; i < n; i++) u[n + i] = u[2 * i] * u[2 * i];", True),
        ("int", "for (int i = 0; i < n; i++) u[n + i] = u[i] * u[i], u[m] = 0;", True),
        ("int", "for (int i = 0; i < n; i++) u[n + i] = u[i] * u[i];\nu[m] = 0;", True),
        ("unsigned", "for (unsigned i = 0; i < n; i++) u[n + i] = u[i] * u[i];", True),
    ],
)
def test_a_load_is_read_again_where_the_stores_stay_ahead_of_it(gradalog, count, body, tapes):
    write("f.c", f"void f(double *u, {count} n, int m) {{ {body} }}")
    found = gradalog("query", "f.c", "--function", "f", "taped(Value, Reason)").out
    assert ("overwritten" in found) == tapes
