"""Turns one of flang's jobs into one that writes IR on which no optimisation has run."""

from collections.abc import Sequence
from pathlib import Path

from gradalog.extract.frontends import clang
from gradalog.extract.frontends.fortran_declarations import has_descriptors, with_declarations
from gradalog.extract.frontends.headers import folders_for_flang, with_header_noted
from gradalog.extract.frontends.jobs import Job
from gradalog.extract.frontends.toolchain import flang, planned

SUFFIXES = tuple(
    f".{each}"
    for name in ("f", "for", "fpp", "f90", "f95", "f03", "f08")
    for each in (name, name.upper())
)
FORTRAN_ONLY = (
    "-J", "-module-dir", "-cpp", "-nocpp", "-fdefault-real", "-fdefault-integer",
    "-fdefault-double", "-ffixed-form", "-ffixed-line", "-ffree-form", "-fimplicit-none",
    "-fbackslash", "-fconvert=", "-fno-underscoring", "-fstack-arrays", "-std=f",
)  # fmt: skip
_FORTRAN_FLAGS = (
    *FORTRAN_ONLY, "-I", "-D", "-U", "-march=", "-mcpu=", "-mtune=", "-fdefault-", "-ffixed-",
    "-ffast-math", "-ffp-contract=", "-fopenmp", "-w",
)  # fmt: skip
"""Of a command line that is clang's, those that reach flang."""
_GFORTRAN_ONLY = (
    "-fallow-invalid-boz", "-fallow-argument-mismatch", "-ffile-prefix-map=", "-fstack-protector",
)  # fmt: skip
"""A wrapper such as MPICH's adds these, which flang rejects and can do without."""
_ACTIONS = ("-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc")
# flang has no switch for LLVM's passes, but a bisection that ends before the first skips them all.
_NO_PASSES = ("-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false")
_WITH_PLACES = ("-mmlir", "--mlir-print-debuginfo", "-mmlir", "--mlir-print-local-scope")


def with_module_folder(flags: Sequence[str], folder: Path) -> list[str]:
    """Fortran's module files go to `folder`, unless the flags name another."""
    is_named = any(flag.startswith(("-J", "-module-dir")) for flag in flags)
    return [*flags] if is_named else [*flags, f"-J{folder}"]


def flang_flags(flags: Sequence[str]) -> list[str]:
    return [*folders_for_flang(flags), *(f for f in flags if not f.startswith(_GFORTRAN_ONLY))]


def job_for(source: str, flags: Sequence[str], folder: Path) -> Job:
    """The `flags` are clang's."""
    own = [flag for flag in with_module_folder(flags, folder) if flag.startswith(_FORTRAN_FLAGS)]
    return planned([*flang(), *flang_flags(own), "-c", source])[0]


def _for_ir(job: Job) -> Job:
    """At -O2 flang writes most array intrinsics as loops."""
    levels = (word for word in job.words if word.startswith("-O"))
    job = job.dropping(*_ACTIONS, *levels, "-fversion-loops-for-stride", "-pic-is-pie")
    job = clang.bare(job).without("-debug-info-kind=", "-split-dwarf-file", "-fpass-plugin=")
    position = "-mrelocation-model", "pic", "-pic-level", "2"
    return job.adding("-O2", "-debug-info-kind=standalone", *position)


def ir_of(job: Job, source: Path, scratch: Path) -> bytes:
    """A second run gives the types of its descriptors, which only flang's own FIR has."""
    job = _for_ir(job)
    ir = clang.run_job(job.adding(*_NO_PASSES, "-emit-llvm"), source, scratch / "out.ll", warn=True)
    ir = with_header_noted(ir, job.values("-I"))
    if not has_descriptors(ir):
        return ir
    fir = clang.run_job(job.adding(*_WITH_PLACES, "-emit-fir"), source, scratch / "out.fir")
    text = with_declarations(ir.decode("latin-1"), fir.decode("latin-1").split("\n"))
    return text.encode("latin-1")
