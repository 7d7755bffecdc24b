"""What a package says under `[package.metadata.gradalog]` in its Cargo.toml."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import write_file
from gradalog.driver.cargo.invocation import Invocation
from gradalog.extract.tuning import Tuning, suggestion

_KINDS = {"rules": list, "disable": list, "tape-budget": str, "timings": bool}
_WANTED = {list: "a list of strings", str: "a string", bool: "true or false"}


@dataclass(frozen=True)
class Settings:
    rules: Sequence[Path] = ()
    tuning: Tuning = field(default_factory=Tuning)
    timings: bool = False


def _manifest(crate: Invocation) -> Path:
    return Path(crate.environment.get("CARGO_MANIFEST_DIR", crate.folder), "Cargo.toml")


def _check(table: object, place: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{place} must be a table")
    for key, value in table.items():
        if key not in _KINDS:
            remedy = suggestion(key, _KINDS, f"use {', '.join(_KINDS)}")
            raise InputError(f"{place} has no key `{key}`; {remedy}")
        items = value if isinstance(value, list) else ()
        if not isinstance(value, _KINDS[key]) or not all(isinstance(i, str) for i in items):
            raise InputError(f"{place}: `{key}` must be {_WANTED[_KINDS[key]]}")


def read_settings(crate: Invocation) -> Settings:
    path = _manifest(crate)
    if not path.is_file() or "metadata" not in (text := path.read_text("utf-8-sig")):
        return Settings()
    try:
        metadata = tomllib.loads(text).get("package", {}).get("metadata", {})
    except tomllib.TOMLDecodeError as error:
        if "metadata.gradalog" not in text:  # cargo reads a later version of TOML
            return Settings()
        raise InputError(f"{path}: {error}; write it in TOML 1.0") from None
    table = metadata.get("gradalog", {}) if isinstance(metadata, dict) else {}
    _check(table, f"{path}: [package.metadata.gradalog]")
    tuning = Tuning(tuple(table.get("disable", ())))
    if budget := table.get("tape-budget"):
        tuning = tuning.with_option("--tape-budget", budget)
    rules = [path.parent / name for name in table.get("rules", ())]
    return Settings(rules, tuning, table.get("timings", False))


def watch(crate: Invocation, files: Sequence[Path]) -> None:
    """Has cargo link the crate again when its manifest or one of these changes."""
    first, _, rest = crate.dependency_file.read_bytes().partition(b"\n")
    paths = filter(Path.is_file, [_manifest(crate), *files])
    added = (os.fsencode(path).replace(b" ", b"\\ ") for path in paths)
    write_file(crate.dependency_file, b" ".join([first, *added]) + b"\n" + rest)
