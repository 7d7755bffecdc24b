"""Asks the compiler of each source language for IR on which no LLVM pass has run.
A flag is told by its start, so `-I dir` and its kin must come as one word."""

from collections.abc import Sequence
from pathlib import Path

from gradalog.extract.frontends import clang
from gradalog.extract.frontends.jobs import Job
from gradalog.extract.frontends.rust import RUST_FLAGS, rustc_command
from gradalog.extract.frontends.toolchain import (
    compiler_output,
    flang,
    planned,
    run_tool,
    toolchain,
)

_LANGUAGES = {
    "c": (".c", ".i", "c", "cpp-output"),
    "c++": (".cpp", ".cc", ".cxx", ".c++", ".C", ".ii", "c++", "c++-cpp-output"),
    "rust": (".rs", "rust"),
    "fortran": (".f90", ".f95", ".f03", ".f08", ".f", ".F90", ".F"),
    "ir": (".ll", ".bc", "ir"),
}
"""Each with its suffixes, and its names after `-x`."""
CLANG_LANGUAGES = ("c", "c++")
JOINED = ("-I", "-D", "-U", "-J", "-module-dir", "--edition", "--cfg")
"""The flags with a value that reach rustc or flang."""
_FORTRAN_ONLY = (
    "-J", "-module-dir", "-cpp", "-nocpp", "-fdefault-real", "-fdefault-integer",
    "-fdefault-double", "-ffixed-form", "-ffixed-line", "-ffree-form", "-fimplicit-none",
    "-fbackslash", "-fconvert=", "-fno-underscoring", "-fstack-arrays", "-std=f",
)  # fmt: skip
_FORTRAN_FLAGS = (
    *_FORTRAN_ONLY, "-I", "-D", "-U", "-march=", "-mcpu=", "-mtune=", "-fdefault-", "-ffixed-",
    "-ffast-math", "-ffp-contract=", "-fopenmp",
)  # fmt: skip


def language_of(path: Path, flags: Sequence[str] = ()) -> str | None:
    """By the last `-x` among `flags`, or else by the file's name."""
    chosen = [flags[i + 1] for i, flag in enumerate(flags[:-1]) if flag == "-x"]
    name = chosen[-1] if chosen and chosen[-1] != "none" else path.suffix
    return next((language for language, names in _LANGUAGES.items() if name in names), None)


def clang_flags(flags: Sequence[str], language: str | None = None) -> list[str]:
    """Less the flags of other languages, so that one command can compile a mixture."""
    words = [flag for flag in flags if not flag.startswith(RUST_FLAGS + _FORTRAN_ONLY)]
    for at in range(1, len(words)):
        if words[at - 1] == "-x" and words[at] in _LANGUAGES.keys() - CLANG_LANGUAGES:
            words[at] = "ir"  # It takes any file for that.
    foreign = {f for f in words if f.startswith("-std=") and ("++" in f) != (language == "c++")}
    return [flag for flag in words if language is None or flag not in foreign]


def _clang(flags: Sequence[str], language: str, *words: str) -> list[str]:
    return toolchain().compiler([*clang_flags(flags, language), *words], cxx=language == "c++")


def with_module_folder(flags: Sequence[str], folder: Path) -> list[str]:
    """Fortran's module files go to `folder`, unless the flags name another."""
    is_named = any(flag.startswith(("-J", "-module-dir")) for flag in flags)
    return [*flags] if is_named else [*flags, f"-J{folder}"]


def _flang(flags: Sequence[str], folder: Path) -> list[str]:
    own = [flag for flag in with_module_folder(flags, folder) if flag.startswith(_FORTRAN_FLAGS)]
    # At -O2 flang writes most array intrinsics as loops. It has no switch for LLVM's passes,
    # but a bisection that ends before the first of them skips them all.
    no_passes = ["-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false"]
    fixed = ["-O2", "-g", "-fPIC", "-fno-version-loops-for-stride", *no_passes]
    return [*flang(), *own, *fixed, "-S", "-emit-llvm"]


def operand(path: Path) -> str:
    """A spelling that no compiler takes for a flag or a response file."""
    return f"./{path}" if str(path).startswith(("-", "@")) else str(path)


def run_compiler(command: Sequence[str], path: Path, output: Path, warn: bool = False) -> bytes:
    """Gives what it wrote."""
    return compiler_output(run_tool([*command, operand(path), "-o", str(output)]), path, warn)


def compile_to_object(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """For C and C++. It is silent unless it fails."""
    return run_compiler(_clang(flags, language, "-w", "-c"), path, folder / "out.o")


def preprocessed(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """For C and C++. It has the places of its lines, and is silent unless it fails."""
    return run_compiler(_clang(flags, language, "-E"), path, folder / "out.i")


def _job(path: Path, language: str, flags: Sequence[str]) -> Job:
    """For C and C++."""
    return clang.bare(planned(_clang(flags, language, "-c", operand(path)))[0])


def included_files(path: Path, language: str, flags: Sequence[str], folder: Path) -> list[str]:
    """For C and C++."""
    job = _job(path, language, flags)
    clang.run_job(clang.listing_files(job, folder).adding("-E"), path, folder / "out.i")
    return [name for name in clang.listed_files(job, folder) if name]


def compile_to_ir(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """With alias tags, names and debug info. Fortran's module files are left in `folder`."""
    if language in CLANG_LANGUAGES:
        return clang.ir_of(_job(path, language, flags), path, folder)
    command = rustc_command(path, flags, folder) if language == "rust" else _flang(flags, folder)
    return run_compiler(command, path, folder / "out.ll", warn=True)
