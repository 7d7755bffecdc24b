"""Finds the symbols that a name from a C, C++, Rust or Fortran source stands for."""

import ctypes
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from gradalog.extract.rule_set import language_table
from gradalog.ir.metadata import Metadata

_TWIN = re.compile(r"\.\d+$")
"""What linking adds to the second static of a name."""


@dataclass(frozen=True)
class SourceName:
    symbol: str
    path: tuple[str, ...]
    """Its scopes and then its own name, each with any template arguments."""
    parameters: str = ""
    """In C++, as in `(double, int)`."""
    ignores_case: bool = False

    @property
    def bare(self) -> tuple[str, ...]:
        return tuple(map(_without_arguments, self.path))

    def __str__(self) -> str:
        return "::".join(self.path) + self.parameters


def _without_arguments(part: str) -> str:
    return part if part.startswith("operator") else part.partition("<")[0]


@cache
def _runtime() -> ctypes.CDLL:
    library = ctypes.CDLL("libstdc++.so.6")
    library.__cxa_demangle.restype = ctypes.c_void_p
    return library


def _demangled(symbol: str) -> str:
    address = _runtime().__cxa_demangle(symbol.encode(errors="replace"), None, None, None)
    text = ctypes.string_at(address).decode(errors="replace") if address else ""
    _runtime().free(ctypes.c_void_p(address))
    return text


def _parts(text: str) -> tuple[tuple[str, ...], str]:
    """The path and the parameters of a C++ name, less any result type."""
    text = re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]", "", text)
    path, parameters, depth = [""], "", 0
    for token in re.findall(r"\boperator\s*(?:\(\)|[^\w\s(]+|\s[^(]+) ?|::|\w+|.", text):
        if depth == 0 and token == "::":
            path, parameters = [*path, ""], ""
        elif parameters or (depth == 0 and token == "("):
            parameters += token
        elif depth == 0 and token == " ":
            path = [""]
        else:
            path[-1] += token.strip() if depth == 0 else token
        depth += (token in "<({") - (token in ">)}")
    return tuple(path), parameters


def _from_symbol(symbol: str) -> SourceName | None:
    stem = _TWIN.sub("", symbol)
    if stem.startswith("_Z") and (text := _demangled(stem)):
        path, parameters = _parts(re.sub(r"::h[0-9a-f]{16}$", "", text))  # Rust's hash
        return SourceName(symbol, path, parameters)
    if re.fullmatch(r"_Q(?:[MSF][a-z0-9_]*)*(?:P|EC?)[a-z0-9_]+|[a-z][a-z0-9_]*_", stem):
        names = re.findall(r"[a-z][a-z0-9_]*", stem if stem[0] == "_" else stem[:-1])
        return SourceName(symbol, tuple(names), ignores_case=True)
    return SourceName(symbol, tuple(stem.split("."))) if "." in symbol else None


def from_debug_info(symbol: str, metadata: Metadata, node: str) -> SourceName:
    fields, path = metadata.fields(node), list[str]()
    language = metadata.fields(fields.get("unit", "")).get("language", "")
    while fields["class"] not in ("", "DIFile", "DICompileUnit"):
        path[:0] = [fields["name"]] if fields.get("name") else []
        fields = metadata.fields(fields.get("scope", ""))
    return SourceName(symbol, tuple(path), ignores_case="Fortran" in language)


def source_names(symbols: Iterable[str], described: Mapping[str, SourceName]) -> list[SourceName]:
    """`described` are from debug info, which knows no parameters of C++."""
    found = []
    for symbol in symbols:
        own, known = _from_symbol(symbol), described.get(symbol)
        best = own if own and (own.parameters or not known) else known
        found += [best] if best and best.path else []
    return found


def _squeezed(text: str) -> str:
    return re.sub(r"\s", "", text)


def _fits(name: SourceName, path: tuple[str, ...], parameters: str) -> bool:
    if len(path) > len(name.path) or _squeezed(parameters) not in ("", _squeezed(name.parameters)):
        return False
    for written, own in zip(reversed(path), reversed(name.path), strict=False):
        spelt = _squeezed(written.lower() if name.ignores_case else written)
        if spelt not in (_squeezed(own), _without_arguments(own)):
            return False
    is_bare = len(path) == 1 < len(name.path)
    return not (is_bare and name.bare[:1] in language_table("library_scope"))


def matches(written: str, names: Iterable[SourceName]) -> list[SourceName]:
    """Outer scopes may be left out, unless something else has just this name."""
    path, parameters = _parts(written.removeprefix("::"))
    found = [name for name in names if _fits(name, path, parameters)]
    whole = [name for name in found if len(name.path) == len(path)]
    return whole if whole or written.startswith("::") else found


def readable(symbol: str) -> str:
    """For messages: a mangled symbol as its source has it, if a rule may name it so too."""
    name = _from_symbol(symbol) if symbol.startswith(("_Z", "_Q")) else None
    return str(name) if name and matches(str(name), [name]) else symbol
