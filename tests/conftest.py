"""Options and fixtures for the whole suite."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from analysing import Relations, built_in_rules
from running import Outcome, write

from gradalog.cli.main import main
from gradalog.driver.program import Program
from gradalog.extract.frontends.inputs import link_inputs, open_program
from gradalog.extract.requests.request import named_request
from gradalog.extract.rule_set import Rules
from gradalog.extract.tuning import Tuning


def pytest_addoption(parser):
    parser.addoption(
        "--update-snapshots",
        action="store_true",
        help="rewrite the folders of tests/snapshots, and the proofs that the manual shows",
    )
    parser.addoption("--thorough", action="store_true", help="also run those of tests/thorough.txt")


def pytest_collection_modifyitems(config, items):
    lines = Path(__file__).with_name("thorough.txt").read_text().splitlines()
    pattern = re.compile("|".join(line for line in lines if not line.startswith("#")))
    for item in items:
        if pattern.search(item.nodeid) and not config.getoption("thorough"):
            item.add_marker(pytest.mark.skip(reason="slow; `make thorough` runs it"))


@pytest.fixture(scope="session", autouse=True)
def no_tracebacks():
    """Tests see the messages that users see."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GRADALOG_TRACEBACK", raising=False)
        yield


@pytest.fixture
def gradalog(tmp_path, monkeypatch, capfd):
    """The command, run in this process with an empty folder as the current one."""
    monkeypatch.chdir(tmp_path)

    def gradalog(*arguments):
        capfd.readouterr()
        status = main([str(each) for each in arguments])
        return Outcome(status, *capfd.readouterr())

    return gradalog


@pytest.fixture
def decide(tmp_path):
    """All relations for the gradient of a C function with this body."""

    def decide(body, disable=(), budget=None, rules="", wrt=None, **changes):
        text = "#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n"
        text += f"double f(int n, int m, double *restrict x) {{\n{body}\n}}"
        module = open_program(
            link_inputs([write(tmp_path / "f.c", text)], ["-O2", "-fno-math-errno"])
        )
        chosen = Rules([write(tmp_path / "own.dl", rules)]) if rules else built_in_rules()
        program = Program(module, chosen, Tuning(tuple(disable), budget))
        request = replace(named_request(module, "f", "reverse", wrt, "f.c"), **changes)
        return Relations(program.analyse(request, "f.c").facts, chosen).all

    return decide
