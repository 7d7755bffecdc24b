"""The IR of the user's files: how it is read, carried in objects, and linked into one module."""

import json
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from gradalog.base.errors import InputError
from gradalog.base.scratch import scratch_folder
from gradalog.extract.frontends import clang
from gradalog.extract.frontends.attributes import MARKS, with_annotations
from gradalog.extract.frontends.carriers import FORMAT, SECTION, carrying, fingerprint
from gradalog.extract.frontends.compilers import compile_to_ir, language_of
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.jobs import Job
from gradalog.extract.frontends.restoring import Sources
from gradalog.extract.tuning import Tuning
from gradalog.ir.annotations import names_symbol
from gradalog.ir.code import IRError
from gradalog.ir.computed_gotos import lower_computed_gotos
from gradalog.ir.lines import without_optnone
from gradalog.ir.llvm import VERSION, Native, checked_text, newer_producer
from gradalog.ir.module import Module

T = TypeVar("T")

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


@dataclass(frozen=True)
class Unit:
    """The fields after `ir` are the keys of the header that an object carries."""

    name: str
    """For messages."""
    ir: bytes
    """As LLVM prints it, with no passes run and no request resolved."""
    level: int = 2
    debug: bool = False
    rules: Sequence[str] = ()
    resolved: bool = False
    """The object code beside it has its derivatives already."""
    tuning: Tuning = field(default_factory=Tuning)
    back_end: Sequence[str] = ()
    """Options of clang's that the IR does not show, such as a sanitizer's."""

    @property
    def uses_convention(self) -> bool:
        """It makes a request, or has a marker, a hint or a registration."""
        return names_symbol(self.ir, b"enzyme_")


def with_unit(code: bytes, unit: Unit) -> bytes:
    """Object code that is not 64-bit ELF stays as it is."""
    options = asdict(unit)
    del options["name"], options["ir"]
    return carrying(Elf(code), unit.ir, json.dumps(options)[1:-1])


def job_unit(name: str, ir: bytes, job: Job, folder: str = "") -> Unit:
    """With what the job, which ran in `folder`, asks of the optimiser and the back end."""
    level, debug = clang.optimisation_level(job), clang.wants_debug_info(job)
    return Unit(name, ir, level, debug, back_end=clang.back_end_options(job, folder))


def carried(name: str, elf: Elf) -> Unit | Sources | None:
    """None too if `ld -r` or `objcopy` has made the object into more or less than what it says."""
    if (section := elf.section(SECTION)) is None:
        return None
    try:
        first, _, payload = zlib.decompress(section).partition(b"\n")
        header = dict(json.loads(first))
        if header.pop("format") != FORMAT:
            raise InputError(f"{name} comes from another release of gradalog; compile it again")
        if header.pop("symbols") != fingerprint(elf):
            return None
        if header.get("sources"):
            return Sources(payload)
        tuning = Tuning() | Tuning(**header.pop("tuning", {}))  # `|` makes a tuple of JSON's list
        return Unit(name, payload, tuning=tuning, **header)
    except (zlib.error, ValueError, KeyError, TypeError, SyntaxError):
        raise InputError(f"the IR in {name} is damaged; compile it again") from None


def restored_unit(name: str, elf: Elf, sources: Sources) -> Unit:
    try:
        unit = job_unit(name, sources.ir(elf), sources.job, sources.folder)
    except InputError as error:
        cause = clang.complaint(str(error))
        raise InputError(f"{name} is out of date: {cause}; compile it again") from None
    return replace(unit, rules=sources.rules)


def carried_unit(name: str, elf: Elf) -> Unit | None:
    found = carried(name, elf)
    return restored_unit(name, elf, found) if isinstance(found, Sources) else found


def _parse(path: str, data: bytes, read: Callable[[str | bytes], T]) -> T:
    source: str | bytes = data
    if not data.startswith(_BITCODE_MAGIC):
        if b"\0" in data or not data.strip():
            cause = "is neither LLVM IR nor bitcode" if data.strip() else "is empty"
            raise InputError(f"{path} {cause}; make it with `clang -S -emit-llvm`")
        source = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    try:
        return read(source)
    except IRError as error:
        complaint = str(error).partition("\n")[0]
        fault = re.sub(r"^: <string>(:\d+:\d+): error", r"\1", f": {complaint}")
        if newer := newer_producer(data, complaint):
            remedy = f"it comes from LLVM {newer}, so make it again with LLVM {VERSION} or older"
        else:
            remedy = f"the file must be whole, valid IR of LLVM {VERSION} or older"
        raise InputError(f"{path}{fault}; {remedy}") from None


def read_input(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None


def read_ir(path: Path, flags: Sequence[str], folder: Path) -> bytes:
    """An input's IR, as LLVM prints it. `folder` is scratch space for the inputs of one program."""
    data = read_input(path)
    if path.suffix == ".o" or (not language_of(path, flags) and Elf(data).is_object):
        if unit := carried_unit(str(path), Elf(data)):
            return unit.ir
        remedy = "compile it with `gradalog cc -c`"
        raise InputError(f"{path} does not carry the IR of its code; {remedy}")
    if not (language := language_of(path, flags)):
        remedy = "give .c, .cpp, .rs, .f90, .ll or .bc files"
        raise InputError(f"{path}: this kind of file is not supported; {remedy}")
    if language == "ir":
        ir = _parse(str(path), data, checked_text).encode()
    else:
        ir = compile_to_ir(path, language, flags, folder)
    return without_marks(path, ir)


def without_marks(path: Path, ir: bytes) -> bytes:
    """With annotations for the attributes and metadata of Enzyme's."""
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
    passes = "sroa", "instruction_namer"
    text = str(program.run(passes))
    if (opened := without_optnone(text)) != text:
        text = str(Native(opened).run(passes))
    module = Module(text)
    if not module.layout.supported:
        raise InputError("only little-endian targets with 64-bit pointers are supported")
    lower_computed_gotos(module)
    return module
