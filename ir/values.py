"""Operands and names. `str()` of a value is its IR text with the type; `.text` is without."""

import re
import struct
from dataclasses import dataclass

from gradalog.ir.types import DOUBLE, I64, PTR, Array, Float, Integer, Struct, Type, Vector

NAME = r'(?:[-\w$.]+|"[^"]*")'
_BARE_NAME = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*")


def escape(data: bytes) -> str:
    """The inside of an IR string that holds `data`."""
    return "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)


def unescape(text: str) -> str:
    """The text that the inside of an IR string stands for."""

    def byte(match: re.Match[bytes]) -> bytes:
        return b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode())

    return re.sub(rb"\\(\\|[0-9A-Fa-f]{2})", byte, text.encode()).decode(errors="backslashreplace")


def spell(symbol: str) -> str:
    """How LLVM prints a symbol after its `@` or `%`. All names in this package are spelt so."""
    if _BARE_NAME.fullmatch(symbol) and "$" not in symbol:
        return symbol
    return '"' + escape(symbol.encode()).replace("\\5C", "\\\\") + '"'


def symbol(name: str) -> str:
    """The inverse of `spell`."""
    return unescape(name[1:-1]) if name.startswith('"') else name


def affixed(name: str, suffix: str) -> str:
    return spell(symbol(name) + suffix)


@dataclass(frozen=True, slots=True)
class Value:
    type: Type

    @property
    def text(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


@dataclass(frozen=True, slots=True)
class Local(Value):
    name: str

    @property
    def text(self) -> str:
        return f"%{self.name}"


@dataclass(frozen=True, slots=True)
class Global(Value):
    name: str

    @property
    def text(self) -> str:
        return f"@{self.name}"


@dataclass(frozen=True, slots=True)
class Literal(Value):
    """A number, `null`, `undef`, a string, inline assembly or metadata, kept as written."""

    spelling: str

    @property
    def text(self) -> str:
        return self.spelling


@dataclass(frozen=True, slots=True)
class Aggregate(Value):
    elements: tuple[Value, ...]
    brackets: str

    @property
    def text(self) -> str:
        half = len(self.brackets) // 2
        return self.brackets[:half] + ", ".join(map(str, self.elements)) + self.brackets[half:]


@dataclass(frozen=True, slots=True)
class Expression(Value):
    """A constant expression, or `splat`. `detail` is a GEP's element type or a cast's target."""

    opcode: str
    flags: tuple[str, ...]
    operands: tuple[Value, ...]
    detail: Type | None = None

    @property
    def text(self) -> str:
        inside = ", ".join(map(str, self.operands))
        if self.opcode == "getelementptr":
            inside = f"{self.detail}, {inside}"
        elif self.detail is not None:
            inside = f"{inside} to {self.detail}"
        return f"{' '.join((self.opcode, *self.flags))} ({inside})"


NULL = Literal(PTR, "null")


def integer(number: int, type_: Type = I64) -> Literal:
    return Literal(type_, str(number))


def double(number: float) -> Literal:
    return Literal(DOUBLE, "0x" + struct.pack(">d", number).hex().upper())


def zero(type_: Type) -> Literal:
    return Literal(type_, "zeroinitializer")


def poison(type_: Type) -> Literal:
    return Literal(type_, "poison")


def integer_of(value: Value) -> int | None:
    """The number that an integer literal stands for."""
    if not (isinstance(value, Literal) and isinstance(value.type, Integer)):
        return None
    named = {"true": 1, "false": 0, "zeroinitializer": 0}
    if value.text in named:
        return named[value.text]
    return int(value.text) if value.text.lstrip("-").isdigit() else None


def finite_float_of(value: Value) -> float | None:
    """The number of a float or double literal other than an infinity or a NaN."""
    if not (isinstance(value, Literal) and isinstance(value.type, Float)):
        return None
    if bits := re.fullmatch(r"0x(?![7F]FF)([0-9A-F]{1,16})", value.text):
        return float(struct.unpack(">d", bytes.fromhex(bits[1].zfill(16)))[0])
    return float(value.text) if re.fullmatch(r"-?\d\.\d+e[-+]\d+", value.text) else None


def looks_like_integer(value: Value) -> bool:
    """Whether a double literal has the bits of a small integer: a subnormal or a negative NaN."""
    small = re.fullmatch(r"0x(FFFF[0-9A-F]{12}|[0-9A-F]{1,12})|\d\.\d+e-3[12]\d", value.text)
    return value.type == DOUBLE and small is not None


def elements_of(value: Value) -> tuple[Value, ...] | None:
    """The members of a constant vector, array or literal struct."""
    match value:
        case Aggregate(_, elements):
            return elements
        case Expression(Vector(count), "splat", _, operands):
            return operands * count
        case Literal(type_, "zeroinitializer" | "poison" | "undef" as spelling):
            if isinstance(type_, Vector | Array):
                return (Literal(type_.element, spelling),) * type_.count
            if isinstance(type_, Struct):
                return tuple(Literal(field, spelling) for field in type_.fields)
    return None
