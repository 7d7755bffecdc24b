"""Finds the compilers: clang or else ziglang, which also links, and rustc and flang."""

import errno
import importlib.util
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gradalog.base import scratch
from gradalog.base.cache import cached
from gradalog.base.errors import InputError
from gradalog.base.meanwhile import take_steps
from gradalog.ir.llvm import VERSION

OLDEST_CLANG = 16
OLDEST_FLANG = 20
_OWN_HEADERS = f"-isystem{Path(__file__).with_name('include')}"
_PATIENCE = 5
"""Seconds after which a silent wait is explained."""


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    is_zig: bool

    def arguments(self, flags: Sequence[str], cxx: bool = False) -> list[str]:
        """The command with `flags`, made to behave as clang does, or as clang++."""
        defaults = ["-Wno-unused-command-line-argument", _OWN_HEADERS]
        if not self.is_zig:
            return [*self.command, *["--driver-mode=g++"] * cxx, *defaults, *flags]
        defaults += ["-UNDEBUG", "-fno-sanitize=undefined", "-fomit-frame-pointer"]
        if not any(flag.startswith(("-march=", "-mcpu=")) for flag in flags):
            defaults.append("-mcpu=baseline")
        return [self.command[0], "c++" if cxx else "cc", *defaults, *flags]

    def links_libmvec(self, triple: str) -> bool:
        """Whether `-lm` brings all of glibc's vector functions. ziglang has a libc of its own."""
        library, version = platform.libc_ver()
        is_recent = library == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 35)
        is_native = triple.startswith(platform.machine()) and triple.endswith("linux-gnu")
        return is_recent and is_native and not self.is_zig


@contextmanager
def started(command: Sequence[str], captured: bool = True) -> Iterator[subprocess.Popen[bytes]]:
    """If the caller is interrupted, the process goes with it, and so do its children and files."""
    output = subprocess.PIPE if captured else None
    with scratch.scratch_folder() as folder:
        try:
            with scratch.uninterrupted():
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL if captured else None,
                    stdout=output,
                    stderr=output,
                    env=os.environ | {"TMPDIR": str(folder)} if captured else None,
                    process_group=0 if captured else None,  # The other may need the terminal.
                )
                scratch.own_child(child := -process.pid if captured else process.pid)
        except OSError as error:
            raise InputError(
                f"cannot run {command[0]}: {error.strerror}; "
                "check GRADALOG_CLANG, GRADALOG_RUSTC or GRADALOG_FLANG, whichever names it"
            ) from None
        with process:
            try:
                yield process
            except BaseException:
                scratch.end_child(child)
                raise
            finally:
                scratch.disown_child(child)


def run_tool(command: Sequence[str], if_slow: str = "") -> subprocess.CompletedProcess[str]:
    """The result has what it said, less zig's complaint about a flag of its own."""
    with started(command) as process:
        take_steps(lambda: process.poll() is None)
        try:
            output = process.communicate(timeout=_PATIENCE if if_slow else None)
        except subprocess.TimeoutExpired:
            print(f"gradalog: {if_slow}", file=sys.stderr)
            output = process.communicate()
    shown, said = (each.decode(errors="replace") for each in output)
    said = re.sub(r"(?m)^zig: warning: argument unused.*\n", "", said)
    return subprocess.CompletedProcess(command, process.returncode, shown, said)


def check_success(process: subprocess.CompletedProcess[str], failure: str) -> None:
    """For a command that ends with the file that it writes. A lack of room is an OSError."""
    status, said = process.returncode, process.stderr
    if status == -signal.SIGXFSZ or re.search("SIGXFSZ|File size limit exceeded", said):
        said = os.strerror(errno.EFBIG)
    for number in scratch.NO_ROOM:
        if status and os.strerror(number) in said:
            raise OSError(number, os.strerror(number), process.args[-1])
    if status:
        raise InputError(f"{failure}:\n{said}")


def _version(command: Sequence[str]) -> int:
    """Of the LLVM that a compiler is built on."""
    shown = run_tool(command).stdout
    found = re.search(r"(?:[cf]lang(?:-new)? version|LLVM version:) (\d+)", shown)
    return int(found[1]) if found else 0


def _clang_version(command: Sequence[str]) -> int:
    binary = Path(command[0]).resolve()
    key = os.fsencode(f"{binary} {binary.stat().st_mtime_ns}")
    return cached("compilers", key, lambda: _version([command[0], "--version"]))


def ziglang() -> Toolchain:
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise InputError("no C compiler was found; run `pip install ziglang`, or install clang")
    return Toolchain((str(Path(package.origin).with_name("zig")), "cc"), is_zig=True)


def _chosen(variable: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(os.environ.get(variable, "")))
    except ValueError:
        raise InputError(f"{variable} ends inside a quotation; close it") from None


@cache
def toolchain() -> Toolchain:
    """GRADALOG_CLANG names a clang, or is `zig`. A clang newer than our LLVM is passed over."""
    if chosen := _chosen("GRADALOG_CLANG"):
        return ziglang() if chosen == ("zig",) else Toolchain(chosen, is_zig=False)
    for name in ("clang", *(f"clang-{n}" for n in range(VERSION, OLDEST_CLANG - 1, -1))):
        if (path := shutil.which(name)) and OLDEST_CLANG <= _clang_version([path]) <= VERSION:
            return Toolchain((path,), is_zig=False)
    return ziglang()


@cache
def matching_clang() -> str | None:
    """The toolchain, if that is a plain clang and has our own release of LLVM."""
    name, *options = toolchain().command
    path = None if options else shutil.which(name)
    return path if path and _clang_version([path]) == VERSION else None


def _front_end(
    language: str, names: Sequence[str], wanted: str, version_of: Callable[[Sequence[str]], int]
) -> tuple[str, ...]:
    """The one that its variable names, or else the first that is not newer than our LLVM."""
    chosen = _chosen(variable := f"GRADALOG_{names[0].upper()}")
    fault = f"{language} needs {names[0]}, and `{(chosen or names)[0]}` was not found; "
    fault += f"install {wanted}, or set {variable}"
    for name, *rest in [chosen] if chosen else [(name,) for name in names]:
        if path := shutil.which(name):
            if (version := version_of([path, *rest])) <= VERSION:
                return (path, *rest)
            fault = f"{name} is built on LLVM {version}, and gradalog reads IR of LLVM {VERSION} "
            fault += f"or older; set {variable} to an older one"
    raise InputError(fault)


@cache
def rustc() -> tuple[str, ...]:
    return _front_end("Rust", ["rustc"], "it", lambda command: _version([*command, "-vV"]))


@cache
def flang() -> tuple[str, ...]:
    names = ("flang", *(f"flang-{n}" for n in range(VERSION, OLDEST_FLANG - 1, -1)), "flang-new")
    return _front_end("Fortran", names, f"flang {OLDEST_FLANG} to {VERSION}", _clang_version)
