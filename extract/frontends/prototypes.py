"""Functions as their source declares them: what a caller from another language must pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gradalog.extract.declared import DebugTypes
from gradalog.ir.code import CASTS, Function
from gradalog.ir.debug_info import own_variables, subprogram
from gradalog.ir.module import Module
from gradalog.ir.parser import by_value
from gradalog.ir.types import VOID, Float, Integer, Pointer, Type
from gradalog.ir.values import Local, Value, integer_of, symbol

_REFERENCES = ("DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type")
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "sdiv": "/"}
_DTYPES = {"double": "float64", "float": "float32"}


@dataclass(frozen=True)
class Formal:
    """A parameter, or a member of a struct."""

    name: str
    passing: str
    """"value", "reference" (one number by address), "pointer" (an array by address), "slice" (with
    its length), "vector" (a `std::vector` by address), "descriptor" (Fortran's assumed shape),
    "inline" (an array in a struct) or "record" (a struct, by address if it is a parameter)."""
    dtype: str | None = None
    """As NumPy names it. None if the IR does not say."""
    read_only: bool = False
    extents: tuple[str | None, ...] = ()
    """Of each axis, as an expression in numbers and parameters, where the source gives them."""
    in_columns: bool = False
    members: tuple[Formal, ...] = ()
    offset: int = 0
    size: int = 0


@dataclass(frozen=True)
class Prototype:
    name: str
    symbol: str
    parameters: tuple[Formal, ...] = ()
    result: str | None = None
    may_alias: bool = True
    """Its arrays may overlap."""
    obstacle: str = ""
    """Why it cannot be called with numbers and arrays."""


class _Unsupported(Exception):
    pass


def _ir_dtype(type_: Type, name: str) -> str:
    if isinstance(type_, Float) and type_.name in _DTYPES:
        return _DTYPES[type_.name]
    if isinstance(type_, Integer) and type_.bits in (1, 8, 16, 32, 64):
        return "bool" if type_.bits == 1 else f"int{type_.bits}"
    raise _Unsupported(name)


class _Reader:
    def __init__(self, module: Module, name: str) -> None:
        self.module, self.name, self.types = module, name, DebugTypes(module)
        self.header, self.metadata = module.header(name), module.metadata
        self.about = self.metadata.fields(subprogram(module, name))
        unit = self.metadata.fields(self.about.get("unit", ""))
        self.is_fortran = "Fortran" in unit.get("language", "")
        self.values = {node: value for _, value, node, _ in own_variables(module, name)}
        known = [*self.metadata.items(self.about.get("retainedNodes", "")), *self.values]
        variables = filter(lambda fields: "arg" in fields, map(self.metadata.fields, known))
        self.variables = {int(fields["arg"]) - 1: fields for fields in variables}

    def dtype(self, node: str, name: str) -> str:
        fields = self.types.bare(self.types.element(node))[1]
        if fields.get("tag") == "DW_TAG_enumeration_type":
            return f"int{fields['size']}"
        if fields.get("encoding") == "DW_ATE_boolean" and fields["size"] == "8":
            return "bool"
        scalar = self.types.scalar(node)
        if scalar is None or scalar == "long double":
            raise _Unsupported(name)
        return _DTYPES.get(scalar, scalar.removesuffix("_t"))

    def _length(self, function: Function, value: Value) -> str | None:
        """As an expression in the parameters that it is read from. Flang holds it to zero."""
        parameters = [parameter.value for parameter in function.parameters]
        if value in parameters:
            return self.variables.get(parameters.index(value), {}).get("name")
        source = next((each for each in function.instructions() if each.value == value), None)
        if source is None:
            return None if integer_of(value) is None else str(integer_of(value))
        if source.opcode in (*CASTS, "load"):
            return self._length(function, source.operands[0])
        if source.opcode == "select" and integer_of(source.operands[2]) == 0:
            return self._length(function, source.operands[1])
        if source.opcode not in _ARITHMETIC:
            return None
        terms = [self._length(function, each) or "" for each in source.operands]
        grouped = (term if term.isidentifier() or term.isdigit() else f"({term})" for term in terms)
        return f" {_ARITHMETIC[source.opcode]} ".join(grouped) if all(terms) else None

    def _extent(self, node: str) -> str | None:
        count = self.metadata.fields(node).get("count", "")
        if self.is_fortran and count in self.values:
            length = Local(Integer(64), self.values[count])
            return self._length(self.module.function(self.name), length)
        return count if count.isdigit() else None

    def extents(self, node: str) -> tuple[str | None, ...]:
        fields = self.types.bare(node)[1]
        if fields.get("tag") != "DW_TAG_array_type":
            return ()
        own = map(self._extent, self.metadata.items(fields["elements"]))
        return (*own, *self.extents(fields["baseType"]))

    def record(self, node: str, name: str) -> Formal:
        fields, members = self.types.bare(node)[1], []
        for member in self.types.members(fields):
            if member["class"] == "DISubprogram" or "Static" in member.get("flags", ""):
                continue
            is_plain = not re.search("BitField|Artificial", member.get("flags", ""))
            if member.get("tag") != "DW_TAG_member" or not is_plain or "name" not in member:
                raise _Unsupported(name)
            try:
                inner = self.formal(member["baseType"], member["name"], is_member=True)
            except _Unsupported:
                raise _Unsupported(name) from None
            members.append(replace(inner, offset=int(member.get("offset", 0)) // 8))
        is_slice = fields.get("name", "").startswith("&")
        if not members or is_slice or "NonTrivial" in fields.get("flags", ""):
            raise _Unsupported(name)
        return Formal(name, "record", members=tuple(members), size=int(fields["size"]) // 8)

    def _held(self, node: str, template: str) -> str | None:
        """The type of the elements, if this is that container of C++'s standard library."""
        fields = self.types.bare(node)[1]
        scope = self.metadata.fields(fields.get("scope", ""))
        if scope.get("exportSymbols") and scope.get("name") != "__debug":  # an inline namespace
            scope = self.metadata.fields(scope["scope"])
        is_standard = scope.get("name") == "std" and "templateParams" in fields
        if not (is_standard and fields.get("name", "").startswith(f"{template}<")):
            return None
        return self.metadata.fields(self.metadata.items(fields["templateParams"])[0])["type"]

    def _slice(self, element: str, name: str, read_only: bool) -> Formal:
        extents = (None, *self.extents(element))
        return Formal(name, "slice", self.dtype(element, name), read_only, extents)

    def _behind(self, node: str, name: str, is_member: bool) -> Formal:
        """Of a pointer or a reference."""
        fields = self.types.bare(node)[1]
        pointee = fields.get("baseType", "")
        read_only = self.types.is_constant(pointee) or self.types.lends_only(node)
        size = self.types.bare(pointee)[1].get("size", "0")
        if (element := self._held(pointee, "vector")) and not is_member:
            # Another could change its length, and one of bool holds bits.
            if not read_only or size != "192" or self.dtype(element, name) == "bool":
                raise _Unsupported(name)
            return Formal(name, "vector", self.dtype(element, name), True)
        if element := self._held(pointee, "array"):
            dtype, inner = self.dtype(element, name), self.extents(element)
            count = str(int(size) // int(self.types.bare(element)[1]["size"]))
            return Formal(name, "pointer", dtype, read_only, (count, *inner))
        if self.types.bare(pointee)[1].get("tag") in _RECORDS and read_only and not is_member:
            return self.record(pointee, name)
        dtype, extents = self.dtype(pointee, name), self.extents(pointee)
        if fields["tag"] in _REFERENCES or fields.get("name", "").startswith("&"):
            return Formal(name, "pointer" if extents else "reference", dtype, read_only, extents)
        return Formal(name, "pointer", dtype, read_only, (None, *extents) if extents else ())

    def formal(self, node: str, name: str, is_member: bool = False) -> Formal:
        fields = self.types.bare(node)[1]
        tag = fields.get("tag")
        if tag in ("DW_TAG_pointer_type", *_REFERENCES):
            return self._behind(node, name, is_member)
        if tag == "DW_TAG_array_type":
            extents = self.extents(node)
            if is_member and None not in extents:
                return Formal(name, "inline", self.dtype(node, name), True, extents)
            if not self.is_fortran or is_member or {"allocated", "associated"} & set(fields):
                raise _Unsupported(name)
            passing = "descriptor" if "dataLocation" in fields else "pointer"
            return Formal(name, passing, self.dtype(node, name), False, extents, in_columns=True)
        if tag in _RECORDS and re.match(r"&(mut )?\[", fields.get("name", "")) and not is_member:
            data = self.metadata.fields(self.types.members(fields)[0]["baseType"])
            return self._slice(data["baseType"], name, self.types.lends_only(node))
        if (element := self._held(node, "span")) and not is_member:
            if fields["size"] != "128":  # its length is part of its type
                raise _Unsupported(name)
            return self._slice(element, name, self.types.is_constant(element))
        if tag in _RECORDS:
            return self.record(node, name)
        return Formal(name, "value", self.dtype(node, name))

    def parameters(self, declared: list[str]) -> Iterator[Formal]:
        pending = list(self.header.parameters)
        for index, node in enumerate(declared):
            variable = self.variables.get(index, {})
            name, node = variable.get("name", f"arg{index}"), variable.get("type", node)
            formal = self.formal(node, name)
            if not pending:
                raise _Unsupported(name)
            parameter = pending.pop(0)
            by_address = isinstance(parameter.type, Pointer)
            is_copy = by_value(parameter.attributes) is not None
            is_whole = formal.members and self.types.bare(node)[1].get("tag") in _RECORDS
            if formal.passing == "value" and by_address and self.is_fortran:
                formal = replace(formal, passing="reference")
            elif (formal.passing == "value") == by_address or (is_whole and not is_copy):
                raise _Unsupported(name)
            del pending[: formal.passing == "slice"]
            yield formal
        if pending or self.header.variadic:
            raise _Unsupported("...")

    def _from_ir(self) -> Iterator[Formal]:
        for index, parameter in enumerate(self.header.parameters):
            name = symbol(parameter.name) if parameter.name.isidentifier() else f"arg{index}"
            if isinstance(parameter.type, Pointer):
                yield Formal(name, "pointer", read_only="readonly" in parameter.attributes)
            else:
                yield Formal(name, "value", _ir_dtype(parameter.type, name))

    def read(self) -> Prototype:
        header = self.header
        may_alias = not any("noalias" in each.attributes for each in header.parameters)
        found = Prototype(self.about.get("name", symbol(self.name)), self.name, may_alias=may_alias)
        signature = self.metadata.fields(self.about.get("type", ""))
        declared = self.metadata.items(signature.get("types", ""))
        try:
            result = None
            if declared and declared[0] != "null":
                result = self.dtype(declared[0], "")
            elif header.result != VOID:
                result = _ir_dtype(header.result, "")
            if "null" in declared[1:]:
                raise _Unsupported("...")
            formals = self.parameters(declared[1:]) if declared else self._from_ir()
            return replace(found, parameters=tuple(formals), result=result)
        except _Unsupported as error:
            if not error.args[0]:
                return replace(found, obstacle="its result is not one number")
            return replace(
                found,
                obstacle=f"its parameter `{error}` is not a number, an array of numbers, "
                "or a const pointer to a struct of those",
            )


def prototypes(module: Module) -> list[Prototype]:
    """Of the functions that other files could call, less inline ones."""
    hidden = {"internal", "private", "linkonce", "linkonce_odr", "available_externally"}
    visible = [name for name in module.bodies() if hidden.isdisjoint(module.linkage(name))]
    return [_Reader(module, name).read() for name in visible]


def with_written_extents(prototype: Prototype, source: str) -> Prototype:
    """Adds the lengths in `double x[n]`, which debug info leaves out. `source` is preprocessed."""
    definition = rf"\b{re.escape(prototype.name)}\s*\(((?:[^(){{}};]|\([^(){{}};]*\))*)\)[\w\s]*\{{"
    matches = re.findall(definition, source) if prototype.name in source else []
    if len(matches) != 1:
        return prototype

    def completed(formal: Formal) -> Formal:
        found = re.search(rf"\b{re.escape(formal.name)}\s*((?:\[[^][]*\]\s*)+)(,|$)", matches[0])
        if not found or formal.passing != "pointer":
            return formal
        words = r"\b(static|const|restrict|__restrict|__restrict__)\b"
        extents = [re.sub(words, "", each).strip() for each in re.findall(r"\[(.*?)\]", found[1])]
        return replace(formal, extents=tuple(each or None for each in extents))

    return replace(prototype, parameters=tuple(map(completed, prototype.parameters)))
