"""The files of a snapshot, and the counts and digests that tell which of them were edited."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from gradalog.base.cache import code_digest
from gradalog.base.errors import InputError
from gradalog.base.scratch import write_file
from gradalog.driver.pipeline import Analysis
from gradalog.engine import Database, DatalogError, Program, Row, read_relations, write_relations
from gradalog.engine.language.sources import read_text

MANIFEST = "manifest.json"
SUFFIXES = {"facts": ".facts", "derived": ".csv"}
_FORMAT = 1
_EXTRACTED, _DIGESTS = "facts/extracted.json", "derived/digests.json"

Lines = Mapping[str, set[str]]
"""Relations as the lines of their files, which need no schema to be compared."""


@dataclass
class Extracted:
    """The facts before any edit, and a digest of what they were extracted from."""

    origin: str
    rows: dict[str, set[str]]


def as_line(row: Row) -> str:
    return "\t".join(map(str, row)) or "()"


def as_lines(database: Mapping[str, Iterable[Row]]) -> dict[str, set[str]]:
    return {name: set(map(as_line, rows)) for name, rows in database.items()}


def stored_lines(paths: Iterable[Path]) -> dict[str, set[str]]:
    return {path.stem: set(filter(None, read_text(path).split("\n"))) for path in paths}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _built_in_digest() -> str:
    """Stored rows are good only for the rules and the extractor that made them."""
    return code_digest("rules", "extract", "ir").hex()[:16]


def restored(kind: Any, stored: Any) -> Any:
    """A value of this type from its JSON. Raises KeyError or ValueError if that does not fit."""
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(stored, dict) and isinstance(kind, type) and is_dataclass(kind):
        kinds = get_type_hints(kind)
        return kind(**{name: restored(kinds[name], stored[name]) for name in kinds.keys() & stored})
    if isinstance(stored, dict) and origin is dict:
        return {name: restored(parts[1], each) for name, each in stored.items()}
    if isinstance(stored, list) and origin in (list, set, tuple):
        parts = parts if origin is tuple and ... not in parts else parts[:1] * len(stored)
        return origin(restored(*pair) for pair in zip(parts, stored, strict=True))
    if origin in (dict, list, set, tuple) or not isinstance(stored, kind):
        raise ValueError(f"the value {stored!r:.40}")
    return stored


def damaged(path: Path, cause: object, remedy: str = "write the snapshot again") -> InputError:
    return InputError(f"{path}: it is damaged ({cause}); {remedy}")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_recorded = os.path.exists(path / _EXTRACTED)
        """It has its facts as they were before any edit, as a snapshot of 0.1.0 has not."""

    def digests(self, names: Iterable[str]) -> dict[str, str]:
        """Of the text files that can be read. Line ends and a byte-order mark do not count."""
        found = {}
        for name in names:
            with suppress(OSError, ValueError):
                if (path := self.path / name).is_file():
                    found[name] = _digest(path.read_text("utf-8-sig", "replace").rstrip())
        return found

    def changed(self, earlier: Mapping[str, str]) -> list[str]:
        return [name for name, digest in self.digests(earlier).items() if digest != earlier[name]]

    def _json(self, name: str, kind: object, *remedy: str) -> Any:
        """None if there is no such file."""
        if not (path := self.path / name).is_file():
            return None
        try:
            return restored(kind, json.loads(path.read_text("utf-8-sig")))
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(path, error, *remedy) from None

    @cached_property
    def manifest(self) -> dict[str, Any]:
        manifest, path = self._json(MANIFEST, object), self.path / MANIFEST
        if not isinstance(manifest, dict) or not isinstance(manifest.get("gradalog_format"), int):
            raise InputError(f"{self.path} is not a snapshot; write one with `gradalog facts`")
        if (number := manifest["gradalog_format"]) > _FORMAT:
            at = path.read_text("utf-8-sig").partition('"gradalog_format"')[0].count("\n") + 1
            raise InputError(
                f"{path}: format {number} is too new; upgrade gradalog (see line {at})"
            )
        return manifest

    def section(self, key: str) -> dict[str, str]:
        """One of the manifest's tables of digests."""
        if not isinstance(found := self.manifest.get(key, {}), dict):
            raise damaged(self.path / MANIFEST, f"`{key}`")
        return found

    @cached_property
    def extracted(self) -> Extracted | None:
        found: Extracted | None = self._json(_EXTRACTED, Extracted, "remove it")
        return found

    def _origin(self) -> str:
        parts = [self.manifest.get(key) for key in ("request", "root", "clones")]
        return _digest(json.dumps([parts, self.digests(["module.ll"])], sort_keys=True))

    def is_current(self) -> bool:
        """Its rows were made by this gradalog, from its module and rule files as they are now."""
        return (
            self.manifest.get("built_in_rules") == _built_in_digest()
            and not self.changed(self.section("rule_digests"))
            and (not self.extracted or self.extracted.origin == self._origin())
        )

    def row_files(self, kind: str) -> list[str]:
        return sorted(f"{kind}/{p.name}" for p in (self.path / kind).glob(f"*{SUFFIXES[kind]}"))

    def lines(self, kind: str) -> Lines:
        return stored_lines(self.path / name for name in self.row_files(kind))

    def counts(self, kind: str) -> dict[str, int]:
        """For the relations that had rows, unless the user has removed them."""
        return self._json(f"{kind}.json", dict[str, int]) or {}

    def read(self, kind: str, program: Program, names: Iterable[str]) -> Database:
        """A file that was cut short between two rows would still give a derivative: a wrong one."""
        folder, written = self.path / kind, self.counts(kind)
        found = read_relations(folder, program, names, SUFFIXES[kind])
        for name, rows in found.items():
            if len(rows) < written.get(name, 0):
                raise InputError(
                    f"{folder / name}{SUFFIXES[kind]}:{len(rows) + 1}: it has {len(rows)} of "
                    f"the {written[name]} rows written; write the snapshot again, or if that is "
                    f"meant, remove {folder}.json"
                )
        return found

    def as_derived(self, kind: str) -> dict[str, str]:
        """The digests of the files as `derive` left them."""
        with suppress(InputError, OSError, KeyError, TypeError):
            return {**self._json(_DIGESTS, dict[str, dict[str, str]])[kind]}
        return {}

    def edited_derived(self) -> list[str]:
        """As far as the snapshot can tell: without digests, it has just the numbers of rows."""
        if known := self.as_derived("derived"):
            return self.changed(known)
        written = self.counts("derived")
        found = self.lines("derived") if written else {}
        return [f"derived/{n}.csv" for n, lines in found.items() if len(lines) != written.get(n, 0)]

    def untouched(self) -> set[str]:
        """The files that are known to be as gradalog wrote them."""
        found = {_EXTRACTED, _DIGESTS}
        with suppress(InputError, DatalogError):  # What cannot be read is not known to be ours.
            known = self.as_derived("derived") | self.section("first_digests")
            found |= known.keys() - self.changed(known)
            rows = self.extracted.rows if self.extracted else {}
            found |= {
                f"facts/{n}.facts" for n, x in self.lines("facts").items() if x == rows.get(n)
            }
        return found

    def _write_json(self, name: str, value: object, indent: int = 2) -> None:
        write_file(self.path / name, json.dumps(value, indent=indent) + "\n")

    def _write_rows(self, kind: str, relations: Database) -> None:
        write_relations(self.path / kind, relations, SUFFIXES[kind])
        counts = {name: len(set(rows)) for name, rows in sorted(relations.items()) if rows}
        self._write_json(f"{kind}.json", counts)

    def write(self, manifest: dict[str, Any], analysis: Analysis) -> None:
        own = {"gradalog_format": _FORMAT, "built_in_rules": _built_in_digest()}
        self._write_json(MANIFEST, manifest | own)
        self._write_rows("facts", analysis.facts)
        unedited = as_lines(analysis.unedited or analysis.facts)
        rows = {name: sorted(lines) for name, lines in sorted(unedited.items())}
        self._write_json(_EXTRACTED, {"origin": self._origin(), "rows": rows}, indent=0)
        if analysis.derived is not None:
            self._write_rows("derived", analysis.derived)
            found = {kind: self.digests(self.row_files(kind)) for kind in SUFFIXES}
            self._write_json(_DIGESTS, found)
