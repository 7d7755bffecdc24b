"""The libraries of C++, Rust and Fortran that object code needs, told by its symbols."""

import hashlib
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from gradalog.base.cache import cache_directory, store
from gradalog.base.errors import InputError
from gradalog.base.scratch import write_file
from gradalog.extract.frontends.compilers import compile_to_object, run_compiler
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.toolchain import flang, run_tool, rustc, toolchain

_RUST = re.compile(r"_R[NI]\w*?Cs|_ZN.*17h[0-9a-f]{16}E|rust_eh_personality$|__rust_")
_FORTRAN = re.compile(r"_Fortran|CFI_")
_CXX = re.compile(r"_Z(?!GV[a-z])|__gxx_|__dynamic_cast$|__cxa_(?!atexit|finalize)")


def needed_symbols(code: bytes) -> frozenset[str]:
    return Elf(code).symbols().needed


def _rust_library(scratch: Path) -> Path:
    """Rust's standard library and allocator: a static library made from an empty crate."""
    version = run_tool([*rustc(), "-vV"]).stdout
    kept = cache_directory() / "rust" / f"libstd-{hashlib.sha256(version).hexdigest()[:16]}.a"
    if kept.exists():
        return kept
    source, built = scratch / "gradalog_runtime.rs", scratch / kept.name
    source.touch()
    options = ["--crate-type=staticlib", "-Cpanic=abort", "-Copt-level=2"]
    run_compiler([*rustc(), *options, str(source), "-o", str(built)], source)
    return kept if store(kept, built.read_bytes()) else built


def _fortran_libraries(scratch: Path) -> list[str]:
    """Those that flang itself would give to the linker."""
    (probe := scratch / "probe.o").touch()
    said = run_tool([*flang(), "-###", str(probe)]).stderr.decode(errors="replace")
    words = shlex.split(said.strip().rpartition("\n")[2])
    folders = [Path(word[2:]) for word in words if word.startswith("-L")]
    names = [f"lib{word[2:]}.a" for word in words if word.startswith(("-lflang_rt", "-lFortran"))]
    found = [next((f / name for f in folders if (f / name).exists()), None) for name in names]
    if not found or None in found:
        raise InputError(f"the runtime library of {flang()[0]} was not found; install it")
    return [str(path) for path in found]


def _long_complex(scratch: Path) -> Path:
    """What ziglang's own runtime gets wrong."""
    source = Path(__file__).with_name("long_complex.c")
    code = compile_to_object(source, "c", ["-O2", "-fPIC"], scratch)
    return write_file(scratch / "long_complex.o", code)


def needs_cxx(symbols: Collection[str]) -> bool:
    return any(_CXX.match(name) and not _RUST.match(name) for name in symbols)


def runtime_flags(symbols: Collection[str], flags: Sequence[str], scratch: Path) -> list[str]:
    """What to put last on the linker's command line. It may name files in `scratch`."""
    if {"-r", "-nostdlib", "-nodefaultlibs"} & set(flags):
        return []
    added = []
    if any(map(_RUST.match, symbols)):
        added += [str(_rust_library(scratch)), "-lpthread", "-ldl", "-Wl,--gc-sections"]
        added += ["-lunwind"] if toolchain().is_zig else []
    if any(map(_FORTRAN.match, symbols)):
        added += _fortran_libraries(scratch)
    if toolchain().is_zig and not {"__mulxc3", "__divxc3"}.isdisjoint(symbols):
        added.append(str(_long_complex(scratch)))
    # IR from elsewhere comes without the flag that chose its library.
    chosen = toolchain().is_zig or any(flag.startswith("-stdlib=") for flag in flags)
    if not chosen and any(re.match(r"_Z\w*?St3__1", name) for name in symbols):
        added.append("-stdlib=libc++")
    # A derivative may call libm where its function does not.
    return [*added, "-lm"]
