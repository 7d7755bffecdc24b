"""Stands between cargo and rustc. A crate is compiled as it would be without it, and its command is
noted. Where rustc links, it calls back here, since only the link shows all the requests."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from gradalog.base.errors import InputError
from gradalog.driver.cargo.invocation import Invocation

_LINKING = "--gradalog-crate="
_USAGE = """\
usage: RUSTC_WRAPPER=gradalog-rustc cargo build    resolves the program's requests for derivatives
       gradalog-rustc --crate-path                 prints the folder of the crate `gradalog`

docs/guide/rust.md has an example."""


def _become(command: Sequence[str]) -> NoReturn:
    try:
        os.execvp(command[0], list(command))
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}; check its path") from None


def _describe(command: Sequence[str]) -> NoReturn:
    """cargo builds everything again when this answer changes, so no crate lacks a note."""
    import subprocess

    status = subprocess.run(command, check=False).returncode
    print("wrapper: gradalog")
    sys.exit(status)


def _spelt_out(arguments: Sequence[str], is_escaped: bool) -> list[str]:
    """cargo and rustc move a long command into a file, with an argument on each line."""
    words = []
    for word in arguments:
        if word.startswith("@") and os.path.isfile(word[1:]):
            found = os.fsdecode(Path(word[1:]).read_bytes()).splitlines()
            words += [re.sub(r"\\(.)", r"\1", line) if is_escaped else line for line in found]
        else:
            words.append(word)
    return words


def _compile(command: list[str]) -> NoReturn:
    invocation = Invocation.of(_spelt_out(command, is_escaped=False))
    if invocation is None:
        _become(command)
    path = invocation.save()
    program = os.path.abspath(shutil.which(sys.argv[0]) or sys.argv[0])
    linking = [f"-Clinker={program}", f"-Clink-arg={_LINKING}{path}"]
    linking += ["--force-warn=linker-messages"] * invocation.is_local  # or it hides our warnings
    words = [*invocation.command, *linking * invocation.links]
    if any(word.startswith("@") for word in command):
        listed = path.with_suffix(".arguments")
        listed.write_bytes(os.fsencode("\n".join(words[1:])))
        words = [words[0], f"@{listed}"]
    _become(words)


def run(arguments: Sequence[str]) -> int:
    """The arguments are rustc's command, or those that rustc gives to its linker."""
    if list(arguments) == ["--crate-path"]:
        print(Path(__file__).with_name("crate"))
        return 0
    words = _spelt_out(arguments, is_escaped=True)
    if marker := next((word for word in words if word.startswith(_LINKING)), None):
        from gradalog.driver.cargo.linker import link

        return link(Path(marker.removeprefix(_LINKING)), [w for w in words if w != marker])
    if not arguments or arguments[0].startswith("-"):
        print(_USAGE)
        return 0 if list(arguments) in (["--help"], ["-h"]) else 2
    if arguments[-1] == "-vV":
        _describe(arguments)
    _compile(list(arguments))
