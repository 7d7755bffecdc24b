"""Finds the symbols that a name from a C, C++, Rust or Fortran source stands for, and applies the
rows that name a function or a global so."""

import ctypes
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from gradalog.base.errors import InputError
from gradalog.engine import Column, Row, escape_symbol
from gradalog.engine.language.shadowing import PREFIX
from gradalog.engine.language.sources import from_line, read_sources
from gradalog.extract.frontends.name_patterns import fits_pattern, has_star, is_pattern, with_star
from gradalog.extract.requests.registrations import row_text
from gradalog.extract.rule_set import VOCABULARY, Rules, language_table
from gradalog.ir.annotations import subprogram
from gradalog.ir.metadata import Metadata
from gradalog.ir.module import Module, references
from gradalog.ir.rust_symbols import rust_path
from gradalog.ir.values import spell, symbol

_NOT_THE_USERS = r"llvm\.|gradalog\.|.*__enzyme_"
_TWIN = re.compile(r"\.\d+$")
"""What linking adds to the second static of a name."""
_HELPERS = {"Deallocator", "Make", "Erase", "Forward", "Augment", "Reverse", "Body", "Residual"}
"""The columns, after the first, that name a function."""
_SERVING = {"Forward", "Augment", "Reverse", "Body"}
"""In these, a `*` stands for the symbol of the row's function."""
_VARIANTS = {"Float", "LongDouble", "Other"}
"""The columns of our tables that name just one more function."""
_POLICIES = {"recompute", "checkpoint_loop", "fixed_point_loop"}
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


def template_numbers(symbol: str) -> list[int]:
    """The integers and truth values among the template arguments in a C++ function's name."""
    name = "::".join(_parts(_demangled(symbol))[0])
    words = re.findall(r"(?<=[< ])(?:-?\d+|true|false)(?=[,>])", name)
    return [int({"false": "0", "true": "1"}.get(word, word)) for word in words]


def template_scalar(symbol: str) -> str:
    """The first real or complex type of float in a C++ function's name, as one word."""
    found = re.search(r"\b(complex<)?(long double|double|float)\b", _demangled(symbol))
    return re.sub("[< ]", "_", found[0]) if found else ""


def _from_symbol(symbol: str) -> SourceName | None:
    stem = _TWIN.sub("", symbol)
    if path := rust_path(stem):
        return SourceName(symbol, path)
    if stem.startswith("_Z") and (text := _demangled(stem)):
        return SourceName(symbol, *_parts(text))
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


def _fits_pattern(name: SourceName, written: str) -> bool:
    paths = ["::".join(name.path), "::".join(name.bare)]
    spellings = [*paths, *(path + name.parameters for path in paths if "(" in written)]
    own = written.lower() if name.ignores_case else written
    return fits_pattern(name.symbol, written) or any(fits_pattern(s, own) for s in spellings)


def readable(symbol: str) -> str:
    """For messages: a mangled symbol as its source has it, if a rule may name it so too."""
    name = _from_symbol(symbol) if symbol.startswith(("_Z", "_Q", "_R")) else None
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

    def covered(self, written: str, is_global: bool = False) -> list[SourceName]:
        """Its meanings, or else all that fits it as a pattern."""
        if (found := self.meanings(written, is_global)) or not is_pattern(written):
            return found
        known = {each.symbol: each for each in (self._globals if is_global else self._functions)}
        symbols = map(symbol, self._module.variables) if is_global else self._symbols
        own = (s for s in sorted({*symbols, *known}) if not re.match(_NOT_THE_USERS, s))
        names = (known.get(each) or SourceName(each, (each,)) for each in own)
        return [name for name in names if _fits_pattern(name, written)]

    def target(self, name: SourceName) -> str:
        return self._aliases.get(name.symbol, name.symbol)

    def arity(self, name: SourceName) -> int:
        own = spell(self.target(name))
        return len(self._module.header(own).parameters) if own in self._module.functions else -1

    def as_in_lines(self, written: str) -> set[str]:
        found = self.covered(written) if written != "*" else []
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
        self._refuse_if_inlined(written, symbols, [] if found else _matches(written, names.inlined))
        return symbols

    def _refuse_if_inlined(self, written: str, symbols: list[str], gone: list[SourceName]) -> None:
        if written in self._shielded and (
            gone := gone or [name for name in self.names.inlined if name.symbol in symbols]
        ):
            raise InputError(
                f"{self.rules.place_of(written)}: the compiler has already inlined "
                f"`{gone[0] if is_pattern(written) else written}`, so no rule can apply to it; "
                "mark it as never to be inlined"
            )

    def _fitting(self, written: str) -> list[str]:
        at = "@" * written.startswith("@")
        found = self.names.covered(written.removeprefix("@"), is_global=bool(at))
        return sorted({at + self.names.target(name) for name in found})

    @cached_property
    def _helpers(self) -> set[str]:
        """No pattern covers these: `vendor_*` is not meant for `vendor_scale_adjoint`."""
        written = set[str]()
        for relation, rows in self.rules.user_rows.items():
            columns = self.rules.program.declaration(relation).columns
            for at, row in itertools.product(range(1, len(columns)), rows):
                if columns[at].name in _SERVING:
                    written |= {with_star(str(row[at]), f) for f in self._fitting(str(row[0]))}
        return {self.names.target(name) for each in written for name in self.names.meanings(each)}

    def _subjects(self, written: str, is_single: bool, counts_arguments: bool) -> list[str]:
        if not is_pattern(written) or self.names.meanings(written):
            return self.symbols(written, is_single, counts_arguments)
        symbols = [each for each in self._fitting(written) if each not in self._helpers]
        inlined = self.names.inlined if written in self._shielded else []
        gone = [n for n in inlined if n.symbol not in self._helpers and _fits_pattern(n, written)]
        self._refuse_if_inlined(written, symbols, gone)
        return symbols

    def _cells(self, column: Column, cell: str | int, subject: str) -> Sequence[str | int]:
        if column.name in _HELPERS | _VARIANTS:
            name = with_star(str(cell), subject) if column.name in _SERVING else str(cell)
            return self.symbols(name, True, False) or [name]
        is_name = column.type == "function"
        return (self._subjects(str(cell), False, False) if is_name else []) or [cell]

    def rows(self, relation: str, cells: Row) -> Iterator[Row]:
        """The row with symbols for its names, as often as they have meanings."""
        columns = self.rules.program.declaration(relation).columns
        if relation in _POLICIES:
            yield from ((name, *cells[1:]) for name in self.names.as_in_lines(str(cells[0])))
        if not (named := naming_columns(self.rules, relation)):
            return
        others = list(zip(columns[1:], cells[1:], strict=True))
        is_single = any(c.name in _HELPERS and not has_star(str(cell)) for c, cell in others)
        counts_arguments = relation == "function_like" or any(c.is_number for c in columns)
        is_label = columns[0].type == "function" and cells[0] in Rules().tables["known_function"]
        subjects = [] if is_label else self._subjects(str(cells[0]), is_single, counts_arguments)
        if not subjects and any(columns[at].type == "function" for at in named[1:]):
            subjects = [str(cells[0])]  # The name of a mathematical function need be no symbol.
        for subject in subjects:
            yield from itertools.product([subject], *(self._cells(*o, subject) for o in others))


def _rewritten(rules: Rules, replaced: dict[str, str]) -> Rules:
    """With other text in some of the files' strings."""
    texts = (
        from_line(re.sub(r'"(?:\\.|[^"\\\n])*"', lambda m: replaced.get(m[0], m[0]), text), file)
        for file, text in read_sources(rules.files)
    )
    return Rules((), rules.engine).with_text("".join(texts))


def with_symbols(rules: Rules, names: Names) -> Rules:
    """Each row that is added counts as standing where the row that it comes from does."""
    if not rules.files:
        return rules
    respelling, added, replaced = _Respelling(rules, names), dict[str, str](), dict[str, str]()
    for relation, rows in rules.user_rows.items():
        if PREFIX + relation in rules.program.declarations:
            continue
        columns, known = rules.program.declaration(relation).columns, set(rows)
        for row, new in ((old, new) for old in rows for new in respelling.rows(relation, old)):
            texts = [] if new in known else [row_text(relation, *new)]
            # If its function keeps its name, the row as it is written would apply too.
            for column, old, own in zip(columns, row, new, strict=True) if new[0] == row[0] else ():
                if column.name in _SERVING and has_star(str(old)):
                    texts.append(row_text("starred_helper", row[0], old))
                elif old != own and column.name in _HELPERS | _VARIANTS and new not in known:
                    replaced[f'"{escape_symbol(str(old))}"'] = f'"{escape_symbol(str(own))}"'
            for text in texts:
                at = rules.location_of_row(relation, *row)
                added.setdefault(text, from_line(text, at.file, at.line) if at else f"{text}\n")
    rules = _rewritten(rules, replaced) if replaced else rules
    return rules.with_text("".join(added[text] for text in sorted(added)))


def naming_columns(rules: Rules, relation: str) -> list[int]:
    """Those of a public relation that name a function or a global by its symbol."""
    declaration = rules.program.declaration(relation)
    columns = list(enumerate(declaration.columns))
    if declaration.location.file == str(VOCABULARY):
        named = [at for at, c in columns if c.type in ("function", "object") or c.name == "Name"]
    else:
        named = [at for at, column in columns if at == 0 or column.name in _HELPERS]
    return [] if relation in _POLICIES or relation == "stem_pattern" else named
