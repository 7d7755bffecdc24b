"""A pytest plugin that pins what the rules derive from your own code."""

from __future__ import annotations

import re
import shlex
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
        self._calls, self._written = 0, dict[str, object]()

    def _paths(self, given: _Path | Iterable[_Path]) -> list[Path]:
        return [self._home / x for x in ([given] if isinstance(given, str | PathLike) else given)]

    def __call__(
        self,
        inputs: _Path | Iterable[_Path],
        relations: str | Iterable[str],
        *,
        function: str | None = None,
        wrt: str | Sequence[str] | None = None,
        mode: str | None = None,
        rules: _Path | Iterable[_Path] = (),
        flags: str | Sequence[str] = (),
        engine: str = "clingo",
    ) -> None:
        """Fails unless the relations hold the pinned rows. `inputs` are a snapshot, or the sources
        of `function`. Paths start from the test's own folder."""
        __tracebackhide__ = True
        # Imported here, since pytest loads this module for every project.
        from gradalog.base.cache import cache_directory
        from gradalog.base.errors import InputError
        from gradalog.driver.flags import CommandLine
        from gradalog.driver.snapshots.row_files import as_lines, stored_lines
        from gradalog.engine import DatalogError, write_relations
        from gradalog.ir.grammars import keep_tables_in
        from gradalog.workbench.diff import changes, worded
        from gradalog.workbench.subject import Subject

        keep_tables_in(cache_directory() / "grammars")
        names = [relations] if isinstance(relations, str) else list(relations)
        asked = Namespace(function=function, wrt=[wrt] if isinstance(wrt, str) else wrt, mode=mode)
        try:
            line = CommandLine.parse(shlex.split(flags) if isinstance(flags, str) else flags)
            line.sources += self._paths(inputs)
            line.rules, line.engine = self._paths(rules), engine
            subject = Subject.open(asked, line)
            derived = subject.rules.derive(subject.analysis.facts, names)
        except (DatalogError, InputError) as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        # Where a later call has other rows for a relation, they go into a folder with its number.
        self._calls += 1
        own = self.folder / str(self._calls)
        if self._update:
            for name, rows in derived.items():
                (own / f"{name}.csv").unlink(missing_ok=True)
                is_shared = self._written.setdefault(name, rows) == rows
                write_relations(self.folder if is_shared else own, {name: rows}, ".csv")
            return
        files = [own / f"{name}.csv" for name in names]
        files = [path if path.exists() else self.folder / path.name for path in files]
        if absent := [path for path in files if not path.exists()]:
            pytest.fail(f"nothing is pinned in {absent[0]}; run pytest with {_UPDATE}")
        if found := changes(stored_lines(files), as_lines(derived)):
            pytest.fail(f"{worded(found)}\nIf the change is meant, run pytest with {_UPDATE}")


@pytest.fixture
def pin_relations(request: pytest.FixtureRequest) -> Pins:
    """`pin_relations("model.c", ["taped"], function="loss")` compares rows with pinned ones."""
    name = request.node.nodeid.partition("::")[2].replace("::", ".")
    return Pins(request.path, name, request.config.getoption(_UPDATE))
