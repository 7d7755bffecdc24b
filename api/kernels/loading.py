"""Links a kernel's object code with its guard, and loads it into this process."""

from __future__ import annotations

import ctypes
import hashlib
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from gradalog.base.cache import cache_directory
from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.driver.builds import kept
from gradalog.driver.native.linker import needed_symbols, run_linker, runtimes_for
from gradalog.driver.native.selection import bindings_in
from gradalog.extract.frontends.compilers import compile_to_object
from gradalog.extract.frontends.elf import with_init_arrays

_GUARD = Path(__file__).with_name("guard.c")
_loaded: dict[bytes, ctypes.CDLL] = {}


def _guard(language: str) -> bytes:
    def compiled() -> bytes:
        with scratch_folder() as folder:
            flags = ["-O2", "-fPIC", "-U_FORTIFY_SOURCE", "-x", language]
            return compile_to_object(_GUARD, language, flags, folder)

    return kept(("guard", language), compiled)


def _linked(code: bytes, flags: Sequence[str], guarded: bool) -> bytes:
    needed = needed_symbols(code)
    objects = [with_init_arrays(bindings_in([[flag] for flag in flags]).needing_real(code))]
    if guarded:
        objects.append(_guard("c++" if "c++" in runtimes_for(needed) else "c"))
    with scratch_folder() as folder:
        paths = [write_file(folder / f"{number}.o", each) for number, each in enumerate(objects)]
        output = Path(folder, "kernel.so")
        run_linker(["-shared", *map(str, paths), *flags], output, needed)
        return output.read_bytes()


def _written(stack: ExitStack, name: str, library: bytes) -> Path:
    """In the cache if it has room, since the folder for temporary files may forbid running code."""
    with suppress(OSError):
        cache_directory().mkdir(parents=True, exist_ok=True)
        return write_file(stack.enter_context(scratch_folder(cache_directory())) / name, library)
    return write_file(stack.enter_context(scratch_folder()) / name, library)


def load_code(code: bytes, flags: Sequence[str], is_state: bool = False) -> ctypes.CDLL:
    """The same code is loaded once. Later libraries see the symbols of one that `is_state`."""
    key = hashlib.sha256(code + repr(flags).encode()).digest()
    if key in _loaded:
        return _loaded[key]
    if any(flag != "-lm" for flag in flags):  # what the flags name may have changed
        library = _linked(code, flags, not is_state)
    else:
        library = kept(("library", key), lambda: _linked(code, flags, not is_state))
    with ExitStack() as stack:
        path = _written(stack, f"{key.hex()[:16]}.so", library)
        try:
            _loaded[key] = ctypes.CDLL(str(path), os.RTLD_GLOBAL if is_state else os.RTLD_LOCAL)
        except OSError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise InputError(f"{cause}; add the file or the -l flag that defines it") from None
    return _loaded[key]
