"""Writes files whole or not at all, and runs the linker."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gradalog.driver.runtimes import needed_symbols, needs_cxx, runtime_flags
from gradalog.driver.timings import stage
from gradalog.extract.compilers import clang_flags
from gradalog.extract.elf import with_init_arrays
from gradalog.extract.errors import InputError
from gradalog.extract.toolchain import diagnostics, start, toolchain

_PATIENCE = 5
"""Seconds after which a silent wait for ziglang is explained."""
_LONGEST_COMMAND = 30_000
"""Characters, past which the linker gets a response file."""


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to write that becomes `path` only if all goes well."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    is_device = path.exists() and not path.is_file()
    final = path if is_device else path.resolve()
    try:
        holder = tempfile.TemporaryDirectory(
            prefix=".gradalog-", dir=None if is_device else final.parent
        )
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None
    with holder as folder:
        draft = Path(folder, final.name)
        yield draft
        if is_device:
            final.write_bytes(draft.read_bytes())
        else:
            os.replace(draft, final)


def refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    seen = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in seen:
            raise InputError(f"{path} is already an input or an output; choose another name")
        seen.add(path.resolve())


@stage("linker")
def run_linker(
    arguments: Sequence[str], output: Path, needed: Collection[str], cxx: bool = False
) -> None:
    """Adds the runtime libraries that define the symbols `needed`."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [*clang_flags(arguments), *runtime_flags(needed, arguments, Path(folder))]
        if sum(map(len, flags)) > _LONGEST_COMMAND:
            quoted = (re.sub(r"""[\s\\'"]""", r"\\\g<0>", flag) for flag in flags)
            Path(folder, "arguments").write_bytes(os.fsencode("\n".join(quoted)))
            flags = [f"@{folder}/arguments"]
        process = start(
            toolchain().arguments([*flags, "-o", str(output)], cxx or needs_cxx(needed))
        )
        try:
            shown, said = process.communicate(timeout=_PATIENCE if toolchain().is_zig else None)
        except subprocess.TimeoutExpired:
            print("gradalog: ziglang is building its runtime, which it does once", file=sys.stderr)
            shown, said = process.communicate()
    if process.returncode != 0:
        raise InputError(f"linking failed; mend what the linker reports:\n{diagnostics(said)}")
    sys.stdout.write(diagnostics(shown))
    sys.stderr.write(diagnostics(said))


def link_library(code: bytes, output: Path, flags: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "derivative.o")
        path.write_bytes(with_init_arrays(code))
        run_linker(["-shared", str(path), *flags], output, needed_symbols(code))
