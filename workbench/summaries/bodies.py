"""Compares a summary's tangent or adjoint body with finite differences of its function.

The body is called as a derivative calls it, once for each input alone and once for all of them.
What is compared is the slope, in a random direction, of a random sum of the function's outputs."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from gradalog.driver.differences import Array, estimate, rounding_of
from gradalog.ir.types import PTR, Float
from gradalog.workbench.child import REMEDY, Crash, Note, in_child
from gradalog.workbench.summaries.claims import Finding
from gradalog.workbench.summaries.memory import Bench, Block, Outcome, Room

_RESULT = -1
_CANARY_SCALE = 1e6
"""A body that reads a canary is far off."""
_ONE = np.arange(1)


class _Case(NamedTuple):
    point: int
    active: tuple[int, ...]
    """The inputs that have derivatives."""


class _Fault(Exception):
    """What a body has done wrong, in words."""


class BodyTrial:
    def __init__(self, bench: Bench, relation: str) -> None:
        self._bench, self._relation, self._summary = bench, relation, bench.summary
        types, shapes = bench.signature.parameters, bench.summary.shapes
        arrays = {index: shape for index, shape in shapes.items() if shape.has_derivative}
        self._paired = [i for i, each in enumerate(types) if isinstance(each, Float) or i in arrays]
        inputs = (i for i in self._paired if i not in arrays or arrays[i].is_input)
        self._inputs = [index for index in inputs if index not in bench.summary.inactive]
        self._outputs = [_RESULT] * isinstance(bench.signature.result, Float)
        self._outputs += [index for index, shape in arrays.items() if shape.is_output]
        self._pointers = [index for index, each in enumerate(types) if each == PTR]

    def _usual_time(self, index: int) -> str:
        shape = self._summary.shapes.get(index)
        return "before" if shape and shape.is_input else "after"

    def _given(self, case: _Case) -> dict[int, str]:
        """The memory that the body gets, as it was "before" or "after" the call."""
        if reads := self._summary.reads:
            return {i: when for i, when, subject in reads if subject < 0 or subject in case.active}
        return {i: self._usual_time(i) for i in self._pointers if not self._is_scratch(i)}

    def _is_scratch(self, index: int) -> bool:
        return index in self._summary.shapes and self._summary.shapes[index].use == "scratch"

    def _call(
        self, case: _Case, more: Collection[int], after: Outcome, seeds: dict[int, Array]
    ) -> dict[int, Array]:
        """Gives the derivatives that the body leaves. It also gets `more` memory than is due."""
        point, names = self._bench.points[case.point], [*self._bench.names, "the result"]
        given = {index: self._usual_time(index) for index in more} | self._given(case)
        values = {
            i: Block(
                point.values[i] if when == "before" else after.arrays[i], at, "", _CANARY_SCALE
            )
            for i, when in given.items()
            if (at := point.offsets.get(i)) is not None
        }
        primal = dict(enumerate(point.values))
        primal |= {_RESULT: after.result} if _RESULT in self._outputs else {}
        slopes, arguments = dict[int, Block](), list[Block | Array | None]()
        for index, value in primal.items():
            arguments.append(values.get(index) if index in self._pointers else value)
            if index in self._paired or index == _RESULT:
                is_needed = index in (*case.active, *self._outputs)
                is_null = index in self._pointers and index not in point.offsets
                if not is_null and (is_needed or not self._summary.takes_shadows):
                    start = seeds.get(index, np.zeros_like(value))
                    slopes[index] = Block(start, point.offsets.get(index, _ONE), "", _CANARY_SCALE)
                arguments.append(slopes.get(index))
        self._bench.call(self._relation, arguments)
        for index, block in values.items():
            if index in self._summary.shapes and not self._is_scratch(index):
                for offset in block.changed(np.ones_like(block.outside))[:1]:
                    raise _Fault(f"it changes element {offset} of {names[index]}, a value")
        for index, block in slopes.items():
            for offset in block.changed(block.outside)[:1]:
                raise _Fault(f"it writes outside the derivative of {names[index]}, at {offset}")
        return {index: block.values for index, block in slopes.items()}

    def _slope(
        self, case: _Case, more: Collection[int], after: Outcome, both: list[dict[int, Array]]
    ) -> float:
        """`both` are the directions of the inputs, and the weights of the outputs."""
        seeds, factors = both if self._relation == "tangent_body" else both[::-1]
        found = self._call(case, more, after, seeds)
        shadows = [i for i in case.active if i in self._pointers and i not in self._outputs]
        for index in shadows if self._summary.takes_shadows else ():
            name, held = self._bench.names[index], both[0][index]
            if self._relation == "tangent_body":
                if (found[index] != held).any():
                    raise _Fault(f"it changes the tangent of {name}, which is the shadow itself")
                continue
            added = self._call(case, more, after, seeds | {index: held})[index]
            close = rounding_of(held.dtype) ** 0.5
            if not np.allclose(added, found[index] + held, close, close, equal_nan=True):
                raise _Fault(
                    f"it does not add to the adjoint of {name}, which is the shadow itself"
                )
        return sum(float(found[index].astype(float) @ each) for index, each in factors.items())

    def _compare(self, case: _Case, more: Collection[int] = ()) -> str | None:
        """What is wrong, which may be nothing. None where differences say nothing."""
        point, random = self._bench.points[case.point], np.random.default_rng(case.point)
        after = (room := Room(self._bench, point)).run()

        def outputs(outcome: Outcome) -> dict[int, Array]:
            return {i: outcome.arrays.get(i, outcome.result) for i in self._outputs}

        def joined(parts: dict[int, Array]) -> Array:
            return np.concatenate(list(parts.values())).astype(float)

        def moved(distance: float) -> Array:
            inputs = {i: (x + distance * directions[i]).astype(x.dtype) for i, x in start.items()}
            return joined(outputs(room.run(inputs=inputs)))

        start = {index: point.values[index] for index in case.active}
        directions, weights = (
            {i: random.uniform(0.5, 0.9, len(x)).astype(x.dtype) for i, x in each.items()}
            for each in (start, outputs(after))
        )
        size = float(np.abs(joined(start)).max(initial=0)) or 1.0
        rounding = rounding_of(after.result.dtype, *(each.dtype for each in point.values))
        expected = estimate(moved, size, rounding, joined(weights), joined(outputs(after)))
        if not expected.is_smooth:
            return None
        try:
            slope = self._slope(case, more, after, [directions, weights])
        except _Fault as fault:
            return str(fault)
        text = f"it is {slope:.9g}, and finite differences give {expected.slope:.9g}"
        return "" if expected.roughly_agrees(slope) else text

    def _compare_all(self, active: tuple[int, ...], note: Note) -> list[tuple[_Case, str]]:
        found = []
        for case in (_Case(number, active) for number in range(len(self._bench.points))):
            note(case)
            with np.errstate(all="ignore"):
                found += [] if (text := self._compare(case)) is None else [(case, text)]
        return found

    def _missed(self, case: _Case) -> list[int]:
        """The null pointers in whose place the body needs memory, if it is right with that."""

        def is_right(more: set[int]) -> bool:
            return in_child(lambda _: self._compare(case, more)) == ""

        withheld = set(self._pointers) - self._given(case).keys()
        if not (withheld and is_right(withheld)):
            return []
        return [index for index in sorted(withheld) if not is_right(withheld - {index})]

    def _failure(self, case: _Case, opening: str, text: str) -> Finding:
        names, row = self._bench.names, (self._relation,)
        if not (missed := self._missed(case)):
            return Finding(f"{opening}; at {self._bench.points[case.point].text} {text}", row)
        subject, name = case.active[0] if len(case.active) == 1 else -1, names[missed[0]]
        cells = f'"{self._summary.named}", {missed[0]}, "{self._usual_time(missed[0])}", {subject}'
        remedy = f"add derivative_reads({cells})"
        if self._is_scratch(missed[0]):
            remedy = "a body gets no scratch, so give it memory of its own"
        return Finding(f"FAILS; the body reads {name}, for which it gets null; {remedy}", row)

    def _finding(self, active: tuple[int, ...]) -> Finding:
        found = in_child(lambda note: self._compare_all(active, note))
        if isinstance(found, Crash):
            cause = f"it {found.cause}; {REMEDY}"
            if self._summary.takes_shadows:
                cause += ". With `takes_shadows`, the derivatives of the other inputs are null"
            return self._failure(found.noted, "FAILS", f"{cause}\n{found.complaint}")
        if wrong := [each for each in found if each[1]]:
            opening = f"DIFFERS at {len(wrong)} of {len(found)} points"
            return self._failure(wrong[0][0], opening, wrong[0][1])
        text = f"agrees with finite differences at {len(found)} point(s)"
        text = text if found else "is not tested: it is not smooth at any point tried; use --at"
        return Finding(text, (self._relation,), False)

    def findings(self) -> Iterator[Finding]:
        """One for each input, and one for all together if only that fails."""
        if not (self._inputs and self._outputs):
            text = "is not tested: its rows give it no float input, or no float output"
            yield Finding(text, (self._relation,), False, f"the {self._relation} of ")
            return
        found = {self._bench.names[index]: self._finding((index,)) for index in self._inputs}
        if len(found) > 1 and not any(each.is_failure for each in found.values()):
            together = self._finding(tuple(self._inputs))
            found |= {"all its inputs": together} if together.is_failure else {}
        for name, each in found.items():
            text = f"by its {self._relation} in {name} {each.text}"
            yield each._replace(text=text, topic="the slope of ")
