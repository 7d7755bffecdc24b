"""Turns the user's files into one linked module."""

import codecs
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder
from gradalog.extract.frontends.attributes import MARKS, with_annotations
from gradalog.extract.frontends.compilers import compile_to_ir, language_of
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.units import carried_unit
from gradalog.ir.code import IRError
from gradalog.ir.computed_gotos import lower_computed_gotos
from gradalog.ir.lines import without_optnone
from gradalog.ir.llvm import VERSION, Native, checked_text, newer_producer
from gradalog.ir.module import Module

T = TypeVar("T")

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def _parse(path: str, data: bytes, read: Callable[[str | bytes], T]) -> T:
    source: str | bytes = data
    if not data.startswith(_BITCODE_MAGIC):
        if b"\0" in data or not data.strip():
            cause = "is neither LLVM IR nor bitcode" if data.strip() else "is empty"
            raise InputError(f"{path} {cause}; make it with `clang -S -emit-llvm`")
        source = data.removeprefix(codecs.BOM_UTF8).decode(errors="replace").replace("\r\n", "\n")
    try:
        return read(source)
    except IRError as error:
        complaint = str(error).partition("\n")[0]
        place = re.match(r"<string>(:\d+:\d+): error: ", complaint)
        where, cause = (
            (f"{path}{place[1]}", complaint[place.end() :]) if place else (path, complaint)
        )
        if newer := newer_producer(data, complaint):
            remedy = f"it comes from LLVM {newer}, so make it again with LLVM {VERSION} or older"
        else:
            remedy = f"the file must be whole, valid IR of LLVM {VERSION} or older"
        raise InputError(f"{where}: {cause}; {remedy}") from None


def _carried_ir(path: Path, data: bytes) -> bytes:
    with suppress(ValueError):
        if unit := carried_unit(str(path), Elf(data)):
            return unit.ir
    raise InputError(f"{path} does not carry the IR of its code; compile it with `gradalog cc -c`")


def read_ir(path: Path, flags: Sequence[str], folder: Path) -> bytes:
    """An input's IR, as LLVM prints it. `folder` is scratch space for the inputs of one program."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    if path.suffix == ".o":
        return _carried_ir(path, data)
    language = language_of(path, flags)
    if language is None:
        raise InputError(
            f"{path}: this kind of file is not supported; "
            "give .c, .cpp, .rs, .f90, .ll or .bc files"
        )
    if language == "ir":
        ir = _parse(str(path), data, checked_text).encode()
    else:
        ir = compile_to_ir(path, language, flags, folder)
    if MARKS.may_be_in(ir):
        native = _parse(str(path), ir, Native)
        native.name_globals()
        text = with_annotations(str(native.run(["instruction_namer"])), str(path))
        return _parse(str(path), text.encode(), checked_text).encode()
    return ir


def link_ir(inputs: Iterable[tuple[str, bytes]]) -> Native:
    """Each input comes with its name, for messages."""
    first, *others = inputs
    program = _parse(*first, Native)
    for name, data in others:
        try:
            program.link(_parse(name, data, partial(Native, beside=program)))
        except IRError as error:
            raise InputError(
                f"{name} cannot be linked with the files before it: {error}; "
                "define each symbol once, and build all files for one target"
            ) from None
    return program


def link_inputs(paths: Sequence[Path], flags: Sequence[str]) -> Native:
    with scratch_folder() as folder:
        return link_ir((str(path), read_ir(path, flags, folder)) for path in paths)


def open_program(program: Native) -> Module:
    """The linked inputs with their locals in registers, and otherwise not yet optimised."""
    program.name_globals()
    text = str(program)
    if (opened := without_optnone(text)) != text:
        program = Native(opened)
    module = Module(str(program.run(["sroa", "instruction_namer"])))
    if not module.layout.supported:
        raise InputError("only little-endian targets with 64-bit pointers are supported")
    lower_computed_gotos(module)
    return module
