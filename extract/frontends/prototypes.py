"""Functions as their source declares them: what a caller from another language must pass."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gradalog.extract.declared import POINTERS, DebugNode
from gradalog.extract.rule_set import language_table
from gradalog.ir.annotations import own_variables, subprogram
from gradalog.ir.code import CASTS
from gradalog.ir.module import Module
from gradalog.ir.parser import by_value
from gradalog.ir.types import VOID, Integer, Pointer, Type
from gradalog.ir.values import Local, Value, integer_of, symbol

_RECORDS = ("structure", "class")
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
    members: tuple["Formal", ...] = ()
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


def _require(is_supported: object) -> None:
    if not is_supported:
        raise _Unsupported


def _ir_dtype(type_: Type) -> str:
    if isinstance(type_, Integer) and type_.bits in (1, 8, 16, 32, 64):
        return "bool" if type_.bits == 1 else f"int{type_.bits}"
    _require(str(type_) in _DTYPES)
    return _DTYPES[str(type_)]


def _dtype(type_: DebugNode) -> str:
    element, scalar = type_.element, type_.scalar or ""
    if element.tag == "enumeration":
        return f"int{8 * element.bytes()}"
    if element.encoding == "boolean" and element.bytes() == 1:
        return "bool"
    _require(scalar not in ("", "long double"))
    return _DTYPES.get(scalar, scalar.removesuffix("_t"))


def _container(type_: DebugNode) -> tuple[str, DebugNode]:
    """Its shape, as in `library_container`, and its element. Any other type has no shape."""
    if type_.tag in _RECORDS and re.match(r"&(mut )?\[", type_.name):
        return "slice", type_.listed()[0].linked().linked()
    scope = type_.linked("scope")
    is_inline = "exportSymbols" in scope.fields
    if is_inline and (scope.name,) not in language_table("checking_namespace"):
        scope = scope.linked("scope")
    for home, template, shape in language_table("library_container"):
        if scope.name == home and type_.name.startswith(f"{template}<"):
            for parameter in type_.listed("templateParams"):
                return str(shape), parameter.linked("type")
    return "", type_


class _Reader:
    def __init__(self, module: Module, name: str) -> None:
        self.module, self.header = module, module.header(name)
        self.about = DebugNode(module.metadata, subprogram(module, name))
        self.is_fortran = "Fortran" in self.about.linked("unit").fields.get("language", "")
        self.values = {node: value for _, value, node, _ in own_variables(module, name)}
        known = self.about.listed("retainedNodes")
        known += [DebugNode(module.metadata, node) for node in self.values]
        self.variables = {int(v.fields["arg"]) - 1: v for v in known if "arg" in v.fields}
        self.current = ""
        """The parameter that is being read."""

    def _length(self, value: Value) -> str | None:
        """As an expression in the parameters that it is read from. Flang holds it to zero."""
        function = self.module.function(self.header.name)
        for index, parameter in enumerate(function.parameters):
            if parameter.value == value and index in self.variables:
                return self.variables[index].name or None
        source = next((each for each in function.instructions() if each.value == value), None)
        if source is None:
            return None if integer_of(value) is None else str(integer_of(value))
        if source.opcode in (*CASTS, "load"):
            return self._length(source.operands[0])
        if source.opcode == "select" and integer_of(source.operands[2]) == 0:
            return self._length(source.operands[1])
        if source.opcode not in _ARITHMETIC:
            return None
        terms = [self._length(each) or "" for each in source.operands]
        grouped = (term if term.isidentifier() or term.isdigit() else f"({term})" for term in terms)
        return f" {_ARITHMETIC[source.opcode]} ".join(grouped) if all(terms) else None

    def _extent(self, axis: DebugNode) -> str | None:
        count = axis.fields.get("count", "")
        if self.is_fortran and count in self.values:
            return self._length(Local(Integer(64), self.values[count]))
        return count if count.isdigit() else None

    def _extents(self, type_: DebugNode) -> tuple[str | None, ...]:
        if type_.tag != "array":
            return ()
        return (*map(self._extent, type_.listed()), *self._extents(type_.linked()))

    def _record(self, type_: DebugNode, name: str) -> Formal:
        members = []
        for member in type_.listed():
            if member.fields["class"] != "DISubprogram" and "Static" not in member.flags:
                _require(member.tag == "member" and member.name)
                _require(not re.search("BitField|Artificial", member.flags))
                inner = self._formal(member.linked(), member.name, is_member=True)
                members.append(replace(inner, offset=member.bytes("offset")))
        _require(members and not type_.name.startswith("&") and "NonTrivial" not in type_.flags)
        return Formal(name, "record", members=tuple(members), size=type_.bytes())

    def _behind(self, pointer: DebugNode, name: str, is_member: bool) -> Formal:
        shape, element = _container(pointee := pointer.linked())
        read_only, extents = pointee.is_constant or pointer.lends_only, self._extents(element)
        if shape == "vector" and not is_member:
            # Another could change its length, and one of bool holds bits.
            _require(read_only and pointee.bytes() == 24 and _dtype(element) != "bool")
            return Formal(name, "vector", _dtype(element), True)
        if shape == "array":
            _require(element.bytes())
            count = str(pointee.bytes() // element.bytes())
            return Formal(name, "pointer", _dtype(element), read_only, (count, *extents))
        if pointee.tag in _RECORDS and read_only and not is_member:
            return self._record(pointee, name)
        dtype = _dtype(pointee)
        if pointer.tag != "pointer" or pointer.name.startswith("&"):
            return Formal(name, "pointer" if extents else "reference", dtype, read_only, extents)
        return Formal(name, "pointer", dtype, read_only, (None, *extents) if extents else ())

    def _formal(self, type_: DebugNode, name: str, is_member: bool = False) -> Formal:
        if type_.tag in POINTERS:
            return self._behind(type_, name, is_member)
        shape, element = _container(type_)
        extents = self._extents(element)
        if type_.tag == "array" and is_member:
            _require(None not in extents)
            return Formal(name, "inline", _dtype(type_), True, extents)
        if type_.tag == "array":
            _require(self.is_fortran and {"allocated", "associated"}.isdisjoint(type_.fields))
            passing = "descriptor" if "dataLocation" in type_.fields else "pointer"
            return Formal(name, passing, _dtype(type_), False, extents, in_columns=True)
        if shape == "slice" and not is_member:
            _require(type_.bytes() == 16)  # Otherwise its length is part of its type.
            read_only = type_.lends_only or element.is_constant
            return Formal(name, "slice", _dtype(element), read_only, (None, *extents))
        if type_.tag in _RECORDS:
            return self._record(type_, name)
        return Formal(name, "value", _dtype(type_))

    def _parameters(self, declared: list[DebugNode]) -> Iterator[Formal]:
        pending, self.current = list(self.header.parameters), "..."
        _require(all(type_.node != "null" for type_ in declared))
        for index, type_ in enumerate(declared):
            self.current = f"arg{index}"
            if variable := self.variables.get(index):
                self.current, type_ = variable.name or self.current, variable.linked("type")
            formal = self._formal(type_, self.current)
            _require(pending)
            parameter = pending.pop(0)
            by_address = isinstance(parameter.type, Pointer)
            if formal.passing == "value" and by_address and self.is_fortran:
                formal = replace(formal, passing="reference")
            _require(by_address == (formal.passing != "value"))
            _require(not formal.members or type_.tag in POINTERS or by_value(parameter.attributes))
            del pending[: formal.passing == "slice"]
            yield formal
        self.current = "..."
        _require(not pending and not self.header.variadic)

    def _from_ir(self) -> Iterator[Formal]:
        for index, parameter in enumerate(self.header.parameters):
            name = self.current = parameter.name if parameter.name.isidentifier() else f"arg{index}"
            if isinstance(parameter.type, Pointer):
                yield Formal(name, "pointer", read_only="readonly" in parameter.attributes)
            else:
                yield Formal(name, "value", _ir_dtype(parameter.type))

    def read(self) -> Prototype:
        header, declared = self.header, self.about.linked("type").listed("types")
        may_alias = not any("noalias" in each.attributes for each in header.parameters)
        found = Prototype(self.about.name or symbol(header.name), header.name, may_alias=may_alias)
        try:
            if declared and declared[0].node != "null":
                found = replace(found, result=_dtype(declared[0]))
            elif header.result != VOID:
                found = replace(found, result=_ir_dtype(header.result))
            formals = self._parameters(declared[1:]) if declared else self._from_ir()
            return replace(found, parameters=tuple(formals))
        except _Unsupported:
            if not self.current:
                return replace(found, obstacle="its result is not one number")
            kinds = "a number, an array of numbers, or a const pointer to a struct of those"
            return replace(found, obstacle=f"its parameter `{self.current}` is not {kinds}")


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
