"""Asks the compiler of each source language for IR on which no LLVM pass has run.
A flag is told by its start, so `-I dir` and its kin must come as one word."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.base.scratch import write_file
from gradalog.extract.frontends import attributes
from gradalog.extract.frontends.rust import RUST_FLAGS, rustc_command
from gradalog.extract.frontends.toolchain import (
    check_success,
    flang,
    matching_clang,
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
_MACRO_FLAGS = ("-D", "-Wp,", "-include", "--include=", "-imacros")
_FORTRAN_ONLY = (
    "-J", "-module-dir", "-cpp", "-nocpp", "-fdefault-real", "-fdefault-integer",
    "-fdefault-double", "-ffixed-form", "-ffixed-line", "-ffree-form", "-fimplicit-none",
    "-fbackslash", "-fconvert=", "-fno-underscoring", "-fstack-arrays", "-std=f",
)  # fmt: skip
_FORTRAN_FLAGS = (
    *_FORTRAN_ONLY, "-I", "-D", "-U", "-march=", "-mcpu=", "-mtune=", "-fdefault-", "-ffixed-",
    "-ffast-math", "-ffp-contract=", "-fopenmp",
)  # fmt: skip


def optimisation_level(flags: Sequence[str], default: int) -> int:
    levels = {"-O0": 0, "-O": 1, "-O1": 1, "-Og": 1, "-O3": 3, "-O4": 3, "-Ofast": 3}
    chosen = [flag for flag in flags if flag.startswith("-O")]
    return levels.get(chosen[-1], 2) if chosen else default


def language_of(path: Path, flags: Sequence[str] = ()) -> str | None:
    """By the last `-x` among `flags`, or else by the file's name."""
    chosen = [flags[i + 1] for i, flag in enumerate(flags[:-1]) if flag == "-x"]
    name = chosen[-1] if chosen and chosen[-1] != "none" else path.suffix
    return next((language for language, names in _LANGUAGES.items() if name in names), None)


def clang_flags(flags: Sequence[str], language: str | None = None) -> list[str]:
    """Less the flags of other languages, so that one command can compile a mixture."""
    words = [flag for flag in flags if not flag.startswith(RUST_FLAGS + _FORTRAN_ONLY)]
    foreign = {f for f in words if f.startswith("-std=") and ("++" in f) != (language == "c++")}
    return [flag for flag in words if language is None or flag not in foreign]


def _clang(flags: Sequence[str], language: str, *words: str) -> list[str]:
    return toolchain().arguments([*clang_flags(flags, language), *words], cxx=language == "c++")


def _for_ir(flags: Sequence[str]) -> list[str]:
    """With those that make clang's IR fit for the rules."""
    extra = ["-g", "-fno-discard-value-names", "-Xclang", "-disable-llvm-passes"]
    if matching_clang() and not any(flag.startswith("-g") for flag in flags):
        extra.append("-gomit-unreferenced-methods")  # They can be half of the text.
    if optimisation_level(flags, default=0) == 0:
        # Code that is built without optimisation need not keep to the aliasing rules.
        extra += ["-O1", "-fno-strict-aliasing"]
    if not {"-fPIC", "-fpic", "-fPIE", "-fpie"} & set(flags):
        extra.append("-fPIC")
    return [*flags, *extra]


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


def _output(process: subprocess.CompletedProcess[str], path: Path, warn: bool) -> bytes:
    check_success(process, f"{path} does not compile; mend what the compiler reports")
    if not os.path.exists(process.args[-1]):
        raise InputError(f"{path}: the compiler wrote nothing; drop the flag that stops it early")
    sys.stderr.write(process.stderr if warn else "")
    return Path(process.args[-1]).read_bytes()


def run_compiler(command: Sequence[str], path: Path, output: Path, warn: bool = False) -> bytes:
    """Gives what it wrote."""
    return _output(run_tool([*command, operand(path), "-o", str(output)]), path, warn)


def compile_to_object(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """For C and C++. It is silent, since `compile_to_ir` has shown the warnings."""
    if not any(flag.startswith("-g") for flag in flags):
        flags = ["-g0", *flags]  # ziglang adds debug info unless told not to.
    return run_compiler(_clang(flags, language, "-w", "-c"), path, folder / "out.o")


def preprocessed(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """For C and C++. It has the places of its lines, and is silent unless it fails."""
    return run_compiler(_clang(flags, language, "-E"), path, folder / "out.i")


def list_dependencies(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """A run of its own, since ziglang writes no IR when it is also given -MD."""
    listing = write_file(folder / "out.d", "")
    run_compiler(_clang(flags, language, "-E", "-MF", str(listing)), path, Path(os.devnull))
    return listing.read_bytes()


def _listing_headers(folder: Path) -> list[str]:
    listed = str(write_file(folder / "headers", ""))
    return ["-Xclang", "-header-include-file", "-Xclang", listed, "-Xclang", "-sys-header-deps"]


def _listed_headers(folder: Path) -> list[str]:
    """They are written as in a string of C."""
    names = os.fsdecode((folder / "headers").read_bytes()).splitlines()
    return sorted(filter(os.path.isfile, {re.sub(r"\\(.)", r"\1", name) for name in names}))


def included_files(path: Path, language: str, flags: Sequence[str], folder: Path) -> list[str]:
    """For C and C++."""
    preprocessed(path, language, [*flags, *_listing_headers(folder)], folder)
    return _listed_headers(folder)


def _answering_probes(texts: dict[str, bytes], folder: Path) -> list[str]:
    """The flags that make clang read these files as if it had Enzyme's attributes.
    They name an overlay, since `-remap-file` ends a path at its first `;`."""
    # An overlay goes by a path's spelling, and clang spells the current folder as $PWD does.
    here = os.environ.get("PWD", "")
    here, roots = here if os.path.realpath(here) == os.getcwd() else "", list[object]()
    for name, text in texts.items():
        if (answered := attributes.with_probes_answered(text)) != text:
            path = os.path.abspath(os.path.join(here, name))
            other = write_file(folder / f"answered-{len(roots)}", answered)
            roots.append({"type": "file", "name": path, "external-contents": str(other)})
    overlay = {"version": 0, "use-external-names": False, "roots": roots}
    file = write_file(folder / "overlay.json", os.fsencode(json.dumps(overlay, ensure_ascii=False)))
    return ["-Xclang", "-ivfsoverlay", "-Xclang", str(file)] if roots else []


def _clang_ir(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """A source with Enzyme's attributes is compiled once more, from a text that respells them."""
    output, flags = folder / "out.ll", _for_ir(flags)
    command = _clang(flags, language, "-S", "-emit-llvm")
    first = run_tool([*command, *_listing_headers(folder), operand(path), "-o", str(output)])
    names = filter(os.path.isfile, [str(path), *_listed_headers(folder)])
    texts = {name: Path(name).read_bytes() for name in names}
    texts = {name: text for name, text in texts.items() if attributes.are_mentioned(text)}
    if not texts and not attributes.are_mentioned(os.fsencode(" ".join(flags))):
        return _output(first, path, warn=True)
    if first.returncode or first.stderr:
        quiet = [*command, "-Wno-unknown-attributes", "-Wno-unused-variable"]
        run_compiler(quiet, path, output, warn=True)
    if path.suffix in (".i", ".ii") or any(flag.endswith("cpp-output") for flag in flags):
        text = path.read_bytes()
    else:
        answering = [*flags, *_answering_probes(texts, folder), "-w"]
        text = preprocessed(path, language, answering, folder)
    plain = write_file(folder / "respelled.c", attributes.respelled(text))
    # ziglang compiles for another target what it is told is preprocessed.
    no_macros = [flag for flag in flags if not flag.startswith(_MACRO_FLAGS)]
    command = _clang(no_macros, language, "-undef", "-w", "-x", language, "-S", "-emit-llvm")
    return _output(run_tool([*command, str(plain), "-o", str(output)]), path, warn=False)


def compile_to_ir(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """With alias tags, names and debug info. Fortran's module files are left in `folder`."""
    if language in CLANG_LANGUAGES:
        return _clang_ir(path, language, flags, folder)
    command = rustc_command(path, flags, folder) if language == "rust" else _flang(flags, folder)
    return run_compiler(command, path, folder / "out.ll", warn=True)
