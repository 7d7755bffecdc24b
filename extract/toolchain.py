"""The C compiler that serves as front end and linker: a clang on the PATH, or else ziglang's."""

from __future__ import annotations

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gradalog.engine import cached
from gradalog.extract.errors import InputError
from gradalog.ir.llvm import VERSION

OLDEST_CLANG = 16


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    is_zig: bool

    def arguments(self, flags: Sequence[str]) -> list[str]:
        """The command with `flags`, made to behave as clang does."""
        defaults = ["-Wno-unused-command-line-argument"]
        if self.is_zig:
            defaults += ["-UNDEBUG", "-fno-sanitize=undefined", "-fomit-frame-pointer"]
            if not any(flag.startswith(("-march=", "-mcpu=")) for flag in flags):
                defaults.append("-mcpu=baseline")
        return [*self.command, *defaults, *flags]

    def start(self, flags: Sequence[str]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                self.arguments(flags), stdout=subprocess.PIPE, stderr=subprocess.PIPE
            )
        except OSError as error:
            raise InputError(
                f"cannot run {self.command[0]}: {error.strerror}; set GRADALOG_CLANG to a clang"
            ) from None


def diagnostics(output: bytes) -> str:
    """What the compiler said, less zig's complaint about a flag of its own."""
    return re.sub(r"(?m)^zig: warning: argument unused.*\n", "", output.decode(errors="replace"))


def _major_version(path: str) -> int:
    def ask() -> int:
        output = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        found = re.search(r"clang version (\d+)", output)
        return int(found[1]) if found else 0

    binary = Path(path).resolve()
    return cached("compilers", os.fsencode(f"{binary} {binary.stat().st_mtime_ns}"), ask)


def _zig() -> Toolchain:
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise InputError("no C compiler was found; run `pip install ziglang`, or install clang")
    return Toolchain((str(Path(package.origin).with_name("zig")), "cc"), is_zig=True)


@cache
def toolchain() -> Toolchain:
    """GRADALOG_CLANG names a clang, or is `zig`. A clang newer than our LLVM is passed over."""
    if chosen := os.environ.get("GRADALOG_CLANG"):
        return _zig() if chosen == "zig" else Toolchain(tuple(shlex.split(chosen)), is_zig=False)
    for name in ("clang", *(f"clang-{n}" for n in range(VERSION, OLDEST_CLANG - 1, -1))):
        if (path := shutil.which(name)) and OLDEST_CLANG <= _major_version(path) <= VERSION:
            return Toolchain((path,), is_zig=False)
    return _zig()
