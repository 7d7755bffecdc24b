"""Reads the constants in which flang describes a program's derived types.

Their fields are those that the module `__fortran_type_info` declares."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from gradalog.base.graphs import breadth_first
from gradalog.extract.frontends.fortran_declarations import (
    ANY,
    CHARACTER,
    COMPLEX,
    DERIVED,
    REAL,
    Declaration,
)
from gradalog.ir import views
from gradalog.ir.module import Module, references
from gradalog.ir.values import Aggregate, Value, integer_of

PROCEDURE_POINTER, DATA, POINTER, ALLOCATABLE = range(4)
ASSIGNMENTS, INPUTS, OUTPUTS, FINALS = (1, 2), (3, 4), (5, 6), range(7, 25)
"""What a special procedure is for."""
BINDING_BYTES = 32

_TABLE = re.compile(r"(_Q[^X]*E)X(dt|c|v|s)X(.*)")
_EXPLICIT = 2


@dataclass(frozen=True)
class Component:
    genre: int
    offset: int
    declared: Declaration
    extents: tuple[int, ...] = ()
    length: int = 0
    initial: str | None = None

    @property
    def count(self) -> int:
        return math.prod(self.extents)

    @property
    def is_owned(self) -> bool:
        return self.genre in (DATA, ALLOCATABLE)


@dataclass(frozen=True)
class Special:
    which: int
    procedure: str
    by_descriptor: int
    """A bit for each argument."""
    needs_contiguous: int


@dataclass(frozen=True)
class DerivedType:
    name: str
    size: int
    parent: str | None
    """It is the first component too."""
    components: tuple[Component, ...]
    bindings: tuple[str | None, ...]
    specials: tuple[Special, ...]
    is_initialised: bool


def _fields(value: Value) -> tuple[Value, ...]:
    return value.elements if isinstance(value, Aggregate) else ()


def _number(value: Value) -> int:
    return integer_of(value) or 0


def _address(value: Value) -> str | None:
    return next(iter(references(value.text)), None)


class DerivedTypes:
    """Each is read when it is first asked for."""

    def __init__(self, program: Module) -> None:
        self.program, self.read = program, cache(self._read)
        self.names: list[str] = []
        self.procedure_tables: list[str] = []
        self._users = defaultdict[str, list[str]](list)
        for table in filter(None, map(_TABLE.fullmatch, program.variables)):
            if table[2] == "dt" and program.is_defined(table[0]):
                self.names.append(table[0])
            elif table[2] == "c":
                for used in set(references(program.text(table[0]))):
                    self._users[used].append(f"{table[1]}XdtX{table[3]}")
            elif table[2] != "dt":
                self.procedure_tables.append(table[0])
        self._known = set(self.names)

    def __contains__(self, name: str) -> bool:
        return name in self._known

    def _rows(self, descriptor: Value) -> list[tuple[Value, ...]]:
        table = _address(_fields(descriptor)[0]) if _fields(descriptor) else None
        rows = _fields(self.program.variable(table).initializer) if table else ()
        return list(map(_fields, rows))

    def _component(self, row: tuple[Value, ...], may_vary: bool) -> Component:
        genre, category, kind, rank = map(_number, row[1:5])
        type_ = _address(_fields(row[8])[0]) or ""
        is_class = category == DERIVED and genre != DATA and (may_vary or not type_)
        category = ANY if is_class and not type_ else category
        declared = Declaration(rank, category, kind, is_class, genre == ALLOCATABLE, type_)
        bounds = (
            self.program.variable(table).rest if (table := _address(_fields(row[10])[0])) else ""
        )
        numbers = [int(each) for each in re.findall(r"i64 (-?\d+)", bounds)]
        pairs = zip(numbers[::2], numbers[1::2], strict=True)
        extents = tuple(max(upper - lower + 1, 0) for lower, upper in pairs)
        given, _, length = _fields(row[7])
        length_ = _number(length) if _number(given) == _EXPLICIT else 0
        return Component(genre, _number(row[6]), declared, extents, length_, _address(row[11]))

    def _read(self, name: str) -> DerivedType:
        fields = _fields(self.program.variable(name).initializer)
        has_parent, no_initialisation, _, no_finalisation = map(_number, fields[10:14])
        # Nothing says which components are polymorphic, but a type with any may need finalising.
        components = [self._component(row, not no_finalisation) for row in self._rows(fields[6])]
        for _, offset, initial in self._rows(fields[7]):
            pointer = Component(
                PROCEDURE_POINTER, _number(offset), Declaration(0), (), 0, _address(initial)
            )
            components.append(pointer)
        bindings = tuple(_address(row[0]) for row in self._rows(fields[0]))
        specials = []
        for row in self._rows(fields[8]):
            which, by_descriptor, binding, needs_contiguous = map(_number, row[:4])
            is_indexed = len(fields) > 15 and which not in FINALS and 0 < binding <= len(bindings)
            if procedure := bindings[binding - 1] if is_indexed else _address(row[-1]):
                specials.append(Special(which, procedure, by_descriptor, needs_contiguous))
        parent = components[0].declared.type if has_parent else None
        return DerivedType(
            name,
            _number(fields[2]),
            parent,
            (*components,),
            bindings,
            (*specials,),
            not no_initialisation,
        )

    def possible(self, declared: Declaration) -> list[DerivedType]:
        """The derived types that an object may have."""

        def children(name: str) -> Iterator[str]:
            return (x for x in self._users[name] if x in self and self.read(x).parent == name)

        if declared.category == ANY:
            return [self.read(name) for name in self.names if "__fortran_type_info" not in name]
        if declared.type not in self:
            return []
        names = (
            breadth_first([declared.type], children) if declared.polymorphic else [declared.type]
        )
        return list(map(self.read, names))

    def within(self, type_: DerivedType) -> list[DerivedType]:
        """The type and those of all that it may own."""

        def parts(name: str) -> Iterator[str]:
            owned = (each.declared for each in self.read(name).components if each.is_owned)
            return (part.name for declared in owned for part in self.possible(declared))

        return list(map(self.read, breadth_first([type_.name], parts)))

    def shape(self, type_: DerivedType) -> str:
        return views.shape(type_.size, self._scalars(type_, 0))

    def _scalars(self, type_: DerivedType, start: int) -> Iterator[views.Scalar]:
        for each in type_.components:
            at, category, kind = start + each.offset, each.declared.category, each.declared.kind
            if each.genre != DATA:
                yield at, 8, "p"
                if each.genre != PROCEDURE_POINTER:
                    end = at + 24 * (1 + each.declared.rank)
                    yield at + 8, end - at - 8, "i"
                    yield end, 8 * (category in (DERIVED, ANY)), "p"
            elif category == DERIVED:
                part = self.read(each.declared.type)
                for place in range(at, views.FIRST_BYTES, max(part.size, 1))[: each.count]:
                    yield from self._scalars(part, place)
            elif category in (REAL, COMPLEX):
                parts = each.count * (2 if category == COMPLEX else 1)
                yield at, parts * kind, views.float_sign(kind)
            else:
                yield at, each.count * kind * (each.length if category == CHARACTER else 1), "i"

    def lineage(self, type_: DerivedType) -> list[DerivedType]:
        """The type, and then its ancestors."""
        return [type_, *(self.lineage(self.read(type_.parent)) if type_.parent else [])]
