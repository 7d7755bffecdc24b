"""Optimises a finished module, and generates its code.

A clang of the same LLVM as llvmlite's runs the same passes in two thirds of the time, so object
code is left to one that is at hand. Where it fails, llvmlite tries, and can name the cause."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import in_llvm, stage
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.toolchain import matching_clang, started
from gradalog.ir.llvm import CHECKS_IN_PLACE, Native
from gradalog.ir.module import Module

_OBJECTS = (".o", ".so")
_FLAGS = ["-c", "-fPIC", "-fno-addrsig", "-fverify-intermediate-code", "-fno-crash-diagnostics"]
_FLAGS += ["-mllvm", CHECKS_IN_PLACE]


@contextmanager
def _clang_at_work(
    source: bytes, triple: str, level: int, cpu: str
) -> Iterator[Callable[[], bytes | None]]:
    """Gives a function that waits for the object code, if clang can make it."""
    if not (level and (clang := matching_clang())):
        yield lambda: None
        return
    processor = "-march" if triple.startswith("x86") else "-mcpu"
    flags = [f"-O{level}", f"--target={triple}", *[f"{processor}={cpu}"] * bool(cpu), *_FLAGS]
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


@stage("back end")
def compiled(native: Native, suffix: str, level: int, cpu: str) -> bytes:
    """As a file of this kind. For a library it is the object code, still to be linked.
    Functions that are marked `optnone` are not optimised."""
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
