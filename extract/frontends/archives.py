"""Reads the archives that `ar` writes."""

import os
from collections.abc import Iterator
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.extract.frontends.inputs import read_input

ARCHIVE, THIN_ARCHIVE, _HEADER_SIZE = b"!<arch>\n", b"!<thin>\n", 60


def read_archive(path: Path, data: bytes) -> Iterator[tuple[str, bytes]]:
    """The name and the contents of each member of an archive."""
    position, long_names = len(ARCHIVE), b""
    while position < len(data):
        header, start = data[position : position + _HEADER_SIZE], position + _HEADER_SIZE
        name, digits = header[:16].rstrip(), header[48:58].strip()
        is_table = name in (b"/", b"//", b"/SYM64/")
        is_elsewhere = data.startswith(THIN_ARCHIVE) and not is_table
        size = int(digits) if digits.isdigit() and not is_elsewhere else 0
        if header[58:] != b"`\n" or start + size > len(data):
            raise InputError(f"{path} is a damaged archive; build it again")
        contents, position = data[start : start + size], start + size + size % 2
        if name == b"//":
            long_names = contents
        elif name[:1] == b"/" and name[1:].isdigit():
            name = long_names[int(name[1:]) :].partition(b"\n")[0]
        elif name[:3] == b"#1/" and name[3:].isdigit():  # BSD's way with long names
            name, contents = contents[: int(name[3:])], contents[int(name[3:]) :]
        if not is_table:
            text = os.fsdecode(name.rstrip(b"/\0"))
            yield f"{path}({text})", read_input(path.parent / text) if is_elsewhere else contents
