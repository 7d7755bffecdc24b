"""What the source declares about memory: debug info, alias tags and the IR's own types."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from gradalog.ir.annotations import first_stored, own_variables
from gradalog.ir.layout import MOST_SCALARS, Layout, within_limits
from gradalog.ir.metadata import Metadata
from gradalog.ir.module import Module
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.types import Array, Float, Integer, Named, Pointer, Struct, Type, Vector
from gradalog.ir.values import symbol

LISTED_SCALARS = 64
"""An array inside a struct is described element by element up to this length."""

_TRANSPARENT = ("typedef", "const", "volatile", "restrict", "atomic")
POINTERS = ("pointer", "reference", "rvalue_reference")
_INTEGER_TAGS = {"int", "long", "long long", "short", "_Bool", "bool", "__int128"}


@dataclass
class DeclaredLayout:
    """Rows of `layout_field` and `layout_pointer`."""

    fields: list[tuple[int, int, str, int]] = field(default_factory=list)
    pointers: list[tuple[int, int, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Source:
    """A parameter as the source has it."""

    name: str
    layout: str | None = None
    """Of the memory that it points to."""
    scalar: str | None = None
    """The C type of the number that it is or points to, as in `double` or `int32_t`."""
    read_only: bool = False


@dataclass(frozen=True)
class _Field:
    offset: int
    kind: str
    stride: int = 0
    """Not 0 for the elements of an array that is too long to list."""
    certain: bool = True
    pointee: str | None = None


def _listed(fields: Iterable[_Field], depth: int) -> list[_Field]:
    within_limits(depth, 0)
    found = list(islice(fields, MOST_SCALARS + 1))
    within_limits(depth, len(found))
    return found


def _repeated(fields: list[_Field], size: int, count: int | None) -> list[_Field]:
    if count is None or count * len(fields) > LISTED_SCALARS:
        return [f if f.stride else replace(f, stride=size, certain=False) for f in fields]
    return [replace(f, offset=f.offset + i * size) for i in range(count) for f in fields]


def _as_array(fields: list[_Field], size: int, grade: int) -> DeclaredLayout:
    """The layout of any number of elements that have these fields."""
    layout = DeclaredLayout()
    for each in fields:
        stride = each.stride or size
        if stride >= 1 << 24:
            continue
        offset = each.offset % stride if stride else each.offset
        layout.fields.append((offset, stride, each.kind, grade if each.certain else 0))
        if each.pointee:
            layout.pointers.append((offset, stride, each.pointee))
    return layout


def _ir_fields(type_: Type, layout: Layout, depth: int = 0) -> list[_Field]:
    if isinstance(type_, Named) and symbol(type_.name).startswith("union."):
        return []
    match layout.resolve(type_):
        case Float(name):
            return [_Field(0, name)]
        case Pointer():
            return [_Field(0, "pointer")]
        case Integer(bits) if bits > 8:  # bytes may be anything
            return [_Field(0, "integer")]
        case Array(count, element) | Vector(count, element):
            return _repeated(_ir_fields(element, layout, depth + 1), layout.size(element), count)
        case Struct():
            members = (
                replace(each, offset=offset + each.offset)
                for offset, member in layout.members(type_)
                for each in _ir_fields(member, layout, depth + 1)
            )
            return _listed(members, depth)
    return []


def ir_layout(type_: Type, layout: Layout, constant: bool) -> DeclaredLayout | None:
    """Of a variable. Only a named struct, or a constant, is sure to be used as it is typed."""
    while isinstance(type_, Array):
        type_ = type_.element
    is_struct = isinstance(type_, Named) and symbol(type_.name).startswith(("struct.", "class."))
    if not (is_struct or constant):
        return None
    return _as_array(_ir_fields(type_, layout), layout.size(type_), 2 if is_struct else 1)


def tag_names(metadata: Metadata, tag: str) -> list[str]:
    """Of a type-based alias tag: the struct that it names, and the scalar in that."""
    return ["".join(metadata.items(node)[:1])[2:-1] for node in metadata.items(tag)[:2]]


def tag_kind(metadata: Metadata, tag: str) -> str | None:
    name = "".join(tag_names(metadata, tag)[1:])
    if name in ("float", "double"):
        return name
    if name.endswith(" pointer") or re.match(r"p\d+ ", name):
        return "pointer"
    if name == "descriptor member":
        return "descriptor"
    return "integer" if name in _INTEGER_TAGS else None


def copy_layout(metadata: Metadata, node: str) -> DeclaredLayout:
    """From the `tbaa.struct` of a copy."""
    items = metadata.items(node)
    tagged = zip(items[::3], (tag_kind(metadata, tag) for tag in items[2::3]), strict=True)
    return DeclaredLayout([(int(offset.split()[1]), 0, kind, 2) for offset, kind in tagged if kind])


class DebugNode:
    """A node of debug info. A type is seen through its typedefs and qualifiers."""

    def __init__(self, metadata: Metadata, node: str) -> None:
        self.metadata, self._is_const = metadata, False
        while True:
            self.node, self.fields = node, metadata.fields(node)
            self.tag = self.fields.get("tag", "").removeprefix("DW_TAG_").removesuffix("_type")
            if self.tag not in _TRANSPARENT:
                break
            self._is_const |= self.tag == "const"
            node = self.fields.get("baseType", "")
        self.name, self.flags = self.fields.get("name", ""), self.fields.get("flags", "")
        self.encoding = self.fields.get("encoding", "").removeprefix("DW_ATE_")

    def linked(self, field: str = "baseType") -> DebugNode:
        return DebugNode(self.metadata, self.fields.get(field, ""))

    def listed(self, field: str = "elements") -> list[DebugNode]:
        nodes = self.metadata.items(self.fields.get(field, ""))
        return [DebugNode(self.metadata, node) for node in nodes]

    def bytes(self, field: str = "size") -> int:
        return int(self.fields.get(field, 0)) // 8

    @property
    def element(self) -> DebugNode:
        return self.linked().element if self.tag == "array" else self

    @property
    def is_constant(self) -> bool:
        return self._is_const or self.element._is_const

    @property
    def lends_only(self) -> bool:
        """It is a pointer through which Rust does not write."""
        return bool(re.match(r"\*const |&(?!mut )", self.name))

    @property
    def scalar(self) -> str | None:
        """The C type of its numbers."""
        element = self.element
        encoding, bits = element.encoding, 8 * element.bytes()
        if encoding == "float":
            wide = "long double" if element.name == "long double" else None
            return {32: "float", 64: "double"}.get(bits, wide)
        if re.fullmatch(r"(un)?signed(_char)?|boolean", encoding) and bits <= 64:
            return f"{'u' * (not encoding.startswith('signed'))}int{bits}_t"
        return None


class _Layouts:
    def __init__(self, module: Module) -> None:
        self._x86 = module.triple.startswith("x86")
        self._names: dict[str, str] = {}
        self._known: dict[str, list[_Field]] = {}
        self.layouts: dict[str, DeclaredLayout] = {}

    def name_of(self, type_: DebugNode) -> str | None:
        type_ = type_.element
        if type_.node not in self._names and type_.bytes() and not type_.encoding.endswith("_char"):
            name = self._names[type_.node] = f"{type_.name or 'type'}#{len(self._names)}"
            # A struct that ends in a flexible array is no element of an array.
            members = [each for each in type_.listed() if each.tag == "member"]
            size = 0 if members and "size" not in members[-1].fields else type_.bytes()
            grade = 2 if type_.fields["class"] == "DICompositeType" else 1
            self.layouts[name] = _as_array(self._fields(type_), size, grade)
        return self._names.get(type_.node)

    def _float_kind(self, size: int, name: str = "") -> str:
        wide = "x86_fp80" if self._x86 and "128" not in name else "fp128"
        return {2: "half", 4: "float", 8: "double"}.get(size, wide)

    def _fields(self, type_: DebugNode, depth: int = 0) -> list[_Field]:
        if type_.node not in self._known:
            self._known[type_.node] = _listed(self._each_field(type_, depth), depth)
        return self._known[type_.node]

    def _each_field(self, type_: DebugNode, depth: int) -> Iterator[_Field]:
        size = type_.bytes()
        if type_.tag in POINTERS:
            yield _Field(0, "pointer", pointee=self.name_of(type_.linked()))
        elif type_.encoding == "float":
            yield _Field(0, self._float_kind(size, type_.name))
        elif type_.encoding == "complex_float":
            yield from (_Field(at, self._float_kind(size // 2)) for at in (0, size // 2))
        elif (type_.encoding or type_.tag == "enumeration") and size > 1:
            yield _Field(0, "integer")
        elif type_.tag == "array" and (step := type_.element.bytes()):
            yield from _repeated(self._fields(type_.element, depth + 1), step, size // step or None)
        for member in type_.listed():
            is_stored = member.tag in ("member", "inheritance")
            if is_stored and not re.search("BitField|Static|Virtual", member.flags):
                for each in self._fields(member.linked(), depth + 1):
                    at = each.offset + member.bytes("offset")
                    yield replace(each, offset=at, certain=each.certain and type_.tag != "union")


def source_parameters(module: Module, name: str) -> tuple[list[Source], dict[str, DeclaredLayout]]:
    """Without debug info, a parameter has its name in the IR and nothing more."""
    layouts, variables, sources = _Layouts(module), dict[str, tuple[DebugNode, str]](), []
    stored, given = first_stored(module, name), {p.name for p in module.header(name).parameters}
    for record, value, node, expression in own_variables(module, name):
        variable = DebugNode(module.metadata, node)
        if "arg" in variable.fields and variable.name and not expression:
            if record == "declare" and value not in given:  # Its address is taken.
                record, value = "value", stored.get(value, "")
            variables.setdefault(value, (variable, record))
    for index, parameter in enumerate(module.header(name).parameters):
        if parameter.name not in variables:
            own = "result" if hidden_result(parameter.attributes) else symbol(parameter.name)
            sources.append(Source(own or f"arg{index}"))
            continue
        variable, record = variables[parameter.name]
        type_ = variable.linked("type")
        if record == "declare" or type_.tag in POINTERS:
            held = type_ if record == "declare" else type_.linked()
            is_copy = by_value(parameter.attributes) is not None
            read_only = is_copy or held.is_constant or type_.lends_only
            sources.append(Source(variable.name, layouts.name_of(held), held.scalar, read_only))
        else:
            sources.append(Source(variable.name, scalar=type_.scalar))
    return sources, layouts.layouts
