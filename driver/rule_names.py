"""Applies the rows that name a function or a global as its source does, and not by its symbol."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from gradalog.base.errors import InputError
from gradalog.engine import Row, escape_symbol, unescape_symbol
from gradalog.engine.language.sources import self_contained
from gradalog.extract.frontends.source_names import (
    SourceName,
    from_debug_info,
    matches,
    source_names,
)
from gradalog.extract.requests.registrations import row_text
from gradalog.extract.rule_set import RULES_FOLDER, Rules
from gradalog.ir.annotations import subprogram
from gradalog.ir.module import Module, references
from gradalog.ir.values import spell, symbol

_PUBLIC = RULES_FOLDER / "public.dl"
_HELPERS = {"Deallocator", "Make", "Erase", "Forward", "Augment", "Reverse"}
"""The columns, after the first, that name a function."""
_POLICIES = {"recompute", "checkpoint_loop"}
"""These name a function as a line's debug info does."""


class Names:
    def __init__(self, module: Module, more_functions: Iterable[str] = ()) -> None:
        """`more_functions` are the symbols of those that are gone from the module."""
        self._module = module
        self._symbols = {*map(symbol, module.functions), *more_functions}
        aliases = (v for v in map(module.variable, module.variables) if v.keyword == "alias")
        self._aliases = {symbol(each.name): symbol(references(each.rest)[-1]) for each in aliases}

    @cached_property
    def _functions(self) -> list[SourceName]:
        metadata = self._module.metadata
        nodes = {symbol(name): subprogram(self._module, name) for name in self._module.functions}
        described = {s: from_debug_info(s, metadata, node) for s, node in nodes.items() if node}
        own = (name for name in sorted({*self._symbols, *self._aliases}) if name[:5] != "llvm.")
        return source_names(own, described)

    @cached_property
    def _globals(self) -> list[SourceName]:
        return source_names(map(symbol, self._module.variables), {})

    def meanings(self, written: str, is_global: bool = False) -> list[SourceName]:
        """A symbol stands for itself, and for the statics of other files that have its name."""
        names = self._globals if is_global else self._functions
        if spell(written) not in self._module.variables and written not in self._symbols:
            return matches(written, names)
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
        return [from_debug_info(own, metadata, node) for node, own in found.items() if node]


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
            or (not found and matches(written, names.inlined))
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
    public = [each.name for each in declarations if Path(each.location.file) == _PUBLIC]
    respelling, added, replaced = _Respelling(rules, names), [], dict[str, str]()
    for relation, rows in rules.derive({}, public).items():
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
