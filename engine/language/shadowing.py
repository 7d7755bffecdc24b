"""Lets a file keep a relation of its own whose name a library has taken for an internal one, so
that the library can gain relations without breaking the files that were written before."""

from collections.abc import Collection
from dataclasses import fields, replace
from typing import Any

from gradalog.engine.language.syntax import Atom, Clause, Declaration, Statements

PREFIX = "own_"

_NAMING_FIELD = {Atom: "relation", Declaration: "name"}


def set_apart(statements: Statements, internal: Collection[str]) -> Statements:
    """What other files declare again after an `internal` file gets a prefix, in those files."""
    taken = {each.name for each in statements.declarations if each.location.file in internal}
    clashes = taken & {d.name for d in statements.declarations if d.location.file not in internal}

    def renamed(item: Any) -> Any:
        if type(item) in (list, tuple):
            return type(item)(map(renamed, item))
        placed = item.head if isinstance(item, Clause) else item
        if not hasattr(placed, "location") or placed.location.file in internal:
            return item
        parts = {field.name: renamed(getattr(item, field.name)) for field in fields(item)}
        if (naming := _NAMING_FIELD.get(type(item))) and parts[naming] in clashes:
            parts[naming] = PREFIX + parts[naming]
        return replace(item, **parts)

    return Statements(*map(renamed, vars(statements).values())) if clashes else statements
