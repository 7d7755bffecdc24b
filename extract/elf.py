"""Reads the sections and symbols of 64-bit little-endian ELF files, and adds a section."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import NamedTuple

MAGIC = b"\x7fELF\x02\x01"
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_SHARED_OBJECT = b"\x03\x00"
_PROGRAM_BITS, _SYMBOL_TABLE, _DYNAMIC_SYMBOL_TABLE = 1, 2, 11
_LOCAL, _WEAK = 0, 2
_EXCLUDED_FROM_LINK = 0x8000_0000
_TOO_MANY = 0xFF00


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


@dataclass(frozen=True)
class Symbols:
    defined: frozenset[str]
    needed: frozenset[str]
    """Without weak references, for which a linker searches no archive."""


class Elf:
    def __init__(self, data: bytes) -> None:
        """Raises ValueError unless `data` is such an object."""
        self._data = data
        try:
            if not data.startswith(MAGIC):
                raise ValueError("not an ELF object")
            (table,) = struct.unpack_from("<Q", data, 40)
            count, names = struct.unpack_from("<HH", data, 60)
            # Numbers that are too large for the file's header stand in the first section's.
            first = _Section(*_SECTION.unpack_from(data, table))
            self._sections = [
                _Section(*_SECTION.unpack_from(data, table + index * _SECTION.size))
                for index in range(count or first.size)
            ]
            self._names_index = first.link if names >= _TOO_MANY else names
            self._names = self._sections[self._names_index]
        except (struct.error, IndexError, OverflowError):
            raise ValueError("a damaged ELF object") from None

    @property
    def is_shared(self) -> bool:
        return self._data[16:18] == _SHARED_OBJECT

    def _bytes(self, section: _Section) -> bytes:
        return self._data[section.offset : section.offset + section.size]

    def _string(self, table: _Section, offset: int) -> str:
        start = table.offset + offset
        return self._data[start : self._data.find(b"\0", start)].decode(errors="replace")

    def section(self, name: str) -> bytes | None:
        found = (each for each in self._sections if self._string(self._names, each.name) == name)
        return next(map(self._bytes, found), None)

    def symbols(self) -> Symbols:
        defined, needed = set(), set()
        kind = _DYNAMIC_SYMBOL_TABLE if self.is_shared else _SYMBOL_TABLE
        for table in self._sections:
            if table.kind != kind or table.link >= len(self._sections):
                continue
            rows = self._bytes(table)
            for name, info, _, place, *_ in _SYMBOL.iter_unpack(
                rows[: len(rows) - len(rows) % _SYMBOL.size]
            ):
                if info >> 4 != _LOCAL and place:
                    defined.add(self._string(self._sections[table.link], name))
                elif info >> 4 not in (_LOCAL, _WEAK):
                    needed.add(self._string(self._sections[table.link], name))
        return Symbols(frozenset(defined), frozenset(needed))

    def with_section(self, name: str, contents: bytes) -> bytes:
        """The object with one more section, which a linker leaves out of its output."""
        data, sections = bytearray(self._data), list(self._sections)
        names = self._bytes(self._names) + name.encode() + b"\0"
        sections[self._names_index] = self._names._replace(offset=len(data), size=len(names))
        data += names
        place = (0, len(data), len(contents))
        sections.append(
            _Section(self._names.size, _PROGRAM_BITS, _EXCLUDED_FROM_LINK, *place, 0, 0, 1, 0)
        )
        data += contents
        data += bytes(-len(data) % 8)
        count = len(sections) if len(sections) < _TOO_MANY else 0
        sections[0] = sections[0]._replace(size=0 if count else len(sections))
        struct.pack_into("<Q", data, 40, len(data))
        struct.pack_into("<H", data, 60, count)
        return bytes(data) + b"".join(_SECTION.pack(*each) for each in sections)
