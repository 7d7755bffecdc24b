"""Optimises a finished module, and generates its code.

A clang of the same LLVM as llvmlite's runs the same passes in two thirds of the time, so object
code is left to one that is at hand. Where it fails, llvmlite tries, and can name the cause."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import in_llvm, stage
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.toolchain import (
    compiler_output,
    matching_clang,
    run_tool,
    started,
    ziglang,
)
from gradalog.ir.llvm import CHECKS_IN_PLACE, Native
from gradalog.ir.module import Module

_OBJECTS = (".o", ".so")
_STAGES = {".s": ["-S"], ".ll": ["-S", "-emit-llvm"], ".bc": ["-emit-llvm"]}
_FLAGS = ["-c", "-fPIC", "-fno-addrsig", "-fverify-intermediate-code", "-fno-crash-diagnostics"]
_FLAGS += ["-mllvm", CHECKS_IN_PLACE]


def _flags(triple: str, level: int, cpu: str) -> list[str]:
    processor = "-march" if triple.startswith("x86") else "-mcpu"
    return [f"-O{level}", f"--target={triple}", *[f"{processor}={cpu}"] * bool(cpu), *_FLAGS]


@contextmanager
def _clang_at_work(
    source: bytes, triple: str, level: int, cpu: str
) -> Iterator[Callable[[], bytes | None]]:
    """Gives a function that waits for the object code, if clang can make it."""
    if not (level and (clang := matching_clang())):
        yield lambda: None
        return
    flags = _flags(triple, level, cpu)
    with scratch_folder() as folder:
        given, output = write_file(folder / "program", source), folder / "program.o"
        with started([clang, *flags, "-x", "ir", str(given), "-o", str(output)]) as process:

            @in_llvm()
            def result() -> bytes | None:
                said = process.communicate()[1].decode(errors="replace")
                if process.returncode:
                    return None
                sys.stderr.write(said)
                return output.read_bytes()

            yield result


def _by_llvmlite(native: Native, suffix: str, level: int, cpu: str) -> bytes:
    native.optimise(level, cpu)
    if suffix in _OBJECTS:
        return Elf(native.object_code(level, cpu)).with_init_arrays()
    if suffix == ".bc":
        return native.bitcode()
    return (native.assembly(level, cpu) if suffix == ".s" else str(native)).encode()


def _with_options(
    native: Native, suffix: str, level: int, cpu: str, options: Sequence[str]
) -> bytes:
    """llvmlite has no such options, and ziglang's clang always fits our LLVM."""
    command = [clang] if (clang := matching_clang()) else [ziglang().command[0], "clang"]
    command += [*_flags(native.triple, level, cpu), *_STAGES.get(suffix, []), "-Qunused-arguments"]
    for option in options:
        name, _, value = option.partition("=")
        command += [name, value] if name == "-mllvm" else ["-Xclang", option]
    with scratch_folder() as folder:
        given = write_file(folder / "program", native.bitcode())
        process = run_tool([*command, "-x", "ir", str(given), "-o", str(folder / "program.o")])
        return compiler_output(process, Path("the merged program"), warn=True)


@stage("back end")
def compiled(
    native: Native, suffix: str, level: int, cpu: str, options: Sequence[str] = ()
) -> bytes:
    """As a file of this kind. For a library it is the object code, still to be linked.
    Functions that are marked `optnone` are not optimised. The `options` are a unit's."""
    if options:
        return _with_options(native, suffix, level, cpu, options)
    if suffix in _OBJECTS:
        with _clang_at_work(native.bitcode(), native.triple, level, cpu) as result:
            if code := result():
                return code
    return _by_llvmlite(native, suffix, level, cpu)


@contextmanager
def compiling(module: Module | Native, level: int, cpu: str) -> Iterator[Callable[[], bytes]]:
    """Starts on the module's object code, and gives a function that waits for it."""
    text = str(module)
    with _clang_at_work(text.encode(), module.triple, level, cpu) as result:
        yield stage("back end")(lambda: result() or _by_llvmlite(Native(text), ".o", level, cpu))
