"""What the source declares about memory: debug info, alias tags and the IR's own types."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from gradalog.ir.debug_info import own_variables
from gradalog.ir.layout import MOST_SCALARS, Layout, within_limits
from gradalog.ir.metadata import Metadata
from gradalog.ir.module import Module
from gradalog.ir.parser import by_value, hidden_result
from gradalog.ir.types import Array, Float, Integer, Named, Pointer, Struct, Type, Vector
from gradalog.ir.values import symbol

LISTED_SCALARS = 64
"""An array inside a struct is described element by element up to this length."""

_QUALIFIERS = {f"DW_TAG_{word}_type" for word in ("const", "volatile", "restrict", "atomic")}
_POINTERS = {f"DW_TAG_{word}_type" for word in ("pointer", "reference", "rvalue_reference")}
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


def tag_kind(metadata: Metadata, tag: str) -> str | None:
    """The kind of scalar that a type-based alias tag names."""
    items = metadata.items(tag)
    name = "".join(metadata.items(items[1])[:1])[2:-1] if len(items) > 1 else ""
    if name in ("float", "double"):
        return name
    if name.endswith(" pointer") or re.match(r"p\d+ ", name):
        return "pointer"
    return "integer" if name in _INTEGER_TAGS else None


def copy_layout(metadata: Metadata, node: str) -> DeclaredLayout:
    """From the `tbaa.struct` of a copy."""
    items = metadata.items(node)
    tagged = zip(items[::3], (tag_kind(metadata, tag) for tag in items[2::3]), strict=True)
    return DeclaredLayout([(int(offset.split()[1]), 0, kind, 2) for offset, kind in tagged if kind])


class DebugTypes:
    def __init__(self, module: Module) -> None:
        self._metadata = module.metadata
        self._x86 = module.triple.startswith("x86")
        self._names: dict[str, str] = {}
        self._known: dict[str, list[_Field]] = {}
        self.layouts: dict[str, DeclaredLayout] = {}

    def bare(self, node: str) -> tuple[str, dict[str, str], bool]:
        """The type behind typedefs and qualifiers, its fields, and whether it was const."""
        fields, constant = self._metadata.fields(node), False
        while fields.get("tag") in _QUALIFIERS or fields.get("tag") == "DW_TAG_typedef":
            constant |= fields["tag"] == "DW_TAG_const_type"
            node = fields.get("baseType", "")
            fields = self._metadata.fields(node)
        return node, fields, constant

    def element(self, node: str) -> str:
        while (fields := self.bare(node)[1]).get("tag") == "DW_TAG_array_type":
            node = fields["baseType"]
        return node

    def is_constant(self, node: str) -> bool:
        """It is const, or an array of const elements."""
        return self.bare(node)[2] or self.bare(self.element(node))[2]

    def lends_only(self, node: str) -> bool:
        """It is a pointer through which Rust does not write."""
        return bool(re.match(r"\*const |&(?!mut )", self.bare(node)[1].get("name", "")))

    def scalar(self, node: str) -> str | None:
        fields = self.bare(self.element(node))[1]
        encoding, bits = fields.get("encoding", ""), int(fields.get("size", 0))
        if encoding == "DW_ATE_float":
            wide = "long double" if fields["name"] == "long double" else None
            return {32: "float", 64: "double"}.get(bits, wide)
        if re.fullmatch(r"DW_ATE_((un)?signed(_char)?|boolean)", encoding) and bits <= 64:
            return f"{'u' * (not encoding.startswith('DW_ATE_signed'))}int{bits}_t"
        return None

    def layout(self, node: str) -> str | None:
        node, fields, _ = self.bare(self.element(node))
        if node not in self._names:
            if "size" not in fields or fields.get("encoding", "").endswith("_char"):
                return None
            name = self._names[node] = f"{fields.get('name', 'type')}#{len(self._names)}"
            members = self._fields(node)
            is_struct = fields["class"] == "DICompositeType"
            # A struct that ends in a flexible array is no element of an array.
            size = 0 if self._is_flexible(fields) else int(fields["size"]) // 8
            self.layouts[name] = _as_array(members, size, 2 if is_struct else 1)
        return self._names[node]

    def members(self, fields: dict[str, str]) -> list[dict[str, str]]:
        return [self._metadata.fields(n) for n in self._metadata.items(fields.get("elements", ""))]

    def _is_flexible(self, fields: dict[str, str]) -> bool:
        members = [m for m in self.members(fields) if m.get("tag") == "DW_TAG_member"]
        return bool(members) and "size" not in members[-1]

    def _float_kind(self, bits: int, name: str) -> str:
        wide = "x86_fp80" if self._x86 and "128" not in name else "fp128"
        return {16: "half", 32: "float", 64: "double"}.get(bits, wide)

    def _fields(self, node: str, depth: int = 0) -> list[_Field]:
        if node not in self._known:
            self._known[node] = _listed(self._each_field(node, depth), depth)
        return self._known[node]

    def _each_field(self, node: str, depth: int) -> Iterator[_Field]:
        fields = self.bare(node)[1]
        tag, encoding, bits = fields.get("tag"), fields.get("encoding"), int(fields.get("size", 0))
        if tag in _POINTERS:
            yield _Field(0, "pointer", pointee=self.layout(fields.get("baseType", "")))
        elif encoding == "DW_ATE_float":
            yield _Field(0, self._float_kind(bits, fields["name"]))
        elif encoding == "DW_ATE_complex_float":
            yield from (_Field(at, self._float_kind(bits // 2, "")) for at in (0, bits // 16))
        elif (encoding or tag == "DW_TAG_enumeration_type") and bits > 8:
            yield _Field(0, "integer")
        elif tag == "DW_TAG_array_type":
            element = self.element(node)
            if size := int(self.bare(element)[1].get("size", 0)) // 8:
                inner = self._fields(element, depth + 1)
                yield from _repeated(inner, size, bits // 8 // size or None)
        else:
            for member in self.members(fields):
                stored = member.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance")
                if not stored or re.search("BitField|Static|Virtual", member.get("flags", "")):
                    continue
                for each in self._fields(member["baseType"], depth + 1):
                    offset = each.offset + int(member.get("offset", 0)) // 8
                    certain = each.certain and tag != "DW_TAG_union_type"
                    yield replace(each, offset=offset, certain=certain)


def source_parameters(module: Module, name: str) -> tuple[list[Source], dict[str, DeclaredLayout]]:
    """Without debug info, a parameter has its name in the IR and nothing more."""
    types = DebugTypes(module)
    variables: dict[str, tuple[dict[str, str], bool]] = {}
    for record, value, node, expression in own_variables(module, name):
        variable = module.metadata.fields(node)
        if "arg" in variable and "name" in variable and not expression:
            variables.setdefault(value, (variable, record == "declare"))
    sources = []
    for index, parameter in enumerate(module.header(name).parameters):
        if parameter.name not in variables:
            is_result = hidden_result(parameter.attributes) is not None
            own = "result" if is_result else symbol(parameter.name) or f"arg{index}"
            sources.append(Source(own))
            continue
        variable, in_memory = variables[parameter.name]
        node, fields, _ = types.bare(variable.get("type", ""))
        if in_memory or fields.get("tag") in _POINTERS:
            pointee = node if in_memory else fields.get("baseType", "")
            is_copy = by_value(parameter.attributes) is not None
            read_only = is_copy or types.is_constant(pointee) or types.lends_only(node)
            sources.append(
                Source(variable["name"], types.layout(pointee), types.scalar(pointee), read_only)
            )
        else:
            sources.append(Source(variable["name"], scalar=types.scalar(node)))
    return sources, types.layouts
