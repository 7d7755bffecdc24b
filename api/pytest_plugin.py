"""A pytest plugin that pins what the rules derive from your own code."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import pytest

_Path = str | PathLike[str]
_UPDATE = "--gradalog-update"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        _UPDATE, action="store_true", help="rewrite the rows that `pin_relations` pins"
    )


class Pins:
    def __init__(self, test_file: Path, test_name: str, update: bool) -> None:
        self._home, self._update = test_file.parent, update
        name = re.sub(r"[^\w.\[\]-]", lambda match: f"%{ord(match[0]):02X}", test_name)
        self.folder = self._home / "pinned" / test_file.stem / name

    def __call__(
        self,
        inputs: _Path | Iterable[_Path],
        relations: str | Iterable[str],
        *,
        function: str | None = None,
        wrt: Sequence[str] | None = None,
        mode: str | None = None,
        rules: Iterable[_Path] = (),
        flags: Sequence[str] = (),
        engine: str = "clingo",
    ) -> None:
        """Fails unless the relations hold the pinned rows. `inputs` are a snapshot, or the sources
        of `function`. Paths start from the test's own folder."""
        __tracebackhide__ = True
        # Imported here, since pytest loads this module for every project.
        from gradalog.driver.flags import CommandLine
        from gradalog.driver.workbench.diff import as_lines, changes, stored_lines, worded
        from gradalog.driver.workbench.subject import Subject
        from gradalog.engine import cache_directory, write_relations
        from gradalog.ir.grammars import keep_tables_in

        keep_tables_in(cache_directory() / "grammars")
        line = CommandLine.parse(flags)
        paths = [inputs] if isinstance(inputs, str | PathLike) else inputs
        line.sources += [self._home / path for path in paths]
        line.rules, line.engine = [self._home / path for path in rules], engine
        subject = Subject.open(Namespace(function=function, wrt=wrt, mode=mode), line)
        names = [relations] if isinstance(relations, str) else list(relations)
        derived = subject.rules.derive(subject.analysis.facts, names)
        if self._update:
            return write_relations(self.folder, derived, ".csv")
        files = [self.folder / f"{name}.csv" for name in names]
        if absent := [path for path in files if not path.exists()]:
            pytest.fail(f"nothing is pinned in {absent[0]}; run pytest with {_UPDATE}")
        if found := changes(stored_lines(files), as_lines(derived)):
            pytest.fail(f"{worded(found)}\nIf the change is meant, run pytest with {_UPDATE}")


@pytest.fixture
def pin_relations(request: pytest.FixtureRequest) -> Pins:
    """`pin_relations("model.c", ["taped"], function="loss")` compares rows with pinned ones."""
    name = request.node.nodeid.partition("::")[2].replace("::", ".")
    return Pins(request.path, name, request.config.getoption(_UPDATE))
