"""Relations as sorted, tab-separated files, the way Soufflé reads and writes them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from gradalog.base.scratch import NO_ROOM, write_file
from gradalog.engine.language.errors import DatalogError
from gradalog.engine.language.sources import read_text
from gradalog.engine.language.syntax import NUMBERS, Database, Declaration, Row
from gradalog.engine.program import Program

_NULLARY_ROW = "()"
_NUMBER = re.compile(r"[-+]?[0-9]{1,100}")


def write_relations(folder: Path, database: Mapping[str, Iterable[Row]], suffix: str) -> None:
    """Write each relation to `folder/<name><suffix>`, even an empty one."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, rows in database.items():
            write_file(folder / f"{name}{suffix}", _file_contents(name, rows))
    except OSError as error:
        if error.errno in NO_ROOM:
            raise
        raise DatalogError(
            f"{error.filename or folder}: cannot be written ({error.strerror}); "
            "choose another folder"
        ) from None


def _file_contents(name: str, rows: Iterable[Row]) -> bytes:
    ordered = sorted(set(rows))
    text = "".join(("\t".join(map(str, row)) if row else _NULLARY_ROW) + "\n" for row in ordered)
    separators = sum(len(row) or 1 for row in ordered)
    if text.count("\t") + text.count("\n") != separators or "\r" in text:
        raise DatalogError(f"a symbol in `{name}` holds a tab or a line end; use `escape_symbol`")
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise DatalogError(f"a symbol in `{name}` is not Unicode; use `escape_symbol`") from None


def read_relations(folder: Path, program: Program, names: Iterable[str], suffix: str) -> Database:
    """Read each named relation from `folder/<name><suffix>`, sorted."""
    declarations = map(program.declaration, names)
    return {each.name: read_rows(folder / f"{each.name}{suffix}", each) for each in declarations}


def read_rows(path: Path, declaration: Declaration, *, exact: bool = False) -> list[Row]:
    """The rows of one file. Blank lines at its end are dropped, unless it is `exact`."""
    lines = read_text(path).split("\n")
    if exact:
        lines.pop()
    while not exact and lines and not lines[-1]:
        lines.pop()
    width = len(declaration.columns)
    numeric = [index for index, column in enumerate(declaration.columns) if column.is_number]
    rows: list[Row] = []
    for number, line in enumerate(lines, 1):
        fields = [] if not width and line == _NULLARY_ROW else line.split("\t")
        if len(fields) != width:
            remedy = "separate them by single tabs" if width else f"its row is `{_NULLARY_ROW}`"
            raise DatalogError(
                f"{path}:{number}: `{declaration.name}` has {width} column(s), "
                f"not {len(fields)}; {remedy}"
            )
        row: list[str | int] = list(fields)
        for index in numeric:
            if not _NUMBER.fullmatch(fields[index]) or (value := int(fields[index])) not in NUMBERS:
                raise DatalogError(
                    f"{path}:{number}: column `{declaration.columns[index].name}` holds "
                    f"{fields[index]!r}; it needs a whole number that fits in 32 bits"
                )
            row[index] = value
        rows.append(tuple(row))
    return sorted(dict.fromkeys(rows))
