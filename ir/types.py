"""LLVM's types. `str()` of each is its IR text."""

from __future__ import annotations

import re
from dataclasses import dataclass

FLOAT_BITS = {
    "half": 16,
    "bfloat": 16,
    "float": 32,
    "double": 64,
    "x86_fp80": 80,
    "fp128": 128,
    "ppc_fp128": 128,
}


@dataclass(frozen=True, slots=True)
class Sizeless:
    """`void`, `label`, `metadata`, `token` and the like."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Integer:
    bits: int

    def __str__(self) -> str:
        return f"i{self.bits}"


@dataclass(frozen=True, slots=True)
class Float:
    name: str

    @property
    def bits(self) -> int:
        return FLOAT_BITS[self.name]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Pointer:
    space: int = 0

    def __str__(self) -> str:
        return f"ptr addrspace({self.space})" if self.space else "ptr"


@dataclass(frozen=True, slots=True)
class Vector:
    count: int
    element: Type

    def __str__(self) -> str:
        return f"<{self.count} x {self.element}>"


@dataclass(frozen=True, slots=True)
class Array:
    count: int
    element: Type

    def __str__(self) -> str:
        return f"[{self.count} x {self.element}]"


@dataclass(frozen=True, slots=True)
class Struct:
    fields: tuple[Type, ...]
    packed: bool = False

    def __str__(self) -> str:
        body = "{ " + ", ".join(map(str, self.fields)) + " }" if self.fields else "{}"
        return f"<{body}>" if self.packed else body


@dataclass(frozen=True, slots=True)
class Named:
    """A struct known by name. `Layout.resolve` gives its fields."""

    name: str

    def __str__(self) -> str:
        return f"%{self.name}"


@dataclass(frozen=True, slots=True)
class Signature:
    result: Type
    parameters: tuple[Type, ...]
    variadic: bool = False

    def __str__(self) -> str:
        parameters = [*map(str, self.parameters), *["..."] * self.variadic]
        return f"{self.result} ({', '.join(parameters)})"


Type = Sizeless | Integer | Float | Pointer | Vector | Array | Struct | Named | Signature

VOID = Sizeless("void")
PTR = Pointer()
I1, I8, I32, I64 = Integer(1), Integer(8), Integer(32), Integer(64)
DOUBLE = Float("double")


def mangled(type_: Type) -> str:
    """The suffix by which an overloaded intrinsic names a scalar or vector type."""
    match type_:
        case Vector(count, element):
            return f"v{count}{mangled(element)}"
        case Float(name):
            return {"bfloat": "bf16", "ppc_fp128": "ppcf128"}.get(name, f"f{type_.bits}")
        case Pointer(space):
            return f"p{space}"
    return str(type_)


def unmangled(intrinsic: str) -> str:
    """Its name less the suffixes that `mangled` gives."""
    return re.sub(r"(\.(v\d+)?(i|f|bf|ppcf|p)\d+)+$", "", intrinsic)


def scalar_of(type_: Type) -> Type:
    """A vector's element, or else the type itself."""
    return type_.element if isinstance(type_, Vector) else type_
