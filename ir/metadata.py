"""A module's metadata nodes, read on demand."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from gradalog.base.graphs import breadth_first
from gradalog.ir.values import escape, unescape

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,()]+)')
_ITEM = re.compile(r'!"[^"]*"|[^,{} ][^,{}]*')
_NUMBERED, _NAMED = re.compile(r"\n(!\d+) = (.*)"), re.compile(r"\n(![^\d ][^ ]*) = (.*)")
_NODE = re.compile(r'"[^"]*"|(!\d+)')  # one inside a string is just text

_LIBRARY_FILE = re.compile(
    r"^(/usr/(local/)?(include|lib\w*)|/rustc|/rust/deps|library/(core|alloc|std)/src)/"
    r"|/(include/(c\+\+|enzyme)|Eigen/src|\.cargo/registry|site-packages)/"
)

PLACE = "gradalog.at"
"""The attachment that keeps an instruction's source line once debug info is gone."""

LIFE = "gradalog.life"
"""That of a copy of a variable's address, made where the variable's life starts."""


@lru_cache(maxsize=1 << 12)
def _string(text: str) -> str:
    return f'!"{escape(text.encode())}"'


def is_library_file(file: str) -> bool:
    """It lies where compilers and package managers keep theirs, so users do not know its lines."""
    return bool(_LIBRARY_FILE.search(file))


@dataclass(frozen=True)
class Place:
    """A line of source, and the function that it stands in."""

    file: str
    line: int
    function: str
    caller: "Place | None" = None
    """The call at which that function was inlined."""

    @property
    def callers(self) -> "list[Place]":
        return [self.caller, *self.caller.callers] if self.caller else []

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(eq=False, repr=False)
class Metadata:
    nodes: dict[str, str] = field(default_factory=dict)
    named: dict[str, str] = field(default_factory=dict)
    _next: int = 0
    _added: dict[str, str] = field(default_factory=dict)
    _places: dict[str, Place] = field(default_factory=dict)

    def read(self, module: str) -> None:
        """Takes the nodes of a module's text."""
        self.nodes, self.named = dict(_NUMBERED.findall(module)), dict(_NAMED.findall(module))
        self._next = max((int(node[1:]) for node in self.nodes), default=-1) + 1

    def copy(self) -> "Metadata":
        return Metadata(dict(self.nodes), dict(self.named), self._next)

    def keep_named_in(self, texts: Iterable[str], change: Callable[[str], str]) -> None:
        """Keeps the nodes that these texts and the named metadata lead to. Each is changed before
        it is followed."""
        kept = {}

        def named_in(text: str) -> Iterable[str]:
            return filter(self.nodes.__contains__, _NODE.findall(text))

        def following(node: str) -> Iterable[str]:
            kept[node] = change(self.nodes[node])
            return named_in(kept[node])

        breadth_first(named_in(" ".join([*texts, *self.named.values()])), following)
        self.nodes, self._added = kept, {}

    def add(self, *items: str) -> str:
        """The tuple of these items."""
        text = "!{" + ", ".join(items) + "}"
        if text not in self._added:
            self._added[text] = self.add_distinct()
            self.nodes[self._added[text]] = text
        return self._added[text]

    def add_distinct(self, *items: str) -> str:
        """A new tuple that starts with itself, as alias scopes and domains do."""
        name = f"!{self._next}"
        self._next += 1
        self.nodes[name] = "distinct !{" + ", ".join((name, *items)) + "}"
        return name

    def items(self, node: str) -> list[str]:
        """The members of a tuple, as written."""
        return _ITEM.findall(self.nodes.get(node, "").partition("{")[2])

    def fields(self, node: str) -> dict[str, str]:
        """The fields of a debug-info node, with its class under the key `class`."""
        head, _, body = self.nodes.get(node, "").partition("(")
        fields = {k: unescape(v[1:-1]) if v[0] == '"' else v for k, v in _FIELD.findall(body)}
        return fields | {"class": head.rpartition("!")[2]}

    def add_place(self, place: Place) -> str:
        file, function = _string(place.file), _string(place.function)
        caller = [self.add_place(place.caller)] if place.caller else []
        return self.add(file, f"i32 {place.line}", function, *caller)

    def place(self, node: str | None) -> Place | None:
        """Where a debug location, or a node from `add_place`, stands."""
        if node is not None and node not in self._places:
            self._places[node] = self._read_place(node)
        return self._places.get(node or "")

    def _read_place(self, node: str) -> Place:
        if self.nodes[node].startswith("!{"):
            file, line, function, *outer = self.items(node)
            file, function = unescape(file[2:-1]), unescape(function[2:-1])
            return Place(file, int(line.split()[1]), function, *map(self.place, outer))
        location = self.fields(node)
        scope = self.fields(location.get("scope", ""))
        source = self.fields(scope.get("file", ""))
        file, folder = source.get("filename", ""), source.get("directory", ".")
        if folder not in (".", os.getcwd()):
            file = os.path.join(folder, file)
        while scope["class"] != "DISubprogram" and "scope" in scope:
            scope = self.fields(scope["scope"])
        caller = self.place(location.get("inlinedAt"))
        return Place(file, int(location.get("line", 0)), scope.get("name", ""), caller)
