"""Temporary folders and child processes, which no signal that ends gradalog leaves behind."""

import atexit
import errno
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_ENDING = (signal.SIGTERM, signal.SIGHUP)
_USUAL = (signal.SIG_DFL, signal.default_int_handler)

_folders: set[Path] = set()
_children: set[int] = set()
"""As `kill` takes them: a process group is negative."""
own_child, disown_child = _children.add, _children.discard
_deferred: list[list[int]] = []


def _remove_folders() -> None:
    for folder in list(_folders):
        shutil.rmtree(folder, ignore_errors=True)


def end_child(child: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(child, signal.SIGKILL)


def _end(number: int, _: object = None) -> None:
    """Cleans up by itself, since an exception would be lost if it met a destructor."""
    if _deferred:
        return _deferred[-1].append(number)
    _deferred.append([])
    for child in list(_children):
        end_child(child)
        with suppress(ChildProcessError):
            os.waitpid(abs(child), 0)
    _remove_folders()
    if number != signal.SIGINT:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(128 + number)


def _start_afresh() -> None:
    """What the parent has made is not a forked child's to remove."""
    for owned in (_folders, _children, _deferred):
        owned.clear()
    for number in (*_ENDING, signal.SIGINT):
        if signal.getsignal(number) is _end:
            signal.signal(number, signal.SIG_DFL)


os.register_at_fork(after_in_child=_start_afresh)
atexit.register(_remove_folders)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def ending_cleanly(*more: int) -> Iterator[None]:
    """Signals that the program ignores, or handles itself, are left to it."""
    numbers = [*_ENDING, *more] if _is_main_thread() else []
    earlier = {n: signal.signal(n, _end) for n in numbers if signal.getsignal(n) in _USUAL}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal that would end the process does so afterwards."""
    arrived: list[int] = []
    _deferred.extend([arrived] * _is_main_thread())
    try:
        yield
    finally:
        if _is_main_thread() and _deferred:
            _deferred.pop()
        for number in arrived:
            _end(number)


def lasting_folder(within: Path | None = None) -> Path:
    """A new folder, which goes when the process ends."""
    with uninterrupted():
        prefix = ".gradalog-" if within else "gradalog-"
        _folders.add(folder := Path(tempfile.mkdtemp(prefix=prefix, dir=within)).absolute())
    return folder


@contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    with ending_cleanly():
        folder = lasting_folder(within)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            _folders.discard(folder)


def write_file(path: Path, contents: bytes | str) -> Path:
    """Python's own error names the file if it cannot be opened, but not if the disk is full."""
    try:
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    except OSError as error:
        error.filename = str(path)
        raise
    return path
