"""A snapshot's manifest: the request, how the module was prepared, and digests of files."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gradalog.base.cache import code_digest
from gradalog.base.errors import InputError
from gradalog.extract.declared import DeclaredLayout, Source
from gradalog.extract.requests.request import MODES, MOST_LANES, Argument, Request
from gradalog.extract.tuning import Tuning

FORMAT = 1
MANIFEST = "manifest.json"


def is_snapshot(folder: Path) -> bool:
    try:
        return "gradalog_format" in json.loads((folder / MANIFEST).read_text("utf-8-sig"))
    except (OSError, ValueError, TypeError):
        return False


def digests(names: Iterable[str], folder: Path) -> dict[str, str]:
    """Of the text files that can be read. Line ends and a byte-order mark do not count."""
    found = {}
    for name in names:
        with suppress(OSError, ValueError):
            if (folder / name).is_file():
                text = (folder / name).read_text("utf-8-sig", "replace").rstrip()
                found[name] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return found


def changed_files(earlier: Mapping[str, object], folder: Path) -> list[str]:
    return [name for name, digest in digests(earlier, folder).items() if digest != earlier[name]]


def built_in_digest() -> str:
    """Stored rows are good only for the rules and the extractor that made them."""
    return code_digest("rules", "extract", "ir").hex()[:16]


def origin_digest(folder: Path) -> str:
    """Of the snapshot's own files that facts are extracted from."""
    manifest = read_manifest(folder)
    parts = [manifest.get(key) for key in ("request", "root", "clones")]
    text = json.dumps([parts, digests(["module.ll"], folder)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def section(folder: Path, key: str) -> dict[str, Any]:
    found = read_manifest(folder).get(key, {})
    if not isinstance(found, dict):
        raise InputError(f"{folder / MANIFEST} is damaged (`{key}`); write the snapshot again")
    return found


def stored_request(stored: dict[str, Any]) -> Request:
    if stored["mode"] not in (*MODES, "batch"):
        raise ValueError(f"the mode {stored['mode']!r}")
    arguments = tuple(
        replace(
            Argument(**each),
            source=Source(**each["source"]),
            receivers=tuple(each.get("receivers", ())),
        )
        for each in stored["arguments"]
    )
    names = [name for each in arguments for name in (each.global_name, each.source.layout) if name]
    for name in (stored["function"], *names):
        if not isinstance(name, str):
            raise ValueError(f"the name {name!r}")
    if stored.get("width", 1) not in range(1, MOST_LANES + 1):
        raise ValueError(f"the width {stored['width']!r}")
    layouts = {
        name: DeclaredLayout([*map(tuple, each["fields"])], [*map(tuple, each["pointers"])])
        for name, each in stored["layouts"].items()
    }
    return Request(
        stored["function"],
        stored["mode"],
        arguments,
        stored["result"],
        layouts,
        stored["nested"],
        stored.get("runtime_activity", False),
        result_used=stored.get("result_used", True),
        tuning=Tuning.from_json(stored.get("tuning", {})),
        width=stored.get("width", 1),
        static_receivers=tuple(map(tuple, stored.get("static_receivers", ()))),
        discards_on_failure=stored.get("discards_on_failure", False),
    )


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        manifest = None
    except ValueError as error:
        raise InputError(f"{path}: {error}; write the snapshot again") from None
    if not isinstance(manifest, dict) or not isinstance(manifest.get("gradalog_format"), int):
        raise InputError(f"{folder} is not a snapshot; write one with `gradalog facts`")
    if manifest["gradalog_format"] > FORMAT:
        line = path.read_text("utf-8-sig").partition('"gradalog_format"')[0].count("\n") + 1
        raise InputError(
            f"{path}: format {manifest['gradalog_format']} is too new; upgrade gradalog "
            f"(see line {line})"
        )
    return manifest
