"""Reads the members of static archives, ordinary and thin."""

from collections.abc import Iterator
from pathlib import Path

from gradalog.base.errors import InputError

_THIN = b"!<thin>\n"
MAGIC = (b"!<arch>\n", _THIN)
_HEADER_SIZE = 60


def members(path: Path, data: bytes) -> Iterator[tuple[str, bytes]]:
    """The name and the contents of each."""
    position, long_names = len(_THIN), b""
    while position < len(data):
        header, start = data[position : position + _HEADER_SIZE], position + _HEADER_SIZE
        name, digits = header[:16].rstrip(), header[48:58].strip()
        is_table = name in (b"/", b"//", b"/SYM64/")
        is_elsewhere = data.startswith(_THIN) and not is_table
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
            text = name.rstrip(b"/\0").decode(errors="surrogateescape")
            yield text, (path.parent / text).read_bytes() if is_elsewhere else contents
