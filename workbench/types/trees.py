"""Arranges the rules' verdicts on registers and cells as trees."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, reduce
from typing import Any

from gradalog.engine.provenance.model import Model

MAX_FIELDS = 256
"""A tree goes past its first pointers only as deep as it can with this many fields."""

_Location = tuple[str, int, int]
_Trail = tuple[frozenset[_Location], ...]


@dataclass(frozen=True)
class TypeField:
    """A scalar at `offset`, and again each `period` bytes if that is not 0."""

    offset: int
    period: int
    size: int | None
    """None for an integer in memory that is declared but never loaded or stored."""
    kind: str
    """A float type as LLVM spells it, pointer, integer, anything, unknown or conflict."""
    candidates: tuple[str, ...] = ()
    """The kinds that are in conflict."""
    pointee: "TypeTree | None" = None

    def covers(self, offset: int) -> bool:
        distance = offset - self.offset
        return 0 <= (distance % self.period if self.period else distance) < (self.size or 1)

    def __str__(self) -> str:
        place = f"{self.offset}+{self.period}k" if self.period else str(self.offset)
        kind = f"conflict({'|'.join(self.candidates)})" if self.candidates else self.kind
        return f"{place}: {kind}" + ("" if self.pointee is None else f" -> {self.pointee}")

    def to_json(self) -> dict[str, Any]:
        plain = {"offset": self.offset, "period": self.period, "size": self.size, "kind": self.kind}
        candidates = {"candidates": list(self.candidates)} if self.candidates else {}
        pointee = {"pointee": self.pointee.to_json()} if self.pointee else {}
        return {**plain, **candidates, **pointee}


@dataclass(frozen=True)
class TypeTree:
    """The bytes of a register, or those from a pointer on. What no field covers is unknown."""

    fields: tuple[TypeField, ...] = ()
    recurs: int = 0
    """If not 0, this is the tree that stands so many pointers further out."""
    truncated: bool = False
    """A limit was reached, and the fields are left out."""

    def field_at(self, offset: int) -> TypeField | None:
        """Of the fields that cover a byte, a conflict or else the one that repeats least."""
        return max(
            (each for each in self.fields if each.covers(offset)),
            key=lambda each: (each.period or math.inf, each.kind == "conflict"),
            default=None,
        )

    def at(self, *path: int) -> str:
        """The kind of a byte. Each offset but the last is that of a pointer to follow."""
        trail, found = [self], None
        for offset in path:
            found = trail[-1].field_at(offset)
            inner = found.pointee if found and found.pointee else TypeTree()
            trail = trail[: len(trail) + 1 - inner.recurs] if inner.recurs else [*trail, inner]
        return found.kind if found else "unknown"

    def __str__(self) -> str:
        if self.recurs or self.truncated:
            return f"^{self.recurs}" if self.recurs else "..."
        return "{" + ", ".join(map(str, self.fields)) + "}"

    def to_json(self) -> dict[str, Any]:
        if self.recurs or self.truncated:
            return {"recurs": self.recurs} if self.recurs else {"truncated": True}
        return {"fields": [each.to_json() for each in self.fields]}


@dataclass
class _Draft:
    """The verdicts that fall on one place of a tree."""

    kinds: set[str] = field(default_factory=set)
    sizes: set[int] = field(default_factory=set)
    targets: set[_Location] = field(default_factory=set)


_Drafts = dict[tuple[int, int], _Draft]


class Trees:
    RELATIONS = (
        *("kind_join", "register_verdict", "register_candidate", "points_to"),
        *("cell_verdict", "cell_width", "cell_target", "cell_hidden"),
    )

    def __init__(self, model: Model, depth: int) -> None:
        self._model, self._depth, self._room = model, depth, 0
        self._seen_from = cache(self._memory)

    def rest(self, relation: str, *start: str | int) -> list[Any]:
        """The rest of each row that begins so. A single column is not a tuple."""
        rests = (row[len(start) :] for row in self._model.matching(relation, *start))
        return [rest[0] if len(rest) == 1 else rest for rest in rests]

    def join(self, kinds: Iterable[str]) -> str:
        return reduce(lambda one, other: self.rest("kind_join", one, other)[0], kinds, "unknown")

    def of(self, values: Iterable[str]) -> TypeTree:
        """The one tree of a value in several clones. Levels are left out whole, so that one large
        branch does not crowd out the others."""
        drafts: _Drafts = defaultdict(_Draft)
        for value in values:
            for offset, size, kind in self._runs(value):
                draft = drafts[offset, 0]
                draft.kinds.update(self.rest("register_candidate", value, offset) or [kind])
                draft.sizes.add(size)
                draft.targets.update(self.rest("points_to", value, offset))
        fitting = TypeTree()
        for depth in range(1, self._depth + 1):
            self._room = MAX_FIELDS
            tree = self._tree(drafts, (), depth)
            if (self._room < 0 and depth > 1) or tree == fitting:
                break
            fitting = tree
        return fitting

    def _runs(self, value: str) -> Iterator[tuple[int, int, str]]:
        """Neighbouring pieces of one integer are put together again if their verdicts agree."""
        runs: list[tuple[int, int, str, int]] = []
        for offset, size, kind, start in sorted(self.rest("register_verdict", value)):
            if runs and runs[-1][2:] == (kind, start) and sum(runs[-1][:2]) == offset:
                offset, before, _, _ = runs.pop()
                size += before
            runs.append((offset, size, kind, start))
        return (run[:3] for run in runs)

    def _memory(self, locations: frozenset[_Location]) -> _Drafts:
        drafts: _Drafts = defaultdict(_Draft)
        for holder, start, own in locations:
            for offset, stride, kind in self.rest("cell_verdict", holder):
                sizes = self.rest("cell_width", holder, offset, stride)
                if period := math.gcd(own, stride):
                    period = max([period, *sizes])  # moving byte by byte still meets whole scalars
                distance = (offset - start) % period if period else offset - start
                if distance >= 0 and not self.rest("cell_hidden", holder, own, offset, stride):
                    draft = drafts[distance, period]
                    draft.kinds.add(kind)
                    draft.sizes.update(sizes)
                    draft.targets.update(self.rest("cell_target", holder, offset, stride))
        return _without_repeats(drafts)

    def _tree(self, drafts: _Drafts, outer: _Trail, depth: int) -> TypeTree:
        self._room -= len(drafts)
        fields = []
        for (offset, period), draft in sorted(drafts.items()):
            kind, size = self.join(draft.kinds), max(draft.sizes, default=None)
            rivals = sorted(draft.kinds - {"unknown", "anything"}) if kind == "conflict" else ()
            is_pointer = "pointer" in draft.kinds
            pointee = self._behind(frozenset(draft.targets), outer, depth) if is_pointer else None
            fields.append(TypeField(offset, period, size, kind, tuple(rivals), pointee))
        return TypeTree(tuple(fields))

    def _behind(self, locations: frozenset[_Location], outer: _Trail, depth: int) -> TypeTree:
        if locations in outer:
            return TypeTree(recurs=len(outer) - outer.index(locations))
        drafts = self._seen_from(locations)
        if drafts and outer and (len(outer) >= depth or self._room < 0):
            return TypeTree(truncated=True)
        return self._tree(drafts, (*outer, locations), depth)


def _without_repeats(drafts: _Drafts) -> _Drafts:
    """Folds each field into the next one that covers it, if that says the same."""
    periods = sorted({period for _, period in drafts if period}, reverse=True)
    for offset, period in sorted(drafts, key=lambda place: -(place[1] or math.inf)):
        shorter = (p for p in periods if not period or p < period)
        wider = next(((offset % p, p) for p in shorter if (offset % p, p) in drafts), None)
        draft = drafts[offset, period]
        if wider and period % wider[1] == 0 and drafts[wider].kinds == draft.kinds:
            drafts[wider].sizes |= draft.sizes
            drafts[wider].targets |= draft.targets
            del drafts[offset, period]
    return drafts
