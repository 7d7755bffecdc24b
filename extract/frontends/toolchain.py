"""Finds the compilers: clang or else ziglang, which also links, and rustc and flang."""

import errno
import importlib.util
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from gradalog.base import scratch
from gradalog.base.cache import cached
from gradalog.base.errors import InputError
from gradalog.ir.llvm import VERSION

OLDEST_CLANG = 16
OLDEST_FLANG = 20
_RUSTC_LLVM = r"LLVM version: (\d+)"


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    is_zig: bool

    def arguments(self, flags: Sequence[str], cxx: bool = False) -> list[str]:
        """The command with `flags`, made to behave as clang does, or as clang++."""
        defaults = ["-Wno-unused-command-line-argument"]
        if not self.is_zig:
            return [*self.command, *["--driver-mode=g++"] * cxx, *defaults, *flags]
        defaults += ["-UNDEBUG", "-fno-sanitize=undefined", "-fomit-frame-pointer"]
        if not any(flag.startswith(("-march=", "-mcpu=")) for flag in flags):
            defaults.append("-mcpu=baseline")
        return [self.command[0], "c++" if cxx else "cc", *defaults, *flags]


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


def run_tool(command: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
    with started(command) as process:
        shown, said = process.communicate()
    return subprocess.CompletedProcess(command, process.returncode, shown, said)


def check_room(status: int, said: str, output: Path | str) -> None:
    """Raises the OSError of a tool that failed for lack of room to write its output."""
    signs = {number: os.strerror(number) for number in scratch.NO_ROOM}
    if status == -signal.SIGXFSZ or re.search("SIGXFSZ|File size limit exceeded", said):
        said = signs[errno.EFBIG]
    for number, sign in signs.items():
        if status and sign in said:
            raise OSError(number, sign, str(output))


def diagnostics(output: bytes) -> str:
    """What the compiler said, less zig's complaint about a flag of its own."""
    return re.sub(r"(?m)^zig: warning: argument unused.*\n", "", output.decode(errors="replace"))


def _version(command: Sequence[str], pattern: str) -> int:
    found = re.search(pattern, run_tool(command).stdout.decode(errors="replace"))
    return int(found[1]) if found else 0


def _clang_version(command: Sequence[str]) -> int:
    ask = partial(_version, [command[0], "--version"], r"[cf]lang(?:-new)? version (\d+)")
    binary = Path(command[0]).resolve()
    return cached("compilers", os.fsencode(f"{binary} {binary.stat().st_mtime_ns}"), ask)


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
    return _front_end("Rust", ["rustc"], "it", lambda c: _version([*c, "-vV"], _RUSTC_LLVM))


@cache
def flang() -> tuple[str, ...]:
    names = ("flang", *(f"flang-{n}" for n in range(VERSION, OLDEST_FLANG - 1, -1)), "flang-new")
    return _front_end("Fortran", names, f"flang {OLDEST_FLANG} to {VERSION}", _clang_version)
