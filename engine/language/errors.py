"""Places in rule files, and the errors that point at them."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


class DatalogError(Exception):
    """Something wrong with rules, facts or a run. Its text is meant for the user."""


class LimitReached(DatalogError):
    """A run of the rules was stopped for the time or the memory that it took."""


class Location(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Problems:
    """Collects errors, so that one run reports them all."""

    def __init__(self) -> None:
        self._found: set[tuple[Location, str]] = set()

    def add(self, location: Location, message: str) -> None:
        self._found.add((location, message))

    def raise_if_any(self) -> None:
        if self._found:
            raise DatalogError("\n".join(f"{at}: {text}" for at, text in sorted(self._found)))


def suggest(name: str, known: Iterable[str], otherwise: str) -> str:
    """The remedy for an unknown name: a close one, if there is any."""
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
    # Two swapped letters leave too little of a short name.
    close = close or [each for each in known if sorted(each) == sorted(name)]
    return f"did you mean `{close[0]}`?" if close else otherwise


def undeclared(relation: str, declared: Iterable[str]) -> str:
    remedy = suggest(relation, declared, "declare it with `.decl`")
    return f"relation `{relation}` is not declared; {remedy}"
