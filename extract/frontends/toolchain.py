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
from gradalog.extract.frontends.jobs import Job, read_jobs
from gradalog.ir.llvm import VERSION

OLDEST_CLANG = 16
OLDEST_FLANG = 20
_OWN_HEADERS = f"-isystem{Path(__file__).with_name('include')}"
_CLANGS = ("clang", *(f"clang-{n}" for n in range(VERSION, OLDEST_CLANG - 1, -1)))
_PATIENCE = 5
"""Seconds after which a silent wait is explained."""
_LONGEST_COMMAND = 30_000
"""Characters, past which a driver gets a response file."""
_QUIET = "-Wno-unused-command-line-argument"


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    is_zig: bool

    def arguments(self, flags: Sequence[str], cxx: bool = False) -> list[str]:
        """The command with `flags`, made to behave as clang does, or as clang++."""
        defaults = [_QUIET, _OWN_HEADERS]
        if not self.is_zig:
            return [*self.command, *["--driver-mode=g++"] * cxx, *defaults, *flags]
        defaults += ["-UNDEBUG", "-fno-sanitize=undefined", "-fomit-frame-pointer"]
        if not any(flag.startswith(("-march=", "-mcpu=")) for flag in flags):
            defaults.append("-mcpu=baseline")
        return [self.command[0], "c++" if cxx else "cc", *defaults, *flags]

    def compiler(self, flags: Sequence[str] = (), cxx: bool = False) -> list[str]:
        """The same for a command that links nothing. `zig cc` reads some flags in its own way, so
        its clang is run by itself, and told where ziglang's headers are."""
        if not self.is_zig:
            return self.arguments(flags, cxx)
        job = Job(list(flags))
        own = _zig_setting(self.command[0], job.value("--target") or job.value("-target"))
        mode = ["--driver-mode=g++"] * cxx
        return [self.command[0], "clang", *mode, _QUIET, _OWN_HEADERS, *own, *flags]

    def front_end(self) -> str:
        """The program that carries out the driver's jobs."""
        return planned(self.compiler(["-c", "-x", "c", os.devnull]))[0].words[0]

    def links_libmvec(self, triple: str) -> bool:
        """Whether `-lm` brings all of glibc's vector functions. ziglang has a libc of its own."""
        library, version = platform.libc_ver()
        is_recent = library == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 35)
        is_native = triple.startswith(platform.machine()) and triple.endswith("linux-gnu")
        return is_recent and is_native and not self.is_zig


@contextmanager
def started(
    command: Sequence[str], captured: bool = True, folder: str = ""
) -> Iterator[subprocess.Popen[bytes]]:
    """If the caller is interrupted, the process goes with it, and so do its children and files."""
    output = subprocess.PIPE if captured else None
    with scratch.scratch_folder() as temporary:
        try:
            with scratch.uninterrupted():
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL if captured else None,
                    stdout=output,
                    stderr=output,
                    cwd=folder or None,
                    env=os.environ | {"TMPDIR": str(temporary)} if captured else None,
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


def run_tool(
    command: Sequence[str], if_slow: str = "", folder: str = "", errors: str = "replace"
) -> subprocess.CompletedProcess[str]:
    """The result has what it said, less zig's complaint about a flag of its own."""
    with started(command, folder=folder) as process:
        take_steps(lambda: process.poll() is None)
        try:
            output = process.communicate(timeout=_PATIENCE if if_slow else None)
        except subprocess.TimeoutExpired:
            print(f"gradalog: {if_slow}", file=sys.stderr)
            output = process.communicate()
    shown, said = (each.decode(errors=errors) for each in output)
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


def compiler_output(process: subprocess.CompletedProcess[str], path: Path, warn: bool) -> bytes:
    """Of a command that ends with the file that it writes from `path`."""
    check_success(process, f"{path} does not compile; mend what the compiler reports")
    if not os.path.exists(process.args[-1]):
        raise InputError(f"{path}: the compiler wrote nothing; drop the flag that stops it early")
    sys.stderr.write(process.stderr if warn else "")
    return Path(process.args[-1]).read_bytes()


def shortened(words: Sequence[str], folder: Path) -> list[str]:
    """A response file in `folder` takes the place of very many."""
    if sum(map(len, words)) <= _LONGEST_COMMAND:
        return [*words]
    quoted = (re.sub(r"""[\s\\'"]""", r"\\\g<0>", word) or '""' for word in words)
    return [f"@{scratch.write_file(folder / 'arguments', os.fsencode(chr(10).join(quoted)))}"]


def planned(command: Sequence[str], warn: bool = False) -> list[Job]:
    """The jobs that a driver would run for a command."""
    start = next((at for at, word in enumerate(command) if word == _QUIET), 0) + 1
    with scratch.scratch_folder() as folder:
        asking = [*command[:start], "-###", *shortened(command[start:], folder)]
        process = run_tool(asking, errors="surrogateescape")
    said = re.sub(r"\x1b\[[\d;]*m", "", process.stderr.partition('\n "')[0])
    if absent := re.search(r"error: no such file or directory: '(.*?)'(;.*)?\n", said + "\n"):
        raise InputError(f"{absent[1]}: {os.strerror(errno.ENOENT)}; check the path")
    errors = re.findall(r"(?m)^(?:\S+: )?error: (.*)", said)
    if errors or process.returncode:
        raise InputError("\n".join(errors or [said]) + "; mend the command line")
    sys.stderr.writelines(re.findall(r"(?m)^\S+: warning: .*\n", said + "\n") if warn else [])
    return read_jobs(process.stderr)


@cache
def _zig_setting(zig: str, target: str) -> list[str]:
    """The target, the folders and the macros that `zig cc` and `zig c++` give to clang."""

    def job(mode: str, language: str) -> Job:
        with scratch.scratch_folder() as folder:
            source = str(scratch.write_file(folder / f"probe.{language}", ""))
            flags = [*["-target", target] * bool(target), "-O2", "-c", source, "-o", f"{source}.o"]
            return planned([zig, mode, _QUIET, *flags])[0]

    def setting() -> list[str]:
        c, cxx = job("cc", "c"), job("c++", "cpp")
        flags = [f"--target={c.value('-triple')}", "-nostdinc", "-fPIC"]
        for folder in cxx.values("-isystem"):
            kind = "-idirafter" if folder in c.values("-isystem") else "-cxx-isystem"
            flags += [kind, os.path.abspath(folder)]  # zig shortens those below the current one.
        return flags + [f"-D{macro}" for macro in cxx.values("-D") if macro != "NDEBUG"]

    key = ascii((zig, os.stat(zig).st_mtime_ns, target, platform.libc_ver()))
    return cached("compilers", key.encode(), setting)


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
    for name in _CLANGS:
        if (path := shutil.which(name)) and OLDEST_CLANG <= _clang_version([path]) <= VERSION:
            return Toolchain((path,), is_zig=False)
    return ziglang()


@cache
def installed_clangs() -> set[str]:
    """Those on the PATH, as their jobs name them."""
    return {os.path.realpath(path) for path in map(shutil.which, _CLANGS) if path}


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
