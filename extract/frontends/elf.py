"""Reads the symbols of 64-bit little-endian ELF files, and reads and edits their sections.
The quick path of `cc` uses this file, so it imports next to nothing."""

import _struct as struct

_MAGIC = b"\x7fELF\x02\x01"
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBH")
_SHARED_OBJECT = b"\x03\x00"
_PROGRAM_BITS, _SYMBOL_TABLE, _DYNAMIC_SYMBOL_TABLE = 1, 2, 11
_RELOCATIONS, _ROW_SIZE = 4, 24
_ARRAYS = {".ctors": (".init_array", 14), ".dtors": (".fini_array", 15)}
_LOADED, _STRINGS, _NO_BITS = 0x2, 0x20, 8
_LOCAL, _WEAK = 0, 2
_COMMON = 0xFFF2
_EXCLUDED_FROM_LINK = 0x8000_0000
_TOO_MANY = 0xFF00


class _Section:
    def __init__(self, *fields: int) -> None:
        self.name, self.kind, self.flags, _, self.offset, self.size, self.link, self.info = fields[
            :8
        ]
        self._fields = fields

    def replaced(self, **changes: int) -> "_Section":
        vars(other := _Section(*self._fields)).update(vars(self), **changes)
        return other

    def packed(self) -> bytes:
        start = self.name, self.kind, self.flags, self._fields[3], self.offset, self.size
        return _SECTION.pack(*start, *self._fields[6:])


class Symbols:
    def __init__(self, defined: set[str], needed: set[str], weak: set[str]) -> None:
        self.defined, self.needed = defined, needed
        """Those that are needed leave out weak references, for which no archive is searched."""
        self.weak = weak
        """Those of the defined that give way to another definition."""


class Elf:
    """A file of another kind, or a damaged one, has no sections, and edits leave it as it is."""

    def __init__(self, data: bytes) -> None:
        self.data, self._sections = data, list[_Section]()
        self._symbols: Symbols | None = None
        if data.startswith(_MAGIC):
            try:
                table, count, names = struct.unpack_from("<Q12xHH", data, 40)
                # Numbers that are too large for the file's header stand in the first section's.
                first = _Section(*_SECTION.unpack_from(data, table))
                rows = (table + index * _SECTION.size for index in range(count or first.size))
                sections = [_Section(*_SECTION.unpack_from(data, row)) for row in rows]
                self._names_index = first.link if names >= _TOO_MANY else names
                self._names, self._sections = sections[self._names_index], sections
            except (struct.error, IndexError, OverflowError):  # type: ignore[attr-defined]
                pass
        self.is_object = bool(self._sections) and data[16:18] != _SHARED_OBJECT
        """Its code would become part of a linker's output, as that of a shared library does not."""

    def _bytes(self, section: _Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    def _string(self, table: _Section, offset: int) -> str:
        start = table.offset + offset
        return self.data[start : self.data.find(b"\0", start)].decode(errors="replace")

    def section(self, name: str) -> bytes | None:
        found = (each for each in self._sections if self._string(self._names, each.name) == name)
        return next(map(self._bytes, found), None)

    def section_names(self) -> list[str]:
        return [self._string(self._names, each.name) for each in self._sections]

    def loaded(self) -> list[bytes]:
        """Its code and data, less the strings, among which may be the time of day."""
        kept = (each for each in self._sections if each.flags & (_LOADED | _STRINGS) == _LOADED)
        return [b"%d" % each.size if each.kind == _NO_BITS else self._bytes(each) for each in kept]

    def _symbol_rows(self) -> list[tuple[int, str, int, int]]:
        """Of each that is not local: where its row starts, its name, binding and section."""
        kind = _SYMBOL_TABLE if self.is_object else _DYNAMIC_SYMBOL_TABLE
        rows = []
        for table in self._sections:
            if table.kind == kind and table.link < len(self._sections):
                for index in range(len(self._bytes(table)) // _ROW_SIZE):
                    row = table.offset + index * _ROW_SIZE
                    name, info, _, place = _SYMBOL.unpack_from(self.data, row)
                    if info >> 4 != _LOCAL:
                        text = self._string(self._sections[table.link], name)
                        rows.append((row, text, info >> 4, place))
        return rows

    @property
    def symbols(self) -> Symbols:
        self._symbols = self._symbols or self._read_symbols()
        return self._symbols

    def _read_symbols(self) -> Symbols:
        rows = [row[1:] for row in self._symbol_rows()]
        defined = {name for name, _, place in rows if place}
        needed = {name for name, binding, place in rows if not place and binding != _WEAK}
        weak = {name for name, binding, place in rows if binding == _WEAK or place == _COMMON}
        return Symbols(defined, needed, weak & defined)

    def _rewritten(self, data: bytearray, sections: list[_Section], more_names: bytes) -> bytes:
        """The new table of sections and their names go at the end, so that nothing else moves."""
        names = self._bytes(self._names) + more_names
        sections[self._names_index] = self._names.replaced(offset=len(data), size=len(names))
        data += names
        data += bytes(-len(data) % 8)
        count = len(sections) if len(sections) < _TOO_MANY else 0
        sections[0] = sections[0].replaced(size=0 if count else len(sections))
        struct.pack_into("<Q", data, 40, len(data))
        struct.pack_into("<H", data, 60, count)
        return bytes(data) + b"".join(each.packed() for each in sections)

    def with_section(self, name: str, contents: bytes) -> bytes:
        """The object with one more section, which a linker leaves out of its output."""
        if not self.is_object:
            return self.data
        place = (0, len(self.data), len(contents))
        added = _Section(self._names.size, _PROGRAM_BITS, _EXCLUDED_FROM_LINK, *place, 0, 0, 1, 0)
        data = bytearray(self.data + contents)
        return self._rewritten(data, [*self._sections, added], name.encode() + b"\0")

    def needing(self, others: dict[str, str]) -> bytes:
        """With other names for undefined symbols. LLVM keeps all names in one table."""
        data, names = bytearray(self.data), b""
        for row, name, _, place in self._symbol_rows() if others else ():
            if not place and name in others:
                struct.pack_into("<I", data, row, self._names.size + len(names))
                names += others[name].encode() + b"\0"
        return self._rewritten(data, list(self._sections), names) if names else self.data

    def with_init_arrays(self) -> bytes:
        """llvmlite lists constructors in `.ctors`, which never runs in a program that lld links.
        The entries and the priorities of an array run the other way."""
        data, sections, names = bytearray(self.data), list(self._sections), b""
        for table in (each for each in self._sections if each.kind == _RELOCATIONS):
            old = self._sections[table.info]
            whole = self._string(self._names, old.name)
            if whole[:6] in _ARRAYS and ((rank := whole[7:]).isdigit() or whole in _ARRAYS):
                name, kind = _ARRAYS[whole[:6]]
                sections[table.info] = old.replaced(name=self._names.size + len(names), kind=kind)
                names += (f"{name}.{65535 - int(rank)}\0" if rank else f"{name}\0").encode()
                for row in range(table.offset, table.offset + table.size, _ROW_SIZE):
                    (offset,) = struct.unpack_from("<Q", data, row)
                    struct.pack_into("<Q", data, row, old.size - 8 - offset)
        return self._rewritten(data, sections, names) if names else self.data
