"""Tests what a summary says of a function's memory and state, and tests its substitute."""

import ctypes
import math
import os
from collections.abc import Iterator
from tempfile import TemporaryFile

import numpy as np

from gradalog.driver.differences import Array, rounding_of
from gradalog.workbench.child import REMEDY, Crash, Note, in_child
from gradalog.workbench.summaries.claims import Finding
from gradalog.workbench.summaries.memory import Bench, Block, Outcome, Room, differing

_QUOTED = 100
"""So many bytes of what a function prints are shown."""
_POISONS = {"f": (math.nan, 1e30, -1e30), "i": (0, 2)}
"""A maximum may pass over a NaN, and a small number."""


def crashed(crash: Crash, row: tuple[str | int, ...], subject: str = "it") -> Finding:
    """The child has noted the point."""
    text = f"fails: at {crash.noted} {subject} {crash.cause}; {REMEDY}\n{crash.complaint}"
    return Finding(text, row)


def signs_of_state(bench: Bench, note: Note) -> dict[str, str]:
    """The first points at which the function "varies" from call to call, and "prints"."""
    found, rooms = dict[str, str](), [Room(bench, point) for point in bench.points]
    flush, first, _ = ctypes.CDLL(None).fflush, dict[int, Outcome](), bench.library
    flush(None)
    with TemporaryFile() as output:
        os.dup2(output.fileno(), 2)
        answers = os.dup(1)
        os.dup2(output.fileno(), 1)
        for number, room in [*enumerate(rooms)] * 2:
            note(room.point.text)
            for outcome in room.run(), room.run():
                if room.differ(first.setdefault(number, outcome), outcome):
                    found.setdefault("varies", room.point.text)
            flush(None)
            if printed := os.pread(output.fileno(), _QUOTED, 0).decode(errors="replace"):
                found.setdefault("prints", f'{room.point.text}: "{" ".join(printed.split())}"')
        os.dup2(answers, 1)
    return found


class _Array:
    """The trials of one array at one point."""

    def __init__(self, room: Room, index: int) -> None:
        self._room, self._index, self._block = room, index, room.blocks[index]
        self._shape, self._name = room.bench.summary.shapes[index], room.bench.names[index]
        self._poisons = _POISONS[self._block.cells.dtype.kind]

    def _finding(self, deed: str, detail: str, in_gap: bool = False) -> Finding:
        row = "array_lines" if in_gap else "array_argument", self._index
        return Finding(f"{deed}: at {self._room.point.text} {detail}", row)

    def _outside(self, verb: str, detail: str, in_gap: bool = False) -> Finding:
        extent = f"the rows give it {len(self._block.inside)} element(s) of {self._block.span}"
        extent = extent.removesuffix(f" of {len(self._block.inside)}")
        where = "between the lines" if in_gap else "outside the extent"
        return self._finding(f"{verb} {where} of {self._name}", f"{detail}, and {extent}", in_gap)

    def _run_with(self, where: Array, poison: float) -> Outcome:
        self._room.reset()
        self._block.cells[where] = poison
        self._before = self._block.cells.copy()
        return self._room.call()

    def writes(self) -> Iterator[Finding]:
        """With two sorts of canaries, since a write may leave the value that was there."""
        block = self._block
        for where in np.zeros_like(block.outside), block.outside:
            self._run_with(where, 2)
            for at in block.changed(block.outside, self._before)[:1]:
                yield self._outside("WRITES", f"it changes element {at}", 0 < at < block.span)
            for at in block.changed(~block.outside)[: self._shape.use == "reads"]:
                yield self._finding(self._written, f"it changes element {at}")

    @property
    def _written(self) -> str:
        return f'WRITES to {self._name}, which it is said only to read ("reads")'

    def _depends_on(self, where: Array, usual: Outcome) -> bool:
        return any(self._room.differ(usual, self._run_with(where, p)) for p in self._poisons)

    def reads(self, usual: Outcome) -> Iterator[Finding]:
        block = self._block
        offsets = np.arange(len(block.cells)) - block.start
        suspects = np.flatnonzero(block.outside)
        suspects = suspects[np.argsort(np.abs(offsets[suspects]), kind="stable")]
        if not self._depends_on(suspects, usual):
            return
        while len(suspects) > 1:
            near, far = np.array_split(suspects, 2)
            suspects = near if self._depends_on(near, usual) else far
        at = int(offsets[suspects[0]])
        yield self._outside("READS", f"its results depend on element {at}", 0 < at < block.span)

    def contents(self, usual: Outcome) -> Iterator[Finding]:
        """Of an array whose elements are said not to matter."""
        block, name, use = self._block, self._name, self._shape.use
        other = self._run_with(block.inside, self._poisons[1]).arrays[self._index]
        is_kept = ~differing(usual.arrays[self._index], block.initial[block.inside])
        is_kept &= (other == self._before[block.inside]) & (use == "overwrites")
        for at in (block.inside[is_kept] - block.start)[:1]:
            deed = f'DOES NOT WRITE all of {name}, which it "overwrites"'
            yield self._finding(deed, f'it leaves element {at}; shorten it, or say "updates"')
        if self._depends_on(block.inside[~is_kept], usual):
            detail = 'its results depend on what was there; say "updates"'
            yield self._finding(f'READS {name}, whose use is "{use}"', detail)

    def touch_guard(self, side: str, note: Note) -> None:
        """It ends the child if the function touches the page on that side, or writes an input."""
        room, point = self._room, self._room.point
        placed = Block(point.values[self._index], point.offsets[self._index], side)
        room.blocks[self._index] = placed
        note(None)  # A library may need its arrays aligned, so the place is tried without a guard.
        room.run()
        note(self._outside("READS OR WRITES", f"it touches the memory {side} the array"))
        placed.guard()
        room.run()
        if self._shape.use == "reads" and side == "before":
            note(self._finding(self._written, "it writes there, if only for a while"))
            placed.freeze()
            room.call()
        room.blocks[self._index] = self._block


def _by_canaries(bench: Bench, is_steady: bool, note: Note) -> list[Finding]:
    found: dict[tuple[object, ...], Finding] = {}
    for point in bench.points:
        note(point.text)
        usual = (room := Room(bench, point)).run()
        for index, shape in bench.summary.shapes.items():
            array = _Array(room, index)
            own = [*array.writes(), *(array.reads(usual) if is_steady else ())]
            own += array.contents(usual) if is_steady and not shape.is_input else ()
            for each in own:
                found.setdefault((each.row, each.text.partition(": at")[0]), each)
    return list(found.values())


def _by_guards(bench: Bench, note: Note) -> None:
    """These show the reads that change no result."""
    rooms = [Room(bench, point) for point in bench.points]
    for side, room in ((side, room) for side in ("before", "after") for room in rooms):
        for index in bench.summary.shapes:
            room.reset()
            _Array(room, index).touch_guard(side, note)


def extent_findings(bench: Bench, is_steady: bool) -> list[Finding]:
    """Only a function that `is_steady` shows by its results what it has read."""
    row = "array_argument", min(bench.summary.shapes)
    found = in_child(lambda note: _by_canaries(bench, is_steady, note))
    if isinstance(found, Crash):
        return [crashed(found, row)]
    if not found and (crash := in_child(lambda note: _by_guards(bench, note))) and crash.noted:
        return [crash.noted]
    text = f"keeps to the extents and uses of its arrays at {len(bench.points)} point(s)"
    text += "" if is_steady else ", as far as that shows in a function whose results vary"
    return found or [Finding(text, row, False)]


def _unlike(bench: Bench, note: Note) -> Iterator[str]:
    shapes = bench.summary.shapes
    for point in bench.points:
        note(point.text)
        room, sides = Room(bench, point), []
        blocks = {i: b for i, b in room.blocks.items() if i not in shapes or shapes[i].is_output}
        for role in "function", "substitute":
            result = room.run(role).result
            sides.append([result, *(block.cells.copy() for block in blocks.values())])
        places = [
            ("the result", 0),
            *((f"{bench.names[i]}[{{}}]", b.start) for i, b in blocks.items()),
        ]
        for (name, start), own, other in zip(places, *sides, strict=True):
            close = rounding_of(own.dtype) ** 0.5 * (own.dtype.kind == "f")
            scale = float(np.abs(own[np.isfinite(own)]).max(initial=0))
            is_close = np.isclose(other, own, close, close * scale * 1e-3, equal_nan=True)
            for at in np.flatnonzero(~is_close)[:1]:
                where = name.replace("{}", str(at - start))
                yield f"at {point.text} {where} is {other[at]:.9g}, and not {own[at]:.9g}"


def substitute_finding(bench: Bench) -> Finding:
    row, topic = ("substitute",), "the substitute of "
    found = in_child(lambda note: list(_unlike(bench, note)))
    if isinstance(found, Crash):
        return crashed(found, row)._replace(topic=topic)
    agrees = f"computes the same at {len(bench.points)} point(s)"
    return Finding(f"DIFFERS; {found[0]}" if found else agrees, row, bool(found), topic)
