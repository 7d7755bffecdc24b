"""Finds the header of a program's library, for a body of ours that is compiled against it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from gradalog.base.cache import cached_file
from gradalog.ir.module import Module
from gradalog.ir.values import escape, unescape

HEADERS = "gradalog-headers"
"""An attribute that names the folder of such a header, once debug info is gone."""

_SIZES = re.compile(r"(?im)^ *include 'mpif-sizeof\.h'$")
_QUADRUPLE = re.compile(r"(?m)^ *SUBROUTINE .*\n.*REAL128\n(?:.*\n)*? *END SUBROUTINE .*\n")


def _quoted(path: Path) -> str:
    return f'"{escape(os.fsencode(path))}"'


def folder_of(header: str, modules: Iterable[Module]) -> Path | None:
    """Where the program's sources found it."""
    named = re.compile(
        rf'!DIFile\(filename: "((?:[^"]*/)?{re.escape(header)})", directory: "([^"]*)"'
    )
    for module in modules:
        files = (named.match(node) for node in module.metadata.nodes.values() if header in node)
        folders = [Path(unescape(found[2]), unescape(found[1])).parent for found in files if found]
        groups = " ".join(module.attribute_groups.values())
        folders += map(Path, map(unescape, re.findall(f'"{HEADERS}"="([^"]*)"', groups)))
        if folder := next((each for each in folders if (each / header).is_file()), None):
            return folder
    return None


def attribute_for(folder: Path) -> str:
    return f'"{HEADERS}"={_quoted(folder)}'


def with_header_noted(ir: bytes, folders: Sequence[str]) -> bytes:
    """Fortran includes no `mpi.h`, but has it in a folder of its own includes."""
    headers = (Path(each, "mpi.h").absolute() for each in folders if b"@mpi_" in ir)
    if not (header := next((each for each in headers if each.is_file()), None)):
        return ir
    node = 1 + max(map(int, re.findall(rb"\n!(\d+) = ", ir)), default=0)
    file = f'!{node} = !DIFile(filename: {_quoted(header)}, directory: "")'
    return ir + f"\n!gradalog.headers = !{{!{node}}}\n{file}\n".encode()


def folders_for_flang(flags: Sequence[str]) -> list[str]:
    """Flags to put first. Open MPI's `mpif.h` has interfaces for reals of kind 16, which flang may
    lack, so it gets a copy without those."""
    for folder in (Path(flag[2:]) for flag in flags if flag.startswith("-I")):
        if not (folder / "mpif.h").is_file():
            continue
        if not (sizes := folder / "mpif-sizeof.h").is_file():
            break
        kept = _QUADRUPLE.sub("", sizes.read_text("latin-1"))
        text = kept.join(_SIZES.split((folder / "mpif.h").read_text("latin-1")))
        return [f"-I{cached_file('headers', 'mpif.h', text.encode('latin-1')).parent}"]
    return []
