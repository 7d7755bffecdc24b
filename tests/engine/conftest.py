"""Fixtures that load and run rules given as text."""

import pytest

from gradalog.engine import ENGINES, DatalogError, evaluate, load_program, souffle_path


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADALOG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(params=ENGINES)
def engine(request):
    if request.param == "souffle" and souffle_path() is None:
        pytest.skip("Soufflé is neither on the PATH nor in GRADALOG_SOUFFLE")
    return request.param


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "rules.dl"
        path.write_text(text, encoding="utf-8")
        return load_program([path])

    return load


@pytest.fixture
def derive(load, engine):
    """The rows of the relation `out`."""
    return lambda text, **facts: evaluate(load(text), facts, engine, ["out"])["out"]


@pytest.fixture
def complaint(load, tmp_path):
    """The error for some rules, without the folder of their file."""

    def complaint(text):
        with pytest.raises(DatalogError) as caught:
            load(text)
        return str(caught.value).replace(f"{tmp_path}/", "")

    return complaint
