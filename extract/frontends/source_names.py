"""Finds the symbols that a name from a C, C++, Rust or Fortran source stands for, and applies the
rows that name a function or a global so."""

import ctypes
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.engine import Row, escape_symbol, unescape_symbol
from gradalog.engine.language.sources import self_contained
from gradalog.extract.requests.registrations import row_text
from gradalog.extract.rule_set import PUBLIC_FILES, Rules, language_table
from gradalog.ir.annotations import subprogram
from gradalog.ir.metadata import Metadata
from gradalog.ir.module import Module, references
from gradalog.ir.values import spell, symbol

_TWIN = re.compile(r"\.\d+$")
"""What linking adds to the second static of a name."""
_HELPERS = {"Deallocator", "Make", "Erase", "Forward", "Augment", "Reverse", "Body", "Residual"}
"""The columns, after the first, that name a function."""
_POLICIES = {"recompute", "checkpoint_loop"}
"""These name a function as a line's debug info does."""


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


def _from_debug_info(symbol: str, metadata: Metadata, node: str) -> SourceName:
    fields, path = metadata.fields(node), list[str]()
    language = metadata.fields(fields.get("unit", "")).get("language", "")
    while fields["class"] not in ("", "DIFile", "DICompileUnit"):
        path[:0] = [fields["name"]] if fields.get("name") else []
        fields = metadata.fields(fields.get("scope", ""))
    return SourceName(symbol, tuple(path), ignores_case="Fortran" in language)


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


def _matches(written: str, names: Iterable[SourceName]) -> list[SourceName]:
    """Outer scopes may be left out, unless something else has just this name."""
    path, parameters = _parts(written.removeprefix("::"))
    found = [name for name in names if _fits(name, path, parameters)]
    whole = [name for name in found if len(name.path) == len(path)]
    return whole if whole or written.startswith("::") else found


def readable(symbol: str) -> str:
    """For messages: a mangled symbol as its source has it, if a rule may name it so too."""
    name = _from_symbol(symbol) if symbol.startswith(("_Z", "_Q")) else None
    return str(name) if name and _matches(str(name), [name]) else symbol


class Names:
    def __init__(self, module: Module, more_functions: Iterable[str] = ()) -> None:
        """`more_functions` are the symbols of those that are gone from the module."""
        self._module = module
        self._symbols = {*map(symbol, module.functions), *more_functions}
        aliases = (v for v in map(module.variable, module.variables) if v.keyword == "alias")
        self._aliases = {symbol(each.name): symbol(references(each.rest)[-1]) for each in aliases}

    def _function(self, own: str) -> SourceName | None:
        """Debug info knows no parameters of C++."""
        name, module = _from_symbol(own), self._module
        node = subprogram(module, spell(own)) if spell(own) in module.functions else ""
        is_whole = name and name.parameters
        return _from_debug_info(own, module.metadata, node) if node and not is_whole else name

    @cached_property
    def _functions(self) -> list[SourceName]:
        own = (name for name in sorted({*self._symbols, *self._aliases}) if name[:5] != "llvm.")
        return list(filter(None, map(self._function, own)))

    @cached_property
    def _globals(self) -> list[SourceName]:
        return list(filter(None, map(_from_symbol, map(symbol, self._module.variables))))

    def meanings(self, written: str, is_global: bool = False) -> list[SourceName]:
        """A symbol stands for itself, and for the statics of other files that have its name."""
        names = self._globals if is_global else self._functions
        if spell(written) not in self._module.variables and written not in self._symbols:
            return _matches(written, names)
        twins = [n for n in names if re.fullmatch(rf"{re.escape(written)}\.\d+", n.symbol)]
        return [SourceName(written, (written,)), *twins]

    def target(self, name: SourceName) -> str:
        return self._aliases.get(name.symbol, name.symbol)

    def arity(self, name: SourceName) -> int:
        own = spell(self.target(name))
        return len(self._module.header(own).parameters) if own in self._module.functions else -1

    def as_in_lines(self, written: str) -> set[str]:
        found = self.meanings(written)
        nodes = [subprogram(self._module, spell(n.symbol)) for n in found if self.arity(n) >= 0]
        return {self._module.metadata.fields(node)["name"] for node in nodes if node}

    @cached_property
    def inlined(self) -> list[SourceName]:
        """Those that a compiler has put into their callers before it wrote the IR."""
        metadata, found = self._module.metadata, {}
        for node in (node for node, text in metadata.nodes.items() if "inlinedAt:" in text):
            while (fields := metadata.fields(node))["class"] != "DISubprogram" and node:
                node = fields.get("scope", "")
            found[node] = fields.get("linkageName", fields.get("name", ""))
        return [_from_debug_info(own, metadata, node) for node, own in found.items() if node]


class _Respelling:
    def __init__(self, rules: Rules, names: Names) -> None:
        self.rules, self.names = rules, names
        self._shielded = rules.in_mode("batch").shielded

    def symbols(self, written: str, is_single: bool, counts_arguments: bool) -> list[str]:
        """A name covers the overloads and the instances of one scope, if the row can fit them."""
        names, at = self.names, "@" * written.startswith("@")
        found = names.meanings(written.removeprefix("@"), is_global=bool(at))
        symbols = sorted({at + names.target(name) for name in found})
        if is_single and written in symbols:
            return [written]
        scopes = {name.bare for name in found}
        arities = set(map(names.arity, found)) if counts_arguments else set()
        readings = max(len(scopes), len(arities), len(symbols) if is_single else 0)
        if readings > 1 and written not in symbols:
            choices = sorted({f"`{at}{name}`" for name in found})
            choices = choices if len(choices) > 1 else [f"`{each}`" for each in symbols]
            raise InputError(
                f"{self.rules.place_of(written)}: `{written}` is ambiguous; "
                f"write {' or '.join(choices[:8])}"
            )
        if written in self._shielded and (
            any(name.symbol in symbols for name in names.inlined)
            or (not found and _matches(written, names.inlined))
        ):
            raise InputError(
                f"{self.rules.place_of(written)}: the compiler has already inlined `{written}`, so "
                "no rule can apply to it; mark it as never to be inlined"
            )
        return symbols

    def rows(self, relation: str, cells: Row) -> Iterator[Row]:
        """The row with symbols for its names, as often as they have meanings."""
        columns = self.rules.program.declaration(relation).columns
        if relation in _POLICIES:
            yield from ((name, *cells[1:]) for name in self.names.as_in_lines(str(cells[0])))
            return
        has_helpers = any(column.name in _HELPERS for column in columns[1:])
        counts_arguments = relation == "function_like" or any(c.is_number for c in columns)
        if subjects := self.symbols(str(cells[0]), has_helpers, counts_arguments):
            others: list[Sequence[str | int]] = [
                (self.symbols(str(cell), True, False) if column.name in _HELPERS else []) or [cell]
                for column, cell in zip(columns[1:], cells[1:], strict=True)
            ]
            yield from itertools.product(subjects, *others)


def with_symbols(rules: Rules, names: Names) -> Rules:
    if not rules.files:
        return rules
    declarations = rules.program.declarations.values()
    public = [each.name for each in declarations if Path(each.location.file) in PUBLIC_FILES]
    respelling, added, replaced = _Respelling(rules, names), [], dict[str, str]()
    for relation, rows in rules.own_rows(public).items():
        known = {tuple(unescape_symbol(c) if isinstance(c, str) else c for c in r): r for r in rows}
        for cells, row in known.items():
            for new in filter(lambda new: new not in known, respelling.rows(relation, cells)):
                added.append(row_text(relation, *new))
                if escape_symbol(str(new[0])) == row[0]:  # The row as written would apply too.
                    pairs = zip(map(str, row), map(escape_symbol, map(str, new)), strict=True)
                    replaced |= {f'"{old}"': f'"{own}"' for old, own in pairs if old != own}
    if replaced:
        seen = set[Path]()
        text = "\n".join(self_contained(path, seen) for path in rules.files)
        text = re.sub(r'"(?:\\.|[^"\\\n])*"', lambda m: replaced.get(m[0], m[0]), text)
        rules = Rules((), rules.engine).with_text(text)
    return rules.with_text("".join(f"{row}\n" for row in sorted(set(added))))


def naming_columns(rules: Rules, relation: str) -> list[int]:
    """Those of a public relation that name a function or a global by its symbol."""
    columns = rules.program.declaration(relation).columns
    named = [at for at, column in enumerate(columns) if at == 0 or column.name in _HELPERS]
    return [] if relation in _POLICIES else named
