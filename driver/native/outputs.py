"""Guards the inputs from the outputs, and runs the linker."""

import os
import re
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import stage
from gradalog.driver.native.runtimes import needed_symbols, needs_cxx, runtime_flags
from gradalog.driver.native.selection import bindings_in
from gradalog.extract.frontends.compilers import clang_flags
from gradalog.extract.frontends.elf import with_init_arrays
from gradalog.extract.frontends.toolchain import check_room, diagnostics, started, toolchain

_PATIENCE = 5
"""Seconds after which a silent wait for ziglang is explained."""
_LONGEST_COMMAND = 30_000
"""Characters, past which the linker gets a response file."""


def refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    seen = {os.path.realpath(path) for path in inputs}
    for path in outputs:
        if os.path.realpath(path) in seen:
            raise InputError(f"{path} is already an input or an output; choose another name")
        seen.add(os.path.realpath(path))


@stage("linker")
def run_linker(
    arguments: Sequence[str], output: Path, needed: Collection[str], cxx: bool = False
) -> None:
    """Adds the runtime libraries that define the symbols `needed`."""
    with scratch_folder() as folder:
        flags = [*clang_flags(arguments), *runtime_flags(needed, arguments, folder)]
        if sum(map(len, flags)) > _LONGEST_COMMAND:
            quoted = (re.sub(r"""[\s\\'"]""", r"\\\g<0>", flag) for flag in flags)
            write_file(folder / "arguments", os.fsencode("\n".join(quoted)))
            flags = [f"@{folder}/arguments"]
        command = toolchain().arguments([*flags, "-o", str(output)], cxx or needs_cxx(needed))
        with started(command) as process:
            try:
                shown, said = process.communicate(timeout=_PATIENCE if toolchain().is_zig else None)
            except subprocess.TimeoutExpired:
                note = "gradalog: ziglang is building its runtime, which it does once"
                print(note, file=sys.stderr)
                shown, said = process.communicate()
    check_room(process.returncode, diagnostics(said), output)
    if process.returncode != 0:
        raise InputError(f"linking failed; mend what the linker reports:\n{diagnostics(said)}")
    sys.stdout.write(diagnostics(shown))
    sys.stderr.write(diagnostics(said))


def link_library(code: bytes, output: Path, flags: Sequence[str]) -> None:
    bindings = bindings_in([[flag] for flag in flags])
    with scratch_folder() as folder:
        path = write_file(folder / "derivative.o", with_init_arrays(bindings.needing_real(code)))
        run_linker(["-shared", str(path), *flags], output, needed_symbols(code))
