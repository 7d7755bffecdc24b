"""Tells whether text files have changed. Line ends and a byte-order mark do not count."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path


def digests(names: Iterable[str], folder: Path) -> dict[str, str]:
    """Of those that can be read."""
    found = {}
    for name in names:
        with suppress(OSError, ValueError):
            if (folder / name).is_file():
                text = (folder / name).read_text("utf-8-sig", "replace").rstrip()
                found[name] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return found


def changed_files(earlier: Mapping[str, object], folder: Path) -> list[str]:
    return [name for name, digest in digests(earlier, folder).items() if digest != earlier[name]]
