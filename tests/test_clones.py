"""The clones that preparation makes, and their cache."""

import pytest
from analysing import built_in_rules

from gradalog.base.errors import InputError
from gradalog.driver.program import Program
from gradalog.extract.frontends.inputs import link_inputs, open_program
from gradalog.extract.requests.request import named_request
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
    return Program(open_program(Native(SOURCE)), built_in_rules())


def prepared(program, function="f", mode="reverse"):
    return program.analyse(named_request(program.module, function, mode, None, ""), "").prepared


def test_entries_are_kept_by_function_and_mode(program):
    first = prepared(program)
    assert prepared(program) is first
    assert prepared(program, mode="forward") is not first
    assert prepared(program, "square") is not first
    assert len(program.clones) == 3


def test_each_call_site_has_a_clone_that_knows_its_origin(program):
    clones = prepared(program)
    body = Module(clones.text).function(clones.root).instructions()
    callees = {each.callee_name for each in body if each.callee_name}
    assert clones.origins[clones.root] == "f"
    assert [clones.origins[name] for name in callees] == ["square", "square"]


def test_clearing_prepares_afresh(program):
    first = prepared(program)
    program.clones.clear()
    again = prepared(program)
    assert again is not first
    assert again == first


def test_the_program_is_left_as_it_was(program):
    before = str(program.module)
    prepared(program)
    assert str(program.module) == before


def test_a_request_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    source = tmp_path / "model.c"
    source.write_text("double sin(double); double f(double x) { return sin(x) * sin(2 * x) + x; }")
    program = open_program(link_inputs([source], ["-O2"]))
    monkeypatch.setattr("gradalog.extract.prepare.MOST_INSTRUCTIONS", 3)
    with pytest.raises(InputError, match=r"`f` reaches \d+ instructions, more than 3"):
        prepared(Program(program, built_in_rules()))
