"""Reads the sections and symbols of 64-bit little-endian ELF objects."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import NamedTuple

MAGIC = b"\x7fELF\x02\x01"
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_SYMBOL_TABLE, _LOCAL, _WEAK = 2, 0, 2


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
            self._names = self._sections[first.link if names == 0xFFFF else names]
        except (struct.error, IndexError, OverflowError):
            raise ValueError("a damaged ELF object") from None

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
        for table in self._sections:
            if table.kind != _SYMBOL_TABLE or table.link >= len(self._sections):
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
