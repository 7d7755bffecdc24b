"""The clones that preparation makes, and their cache."""

import pytest
from analysing import built_in_rules

from gradalog.base.errors import InputError
from gradalog.extract.frontends.inputs import link_inputs, open_program
from gradalog.extract.prepare import CloneCache
from gradalog.ir.llvm import Native
from gradalog.ir.module import Module

SOURCE = """
define double @square(double %x) noinline {
  %y = fmul double %x, %x
  ret double %y
}
define double @f(double %x) {
  %once = call double @square(double %x)
  %twice = call double @square(double %once)
  ret double %twice
}
"""


@pytest.fixture
def program():
    return open_program(Native(SOURCE))


@pytest.fixture
def clones():
    return CloneCache(built_in_rules())


def test_entries_are_kept_by_function_and_mode(program, clones):
    first = clones.get(program, "f", "reverse")
    assert clones.get(program, "f", "reverse") is first
    assert clones.get(program, "f", "forward") is not first
    assert clones.get(program, "square", "reverse") is not first
    assert len(clones.entries) == 3


def test_each_call_site_has_a_clone_that_knows_its_origin(program, clones):
    prepared = clones.get(program, "f", "reverse")
    body = Module(prepared.text).function(prepared.root).instructions()
    callees = {each.callee_name for each in body if each.callee_name}
    assert prepared.origins[prepared.root] == "f"
    assert [prepared.origins[name] for name in callees] == ["square", "square"]


def test_clearing_prepares_afresh(program, clones):
    first = clones.get(program, "f", "reverse")
    clones.entries.clear()
    assert len(clones.entries) == 0
    again = clones.get(program, "f", "reverse")
    assert again is not first
    assert again == first


def test_the_program_is_left_as_it_was(program, clones):
    before = str(program)
    clones.get(program, "f", "reverse")
    assert str(program) == before


def test_a_request_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    source = tmp_path / "model.c"
    source.write_text("double sin(double); double f(double x) { return sin(x) * sin(2 * x) + x; }")
    program = open_program(link_inputs([source], ["-O2"]))
    monkeypatch.setattr("gradalog.extract.prepare.MOST_INSTRUCTIONS", 3)
    with pytest.raises(InputError, match=r"`f` reaches \d+ instructions, more than 3"):
        CloneCache(built_in_rules()).get(program, "f", "reverse")
