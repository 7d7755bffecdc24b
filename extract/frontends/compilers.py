"""Asks the compiler of each source language for IR on which no LLVM pass has run."""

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
from gradalog.extract.frontends.toolchain import (
    check_room,
    diagnostics,
    flang,
    run_tool,
    rustc,
    toolchain,
)

LANGUAGES = {
    ".c": "c",
    ".i": "c",
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++", ".C", ".ii"), "c++"),
    ".rs": "rust",
    ".ll": "ir",
    ".bc": "ir",
    **dict.fromkeys((".f90", ".f95", ".f03", ".f08", ".f", ".F90", ".F"), "fortran"),
}
CLANG_LANGUAGES = ("c", "c++")
_X_LANGUAGES = {
    "c": "c",
    "cpp-output": "c",
    "c++": "c++",
    "c++-cpp-output": "c++",
    "rust": "rust",
    "ir": "ir",
}
_RUST_FLAGS = ("--edition=", "--cfg=")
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
    if chosen and chosen[-1] != "none":
        return _X_LANGUAGES.get(chosen[-1])
    return LANGUAGES.get(path.suffix)


def _joined(flags: Sequence[str]) -> list[str]:
    """With `-I dir` as the one word `-Idir`, so that a flag can be told by its start."""
    words: list[str] = []
    for flag in flags:
        if words and words[-1] in ("-I", "-D", "-U", "-J", "-module-dir"):
            words[-1] += flag
        else:
            words.append(flag)
    return words


def clang_flags(flags: Sequence[str], language: str | None = None) -> list[str]:
    """Less the flags of other languages, so that one command can compile a mixture."""
    words = [flag for flag in _joined(flags) if not flag.startswith(_RUST_FLAGS + _FORTRAN_ONLY)]
    foreign = {f for f in words if f.startswith("-std=") and ("++" in f) != (language == "c++")}
    return [flag for flag in words if language is None or flag not in foreign]


def _clang(
    flags: Sequence[str], language: str, stage: Sequence[str] = ("-S", "-emit-llvm")
) -> list[str]:
    extra = ["-g", "-fno-discard-value-names", "-Xclang", "-disable-llvm-passes"]
    if optimisation_level(flags, default=0) == 0:
        # Code that is built without optimisation need not keep to the aliasing rules.
        extra += ["-O1", "-fno-strict-aliasing"]
    if not {"-fPIC", "-fpic", "-fPIE", "-fpie"} & set(flags):
        extra.append("-fPIC")
    own = [*clang_flags(flags, language), *extra, *stage]
    return toolchain().arguments(own, cxx=language == "c++")


def _rustc(path: Path, flags: Sequence[str], folder: Path) -> list[str]:
    is_program = re.search(rb"(?m)^(?:pub )?fn main\(", path.read_bytes())
    options = ["panic=abort", "codegen-units=1", "opt-level=2", "no-prepopulate-passes"]
    options += ["debuginfo=2", f"metadata={path}"]
    options += [f"target-cpu={f[7:]}" for f in flags if f.startswith("-march=")][-1:]
    if "-fno-inline-functions" in flags:  # The one stable switch that turns its own inliner off
        options.append(f"incremental={folder / 'incremental'}")
    own = [flag for flag in flags if flag.startswith(_RUST_FLAGS)]
    if not any(flag.startswith("--edition=") for flag in own):
        own.append("--edition=2021")
    return [
        *rustc(),
        f"--crate-type={'bin' if is_program else 'staticlib'}",
        f"--crate-name={re.sub(r'[^A-Za-z0-9]', '_', path.stem)}",
        *(f"-C{option}" for option in options),
        *own,
        "--emit=llvm-ir",
    ]


def with_module_folder(flags: Sequence[str], folder: Path) -> list[str]:
    """Fortran's module files go to `folder`, unless the flags name another."""
    is_named = any(flag.startswith(("-J", "-module-dir")) for flag in flags)
    return [*flags] if is_named else [*flags, f"-J{folder}"]


def _flang(flags: Sequence[str], folder: Path) -> list[str]:
    own = [f for f in _joined(with_module_folder(flags, folder)) if f.startswith(_FORTRAN_FLAGS)]
    # At -O2 flang writes most array intrinsics as loops. It has no switch for LLVM's passes,
    # but a bisection that ends before the first of them skips them all.
    no_passes = ["-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false"]
    fixed = ["-O2", "-g", "-fPIC", "-fno-version-loops-for-stride", *no_passes]
    return [*flang(), *own, *fixed, "-S", "-emit-llvm"]


def operand(path: Path) -> str:
    """A spelling that no compiler takes for a flag or a response file."""
    return f"./{path}" if str(path).startswith(("-", "@")) else str(path)


def _warnings(process: subprocess.CompletedProcess[bytes], path: Path) -> str:
    said = diagnostics(process.stderr)
    check_room(process.returncode, said, process.args[-1])
    if process.returncode == 0 and not os.path.exists(process.args[-1]):
        raise InputError(f"{path}: the compiler wrote nothing; drop the flag that stops it early")
    if process.returncode != 0:
        raise InputError(f"{path} does not compile; mend what the compiler reports:\n{said}")
    return said


def run_compiler(command: Sequence[str], path: Path) -> str:
    """Gives the warnings. The command ends with the file that it writes."""
    return _warnings(run_tool(command), path)


def _frontend_flags(*words: str) -> list[str]:
    return [each for word in words for each in ("-Xclang", word)]


def _listing_headers(folder: Path) -> list[str]:
    listed = write_file(folder / "headers", "")
    return _frontend_flags("-header-include-file", str(listed), "-sys-header-deps")


def _listed_headers(folder: Path) -> list[str]:
    """They are written as in a string of C."""
    names = os.fsdecode((folder / "headers").read_bytes()).splitlines()
    return sorted(filter(os.path.isfile, {re.sub(r"\\(.)", r"\1", name) for name in names}))


def included_files(path: Path, language: str, flags: Sequence[str], folder: Path) -> list[str]:
    """For C and C++."""
    preprocessed(path, language, [*flags, *_listing_headers(folder)], folder)
    return _listed_headers(folder)


def _overlay(texts: dict[str, bytes], folder: Path) -> list[str]:
    """The flags that make clang read other texts in the place of these files."""
    roots = [
        {
            "type": "file",
            "name": os.path.abspath(name),
            "external-contents": str(write_file(folder / f"overlay-{number}", text)),
        }
        for number, (name, text) in enumerate(texts.items())
    ]
    listing = json.dumps({"version": 0, "use-external-names": False, "roots": roots})
    overlay = write_file(folder / "overlay.json", listing)
    return _frontend_flags("-ivfsoverlay", str(overlay)) if texts else []


def _without_macros(flags: Sequence[str]) -> list[str]:
    """For a text on which these flags have had their effect."""
    words, starts = _joined(flags), ("-D", "-Wp,", "-include", "--include=", "-imacros")
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not word.startswith(starts) and before not in ("-include", "-imacros")
    ]


def _clang_ir(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """A source with Enzyme's attributes is compiled once more, from a text that respells them."""
    output, listing = folder / "out.ll", _listing_headers(folder)
    files = [operand(path), "-o", str(output)]
    first = run_tool([*_clang([*flags, *listing], language), *files])
    names = filter(os.path.isfile, [str(path), *_listed_headers(folder)])
    texts = {name: Path(name).read_bytes() for name in names}
    texts = {name: text for name, text in texts.items() if attributes.are_mentioned(text)}
    if not texts and not attributes.are_mentioned(os.fsencode(" ".join(flags))):
        sys.stderr.write(_warnings(first, path))
        return output.read_bytes()
    if first.returncode or first.stderr:
        quiet = [*flags, "-Wno-unknown-attributes", "-Wno-unused-variable"]
        sys.stderr.write(run_compiler([*_clang(quiet, language), *files], path))
    answered = {name: attributes.with_probes_answered(text) for name, text in texts.items()}
    answered = {name: text for name, text in answered.items() if text != texts[name]}
    plain = folder / "respelled.c"
    if path.suffix in (".i", ".ii") or any(flag.endswith("cpp-output") for flag in flags):
        write_file(plain, path.read_bytes())
    else:
        command = _clang([*flags, *_overlay(answered, folder), "-w"], language, ["-E"])
        run_compiler([*command, operand(path), "-o", str(plain)], path)
    write_file(plain, attributes.respelled(plain.read_bytes()))
    # ziglang compiles for another target what it is told is preprocessed.
    command = _clang([*_without_macros(flags), "-undef", "-w", "-x", language], language)
    run_compiler([*command, str(plain), "-o", str(output)], path)
    return output.read_bytes()


def compile_to_ir(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """With alias tags, names and debug info. Fortran's module files are left in `folder`."""
    if language in CLANG_LANGUAGES:
        return _clang_ir(path, language, flags, folder)
    command = _rustc(path, flags, folder) if language == "rust" else _flang(flags, folder)
    output = folder / "out.ll"
    sys.stderr.write(run_compiler([*command, operand(path), "-o", str(output)], path))
    return output.read_bytes()


def _run_clang(path: Path, language: str, flags: Sequence[str], *words: str | Path) -> bytes:
    """Gives what it wrote to the file that is the last of the words."""
    own = [*clang_flags(flags, language), operand(path), *map(str, words)]
    run_compiler(toolchain().arguments(own, cxx=language == "c++"), path)
    return Path(words[-1]).read_bytes()


def compile_to_object(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """For C and C++. It is silent, since `compile_to_ir` has shown the warnings."""
    if not any(flag.startswith("-g") for flag in flags):
        flags = ["-g0", *flags]  # ziglang adds debug info unless told not to.
    return _run_clang(path, language, [*flags, "-w", "-c"], "-o", folder / "out.o")


def preprocessed(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """For C and C++. It has the places of its lines, and is silent unless it fails."""
    return _run_clang(path, language, [*flags, "-E"], "-o", folder / "out.i")


def list_dependencies(path: Path, language: str, flags: Sequence[str], folder: Path) -> bytes:
    """A run of its own, since ziglang writes no IR when it is also given -MD."""
    output = write_file(folder / "out.d", "")
    return _run_clang(path, language, [*flags, "-E"], "-o", os.devnull, "-MF", output)
