"""C text as a tree whose nodes know how they can be made smaller without adding undefined cases."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

# What stands for a node of each sort once it is taken out. A "fixed" node stays.
BLANKS = {"statement": "", "real": "0.5", "integer": "0", "condition": "1"}


@dataclass(frozen=True, eq=False)
class Node:
    sort: str
    parts: tuple[str | Node, ...]
    binds: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    def children(self) -> list[Node]:
        return [part for part in self.parts if isinstance(part, Node)]

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children():
            yield from child.walk()

    def substitute(self, changes: dict[Node, Node]) -> Node:
        """Untouched nodes keep their identity."""
        if self in changes:
            return changes[self]
        parts = tuple(p.substitute(changes) if isinstance(p, Node) else p for p in self.parts)
        return self if parts == self.parts else replace(self, parts=parts)

    def blank(self) -> Node:
        return Node("fixed", (BLANKS[self.sort],))

    def unwrapped(self) -> list[Node]:
        """The statements inside this one that can stand in its place."""
        if not any(isinstance(part, str) and part.strip() for part in self.parts):
            return []
        inner = [child for child in self.children() if child.sort == self.sort == "statement"]
        return [child for child in inner if not words(str(child)) & set(self.binds)]


def node(sort: str, template: str, *binds: str, **holes: object) -> Node:
    """Fill each `$name` of the template."""
    pieces = re.split(r"\$([a-z]+)", template)
    filled = (holes[piece] if index % 2 else piece for index, piece in enumerate(pieces))
    return Node(sort, tuple(p if isinstance(p, Node) else str(p) for p in filled), binds)


def statement(template: str, *binds: str, **holes: object) -> Node:
    return node("statement", template + "\n", *binds, **holes)


def joined(sort: str, items: list[Node], separator: str = "") -> Node:
    return Node(sort, tuple(part for item in items for part in (separator, item))[1:])


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def indented(text: str) -> str:
    depth, lines = 0, []
    for line in filter(None, map(str.strip, text.splitlines())):
        lines.append("  " * (depth - line.startswith("}")) + line)
        depth += line.count("{") - line.count("}")
    return "\n".join(lines) + "\n"
