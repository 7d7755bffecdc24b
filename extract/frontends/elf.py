"""Reads the symbols of 64-bit little-endian ELF files, and reads and edits their sections."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

MAGIC = b"\x7fELF\x02\x01"
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_SHARED_OBJECT = b"\x03\x00"
_PROGRAM_BITS, _SYMBOL_TABLE, _DYNAMIC_SYMBOL_TABLE = 1, 2, 11
_RELOCATIONS, _RELOCATION_SIZE = 4, 24
_LISTS = re.compile(r"\.([cd]tors)(?:\.(\d+))?")
_ARRAYS = {"ctors": (".init_array", 14), "dtors": (".fini_array", 15)}
_LOCAL, _WEAK = 0, 2
_COMMON = 0xFFF2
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
    weak: frozenset[str] = frozenset()
    """Those of the defined that give way to another definition."""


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
        defined, needed, weak = set(), set(), set()
        kind = _DYNAMIC_SYMBOL_TABLE if self.is_shared else _SYMBOL_TABLE
        for table in self._sections:
            if table.kind != kind or table.link >= len(self._sections):
                continue
            rows = self._bytes(table)
            for name, info, _, place, *_ in _SYMBOL.iter_unpack(
                rows[: len(rows) - len(rows) % _SYMBOL.size]
            ):
                if info >> 4 != _LOCAL and place:
                    defined.add(text := self._string(self._sections[table.link], name))
                    weak.update([text] * (info >> 4 == _WEAK or place == _COMMON))
                elif info >> 4 not in (_LOCAL, _WEAK):
                    needed.add(self._string(self._sections[table.link], name))
        return Symbols(frozenset(defined), frozenset(needed), frozenset(weak))

    def _rewritten(self, data: bytearray, sections: list[_Section], more_names: bytes) -> bytes:
        """The new table of sections and their names go at the end, so that nothing else moves."""
        names = self._bytes(self._names) + more_names
        sections[self._names_index] = self._names._replace(offset=len(data), size=len(names))
        data += names
        data += bytes(-len(data) % 8)
        count = len(sections) if len(sections) < _TOO_MANY else 0
        sections[0] = sections[0]._replace(size=0 if count else len(sections))
        struct.pack_into("<Q", data, 40, len(data))
        struct.pack_into("<H", data, 60, count)
        return bytes(data) + b"".join(_SECTION.pack(*each) for each in sections)

    def with_section(self, name: str, contents: bytes) -> bytes:
        """The object with one more section, which a linker leaves out of its output."""
        place = (0, len(self._data), len(contents))
        added = _Section(self._names.size, _PROGRAM_BITS, _EXCLUDED_FROM_LINK, *place, 0, 0, 1, 0)
        data = bytearray(self._data + contents)
        return self._rewritten(data, [*self._sections, added], name.encode() + b"\0")

    def needing(self, others: Mapping[str, str]) -> bytes:
        """With other names for undefined symbols. LLVM keeps all names in one table."""
        data, names = bytearray(self._data), b""
        for table in (each for each in self._sections if each.kind == _SYMBOL_TABLE):
            for row in range(table.offset, table.offset + table.size, _SYMBOL.size):
                name, _, _, place, *_ = _SYMBOL.unpack_from(data, row)
                if not place and (other := others.get(self._string(self._names, name))):
                    struct.pack_into("<I", data, row, self._names.size + len(names))
                    names += other.encode() + b"\0"
        return self._rewritten(data, list(self._sections), names) if names else self._data

    def with_init_arrays(self) -> bytes:
        """Makes arrays of `.ctors` and `.dtors`. Their entries and priorities run the other way."""
        data, sections, names = bytearray(self._data), list(self._sections), b""
        for table in (each for each in self._sections if each.kind == _RELOCATIONS):
            old = self._sections[table.info]
            if found := _LISTS.fullmatch(self._string(self._names, old.name)):
                name, kind = _ARRAYS[found[1]]
                sections[table.info] = old._replace(name=self._names.size + len(names), kind=kind)
                names += (f"{name}.{65535 - int(found[2])}\0" if found[2] else f"{name}\0").encode()
                for row in range(table.offset, table.offset + table.size, _RELOCATION_SIZE):
                    (offset,) = struct.unpack_from("<Q", data, row)
                    struct.pack_into("<Q", data, row, old.size - 8 - offset)
        return self._rewritten(data, sections, names) if names else self._data


def with_init_arrays(code: bytes) -> bytes:
    """llvmlite lists constructors in `.ctors`, which never runs in a program that lld links."""
    return Elf(code).with_init_arrays() if code.startswith(MAGIC) else code
