from pathlib import Path

import pytest

import gradalog as package


@pytest.fixture(scope="session")
def lib():
    return package.load(Path(__file__).with_name("model.c"))
