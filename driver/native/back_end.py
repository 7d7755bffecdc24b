"""Optimises a finished module, and generates its code.

A clang of the same LLVM as llvmlite's runs the same passes in two thirds of the time, so object
code is left to one that is at hand. Where it fails, llvmlite tries, and can name the cause."""

import sys

from gradalog.base.scratch import scratch_folder, write_file
from gradalog.base.timings import in_llvm, stage
from gradalog.extract.frontends.elf import Elf
from gradalog.extract.frontends.toolchain import matching_clang, run_tool
from gradalog.ir.llvm import CHECKS_IN_PLACE, Native

_FLAGS = ["-c", "-fPIC", "-fno-addrsig", "-fverify-intermediate-code", "-fno-crash-diagnostics"]
_FLAGS += ["-mllvm", CHECKS_IN_PLACE]


@in_llvm()
def _by_clang(native: Native, level: int, cpu: str) -> bytes | None:
    if not (clang := matching_clang()):
        return None
    processor = "-march" if native.triple.startswith("x86") else "-mcpu"
    flags = [f"-O{level}", f"--target={native.triple}", *[f"{processor}={cpu}"] * bool(cpu)]
    with scratch_folder() as folder:
        source, output = write_file(folder / "program.bc", native.bitcode()), folder / "program.o"
        process = run_tool([clang, *_FLAGS, *flags, str(source), "-o", str(output)])
        if process.returncode:
            return None
        sys.stderr.write(process.stderr)
        return output.read_bytes()


@stage("back end")
def compiled(native: Native, suffix: str, level: int, cpu: str) -> bytes:
    """As a file of this kind. For a library it is the object code, still to be linked.
    Functions that are marked `optnone` are not optimised."""
    is_object = suffix in (".o", ".so")
    if is_object and level and (code := _by_clang(native, level, cpu)):
        return code
    native.optimise(level, cpu)
    if is_object:
        return Elf(native.object_code(level, cpu)).with_init_arrays()
    if suffix == ".bc":
        return native.bitcode()
    return (native.assembly(level, cpu) if suffix == ".s" else str(native)).encode()
