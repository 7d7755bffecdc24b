"""A disk cache of picklable results. It can only save time: no fault in it is an error."""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import shutil
import sys
import zlib
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TypeVar, cast

from gradalog.base.errors import InputError
from gradalog.base.files import staged
from gradalog.base.scratch import lasting_folder, write_file

T = TypeVar("T")

ENTRIES_PER_KIND = 512
_DIGEST = re.compile("[0-9a-f]{32,64}")


def cache_directory() -> Path:
    """Where gradalog keeps what it can rebuild. The folder need not exist yet."""
    if chosen := os.environ.get("GRADALOG_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gradalog"


def _checksum(data: bytes | memoryview) -> bytes:
    """It tells a damaged entry."""
    return zlib.crc32(data).to_bytes(4)


def cached(kind: str, key: bytes, build: Callable[[], T]) -> T:
    """The result of `build()`, from the folder `kind` if it was stored under `key` before.

    The key must cover all that the result depends on, including the code that builds it.
    """
    name = hashlib.sha256(sys.implementation.cache_tag.encode() + key).hexdigest()
    entry = cache_directory() / kind / name
    with contextlib.suppress(OSError):
        os.utime(entry)
    # Unpickling an entry from another release can raise anything.
    with contextlib.suppress(Exception):
        stored = memoryview(entry.read_bytes())
        if stored[:4] == _checksum(stored[4:]):
            return cast(T, pickle.loads(stored[4:]))
    pickled = pickle.dumps(value := build(), pickle.HIGHEST_PROTOCOL)
    store(entry, _checksum(pickled) + pickled)
    evict(entry.parent, ENTRIES_PER_KIND)
    return value


@functools.cache
def code_digest(*packages: str) -> bytes:
    """Of the files of gradalog's own packages, since a checkout changes without a new version.
    The empty name stands for the Python API."""
    digest = hashlib.sha256()
    for package in packages:
        root = Path(import_module(f"gradalog.{package}".rstrip(".")).__path__[0])
        for folder, _, names in sorted(os.walk(root)):
            for name in sorted(names) if "__pycache__" not in folder else ():
                digest.update(name.encode() + Path(folder, name).read_bytes())
    return digest.digest()


def store(path: Path, contents: bytes) -> bool:
    """Puts a file in the cache, and tells whether that could be done."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with staged(path) as draft:
            write_file(draft, contents)
    except (OSError, InputError):
        return False
    return True


def cached_file(kind: str, name: str, contents: bytes) -> Path:
    """A file under the digest of its contents, so that messages and caches see one path."""
    path = cache_directory() / kind / hashlib.sha256(contents).hexdigest()[:16] / name
    return path if store(path, contents) else write_file(lasting_folder() / name, contents)


def evict(folder: Path, most: int) -> None:
    """Drops the entries, named by their digests, that were used longest ago."""
    with contextlib.suppress(OSError):
        entries = [path for path in folder.iterdir() if _DIGEST.fullmatch(path.stem)]
        if len(entries) > most:
            for path in sorted(entries, key=lambda path: path.stat().st_mtime_ns)[:-most]:
                remove = shutil.rmtree if path.is_dir() else os.unlink
                remove(path)
