"""The files of a snapshot's relations, and the counts that show whether they are whole."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import write_file
from gradalog.engine import Database, Program, Row, read_relations, write_relations
from gradalog.engine.language.sources import read_text

SUFFIXES = {"facts": ".facts", "derived": ".csv"}

Lines = Mapping[str, set[str]]
"""Relations as the lines of their files, which need no schema to be compared."""


def as_line(row: Row) -> str:
    return "\t".join(map(str, row)) or "()"


def as_lines(database: Mapping[str, Iterable[Row]]) -> dict[str, set[str]]:
    return {name: set(map(as_line, rows)) for name, rows in database.items()}


def stored_lines(paths: Iterable[Path]) -> dict[str, set[str]]:
    return {path.stem: set(filter(None, read_text(path).split("\n"))) for path in paths}


def write_counted(folder: Path, kind: str, relations: Database) -> None:
    write_relations(folder / kind, relations, SUFFIXES[kind])
    written = {name: len(set(rows)) for name, rows in sorted(relations.items()) if rows}
    write_file(folder / f"{kind}.json", json.dumps(written, indent=2) + "\n")


def counts(folder: Path, kind: str) -> dict[str, int] | None:
    """For the relations that had rows. None if the user has removed them."""
    path = folder / f"{kind}.json"
    try:
        written = dict(json.loads(path.read_text("utf-8-sig"))) if path.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: {error}; write the snapshot again") from None
    return {name: count for name, count in written.items() if isinstance(count, int)} or None


def read_counted(folder: Path, kind: str, program: Program, names: Iterable[str]) -> Database:
    """A file that was cut short between two rows would still give a derivative: a wrong one."""
    found = read_relations(folder / kind, program, names, SUFFIXES[kind])
    written = counts(folder, kind) or {}
    for name, rows in found.items():
        if len(rows) < written.get(name, 0):
            raise InputError(
                f"{folder / kind / name}{SUFFIXES[kind]}:{len(rows) + 1}: it has {len(rows)} of "
                f"the {written[name]} rows written; write the snapshot again, or if that is meant, "
                f"remove {folder / kind}.json"
            )
    return found
