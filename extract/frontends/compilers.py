"""Asks the compiler of each source language for IR on which no LLVM pass has run.
A flag is told by its start, so `-I dir` and its kin must come as one word."""

from collections.abc import Sequence
from pathlib import Path

from gradalog.extract.frontends import clang, fortran
from gradalog.extract.frontends.jobs import Job
from gradalog.extract.frontends.rust import RUST_FLAGS, rustc_command
from gradalog.extract.frontends.toolchain import (
    compiler_output,
    planned,
    run_tool,
    toolchain,
)

_LANGUAGES = {
    "c": (".c", ".i", "c", "cpp-output"),
    "c++": (".cpp", ".cc", ".cxx", ".c++", ".C", ".ii", "c++", "c++-cpp-output"),
    "rust": (".rs", "rust"),
    "fortran": fortran.SUFFIXES,
    "ir": (".ll", ".bc", "ir"),
}
"""Each with its suffixes, and its names after `-x`."""
CLANG_LANGUAGES = ("c", "c++")
JOINED = ("-I", "-D", "-U", "-J", "-module-dir", "--edition", "--cfg")
"""The flags with a value that reach rustc or flang."""


def language_of(path: Path, flags: Sequence[str] = ()) -> str | None:
    """By the last `-x` among `flags`, or else by the file's name."""
    chosen = [flags[i + 1] for i, flag in enumerate(flags[:-1]) if flag == "-x"]
    name = chosen[-1] if chosen and chosen[-1] != "none" else path.suffix
    return next((language for language, names in _LANGUAGES.items() if name in names), None)


def clang_flags(flags: Sequence[str], language: str | None = None) -> list[str]:
    """Less the flags of other languages, so that one command can compile a mixture."""
    words = [flag for flag in flags if not flag.startswith(RUST_FLAGS + fortran.FORTRAN_ONLY)]
    for at in range(1, len(words)):
        if words[at - 1] == "-x" and words[at] in _LANGUAGES.keys() - CLANG_LANGUAGES:
            words[at] = "ir"  # It takes any file for that.
    foreign = {f for f in words if f.startswith("-std=") and ("++" in f) != (language == "c++")}
    return [flag for flag in words if language is None or flag not in foreign]


def _clang(flags: Sequence[str], language: str, *words: str) -> list[str]:
    return toolchain().compiler([*clang_flags(flags, language), *words], cxx=language == "c++")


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
    if language == "fortran":
        return fortran.ir_of(fortran.job_for(operand(path), flags, folder), path, folder)
    return run_compiler(rustc_command(path, flags, folder), path, folder / "out.ll", warn=True)
