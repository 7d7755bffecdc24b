"""A pytest plugin that pins what the rules derive from your own code."""

import re
import shlex
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from gradalog.workbench.subject import Paths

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

    def __call__(
        self,
        inputs: "Paths",
        relations: str | Iterable[str],
        *,
        function: str | None = None,
        wrt: str | Sequence[str] | None = None,
        mode: str | None = None,
        rules: "Paths" = (),
        flags: str | Sequence[str] = (),
        engine: str = "clingo",
    ) -> None:
        """Fails unless the relations hold the pinned rows. `inputs` are a snapshot, or the sources
        of `function`. Paths start from the test's own folder."""
        __tracebackhide__ = True
        # Imported here, since pytest loads this module for every project.
        from gradalog.base.errors import InputError
        from gradalog.driver.snapshots.folder import as_lines, stored_lines
        from gradalog.engine import DatalogError, write_relations
        from gradalog.workbench.diff import changes, worded
        from gradalog.workbench.subject import Subject, command_line

        names = [relations] if isinstance(relations, str) else list(relations)
        asked = Namespace(function=function, wrt=[wrt] if isinstance(wrt, str) else wrt, mode=mode)
        words = shlex.split(flags) if isinstance(flags, str) else flags
        try:
            subject = Subject(asked, command_line(inputs, words, rules, engine, self._home))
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
