"""Runs the linker, with the libraries of C++, Rust and Fortran that the code calls for."""

import re
import shlex
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import stage
from gradalog.driver.flags import CommandLine
from gradalog.driver.native.bindings import Bindings
from gradalog.driver.native.linker_words import bindings_in
from gradalog.engine import load_program
from gradalog.extract.frontends.compilers import clang_flags, compile_to_object
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.fortran import flang_flags
from gradalog.extract.frontends.rust import rust_library
from gradalog.extract.frontends.toolchain import (
    check_success,
    flang,
    run_tool,
    shortened,
    toolchain,
)
from gradalog.extract.rule_set import RULES_FOLDER


def runtimes_for(symbols: Collection[str]) -> set[str]:
    table = load_program([RULES_FOLDER / "library/linking.dl"]).facts["runtime_symbol"]
    return {str(name) for name, start in table if any(map(re.compile(str(start)).match, symbols))}


def _fortran_libraries(scratch: Path) -> list[str]:
    """Those that flang itself would give to the linker."""
    said = run_tool([*flang(), "-###", str(write_file(scratch / "probe.o", ""))]).stderr
    words = shlex.split(said.strip().rpartition("\n")[2])
    folders = [Path(word[2:]) for word in words if word.startswith("-L")]
    names = [f"lib{word[2:]}.a" for word in words if word.startswith(("-lflang_rt", "-lFortran"))]
    found = [next((f / name for f in folders if (f / name).exists()), None) for name in names]
    if not found or None in found:
        raise InputError(f"the runtime library of {flang()[0]} was not found; install it")
    return [str(path) for path in found]


def _runtime_flags(runtimes: Collection[str], flags: Sequence[str], scratch: Path) -> list[str]:
    """What to put last on the linker's command line. It may name files in `scratch`."""
    if {"-r", "-nostdlib", "-nodefaultlibs"} & set(flags):
        return []
    added, is_zig = [], toolchain().is_zig
    if "rust" in runtimes:
        added += [str(rust_library(scratch)), "-lpthread", "-ldl", "-Wl,--gc-sections"]
        added += ["-lunwind"] if is_zig else []
    if "fortran" in runtimes:
        added += _fortran_libraries(scratch)
    if "long complex" in runtimes and is_zig:  # Its own runtime gets these wrong.
        source = Path(__file__).with_name("long_complex.c")
        code = compile_to_object(source, "c", ["-O2", "-fPIC"], scratch)
        added.append(str(write_file(scratch / "long_complex.o", code)))
    # IR from elsewhere comes without the flag that chose its library.
    if "libc++" in runtimes and not is_zig and not any(f.startswith("-stdlib=") for f in flags):
        added.append("-stdlib=libc++")
    # A derivative may call libm where its function does not.
    return [*added, "-lm"]


def _is_gnu_linker(flags: Sequence[str]) -> bool:
    """Only that one can take symbols from the libraries that those on its command line need."""
    chosen = [flag for flag in flags if flag.startswith(("-fuse-ld=", "--ld-path="))]
    return not toolchain().is_zig and all(flag.endswith("bfd") for flag in chosen)


@stage("linker")
def run_linker(
    arguments: Sequence[str],
    output: Path,
    needed: Collection[str],
    cxx: bool = False,
    by_flang: bool = False,
) -> None:
    """Adds the runtime libraries that define the symbols `needed`."""
    runtimes = runtimes_for(needed)
    with scratch_folder() as folder:
        flags = [*arguments] if by_flang else clang_flags(arguments)
        flags += _runtime_flags(runtimes - {"fortran"} if by_flang else runtimes, arguments, folder)
        if "underlying" in runtimes and _is_gnu_linker(arguments):
            flags.insert(0, "-Wl,--copy-dt-needed-entries")
        flags = shortened(flags, folder)
        command = toolchain().arguments([*flags, "-o", str(output)], cxx or "c++" in runtimes)
        if by_flang:
            command = [
                *flang(),
                *flang_flags(flags),
                *["-lstdc++"] * ("c++" in runtimes),
                "-o",
                str(output),
            ]
        note = "ziglang is building its runtime, which it does once" if toolchain().is_zig else ""
        process = run_tool(command, if_slow=note)
    check_success(process, "linking failed; mend what the linker reports")
    sys.stdout.write(process.stdout)
    sys.stderr.write(process.stderr)


def link_library(code: bytes, output: Path, flags: Sequence[str]) -> None:
    may_bind = re.search("wrap|defsym|@", " ".join(flags))
    bindings = bindings_in(CommandLine(flags).linker_words) if may_bind else Bindings()
    with scratch_folder() as folder:
        path = write_file(folder / "derivative.o", bindings.needing_real(code))
        run_linker(["-shared", str(path), *flags], output, Elf(code).symbols.needed)
