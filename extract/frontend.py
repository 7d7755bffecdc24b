"""Turns the user's files into one linked module."""

from __future__ import annotations

import codecs
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gradalog.extract.errors import InputError
from gradalog.extract.jumps import lower_computed_gotos
from gradalog.extract.toolchain import diagnostics, toolchain
from gradalog.ir.code import IRError
from gradalog.ir.llvm import VERSION, Native
from gradalog.ir.module import Module

C_SUFFIXES = (".c", ".i")
IR_SUFFIXES = (".ll", ".bc")
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def optimisation_level(flags: Sequence[str], default: int) -> int:
    levels = {"-O0": 0, "-O": 1, "-O1": 1, "-Og": 1, "-O3": 3, "-O4": 3, "-Ofast": 3}
    chosen = [flag for flag in flags if flag.startswith("-O")]
    return levels.get(chosen[-1], 2) if chosen else default


def _front_end_flags(flags: Sequence[str]) -> list[str]:
    """Asks for alias tags, names and debug info, with no passes run."""
    extra = ["-g", "-fno-discard-value-names", "-Xclang", "-disable-llvm-passes"]
    if optimisation_level(flags, default=0) == 0:
        # Code that is built without optimisation need not keep to the aliasing rules.
        extra += ["-O1", "-fno-strict-aliasing"]
    if not {"-fPIC", "-fpic", "-fPIE", "-fpie"} & set(flags):
        extra.append("-fPIC")
    return [*flags, *extra, "-S", "-emit-llvm"]


def _compile(path: Path, flags: Sequence[str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.ll")
        source = f"./{path}" if str(path).startswith(("-", "@")) else str(path)
        process = toolchain().start([*_front_end_flags(flags), source, "-o", str(output)])
        said = diagnostics(process.communicate()[1])
        if process.returncode != 0:
            raise InputError(f"{path} does not compile; mend what the compiler reports:\n{said}")
        sys.stderr.write(said)
        return output.read_bytes()


def _newer_producer(data: bytes, complaint: str) -> int | None:
    text = complaint + data.decode(errors="replace")
    found = re.search(r"(?:Producer: 'LLVM|clang version |LLVM version )(\d+)\.", text)
    return int(found[1]) if found and int(found[1]) > VERSION else None


def _parse(path: Path, data: bytes, beside: Native | None) -> Native:
    source: str | bytes = data
    if not data.startswith(_BITCODE_MAGIC):
        if b"\0" in data or not data.strip():
            cause = "is neither LLVM IR nor bitcode" if data.strip() else "is empty"
            raise InputError(f"{path} {cause}; make it with `clang -S -emit-llvm`")
        source = data.removeprefix(codecs.BOM_UTF8).decode(errors="replace").replace("\r\n", "\n")
    try:
        return Native(source, beside)
    except IRError as error:
        complaint = str(error).partition("\n")[0]
        place = re.match(r"<string>(:\d+:\d+): error: ", complaint)
        where, cause = (
            (f"{path}{place[1]}", complaint[place.end() :]) if place else (path, complaint)
        )
        if newer := _newer_producer(data, complaint):
            remedy = f"it comes from LLVM {newer}, so make it again with LLVM {VERSION} or older"
        else:
            remedy = f"the file must be whole, valid IR of LLVM {VERSION} or older"
        raise InputError(f"{where}: {cause}; {remedy}") from None


def _read(path: Path, flags: Sequence[str], beside: Native | None) -> Native:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    if path.suffix in C_SUFFIXES:
        data = _compile(path, flags)
    elif path.suffix not in IR_SUFFIXES:
        raise InputError(f"{path}: this kind of file is not supported; give .c, .ll or .bc files")
    return _parse(path, data, beside)


def link_inputs(paths: Sequence[Path], flags: Sequence[str]) -> Native:
    program = _read(paths[0], flags, None)
    for path in paths[1:]:
        try:
            program.link(_read(path, flags, program))
        except IRError as error:
            raise InputError(
                f"{path} cannot be linked with the files before it: {error}; "
                "define each symbol once, and build all files for one target"
            ) from None
    return program


def open_program(program: Native) -> Module:
    """The linked inputs with their locals in registers, and otherwise not yet optimised."""
    program.name_globals()
    text = str(program)
    if re.search(r"^attributes #.* optnone", text, re.MULTILINE):
        unoptimised = re.compile(r"^attributes #.* optnone.*", re.MULTILINE)
        program = Native(unoptimised.sub(lambda m: re.sub(" (optnone|noinline)", "", m[0]), text))
    module = Module(str(program.run(["sroa", "instruction_namer"])))
    if not module.layout.supported:
        raise InputError("only little-endian targets with 64-bit pointers are supported")
    lower_computed_gotos(module)
    return module
