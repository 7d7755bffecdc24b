"""Options and fixtures for the whole suite."""

import pytest
from running import Outcome

from gradalog.cli.main import main


def pytest_addoption(parser):
    parser.addoption(
        "--update-snapshots",
        action="store_true",
        help="rewrite the folders of tests/snapshots, and the proofs that the manual shows",
    )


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
