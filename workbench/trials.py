"""Compares a probe's derivative with finite differences, an argument at a time.

What is compared is the slope, in a random direction, of a random sum of all that the function
leaves: its result and its arrays. Almost any wrong entry of the Jacobian changes that.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gradalog.driver.differences import Array, estimate, rounding_of
from gradalog.driver.grad import GRADIENT, VALUE, Library, read_point, scalar_type
from gradalog.ir.types import Float, Pointer
from gradalog.workbench.probes import Probe

ARRAY_LENGTH, INTEGER = 256, 3
_RANGES = ((0.2, 0.9), (1.1, 2.6), (-0.9, -0.2), (-2.5, 2.5), (-2.5, 2.5), (3, 9))
_MARGIN = 4096
"""Zeros behind each array, so that a function that reads a little further does no harm."""


@dataclass(frozen=True)
class Comparison:
    index: int
    where: str
    by_rule: float
    by_differences: float
    agrees: bool
    of_value: bool = False
    """The rule gives another result than the function, which the two numbers then are."""


class Trial:
    def __init__(self, probe: Probe) -> None:
        self._probe, self._library = probe, Library(probe.path, np.dtype(np.float64))
        self._random = np.random.default_rng(0)
        self._arguments = probe.request.arguments
        self._types = [parameter.type for parameter in probe.header.parameters]
        self._active = [i for i, each in enumerate(self._arguments) if each.activity != "const"]
        self._arrays = [i for i in self._active if isinstance(self._types[i], Pointer)]

    def points(self, given: Sequence[str]) -> Iterator[list[Array]]:
        if given:
            yield read_point(given, self._probe.request, self._probe.header)
            return
        for low, high in _RANGES:
            point = []
            for argument, type_ in zip(self._arguments, self._types, strict=True):
                scalar = scalar_type(type_, argument.source.scalar)
                length = ARRAY_LENGTH if isinstance(type_, Pointer) else 1
                values: Array
                if scalar.kind == "f":
                    values = np.round(self._random.uniform(low, high, length), 3)
                else:
                    values = np.arange(length) % INTEGER if length > 1 else np.array([INTEGER])
                point.append(values.astype(scalar))
            yield point

    def _copy(self, values: Array) -> Array:
        return np.concatenate([values, np.zeros(_MARGIN, values.dtype)])[: len(values)]

    def _outputs(self, point: list[Array]) -> Array:
        copies = list(map(self._copy, point))
        result = self._library.call(VALUE, copies)
        return np.concatenate([[result], *(copies[index] for index in self._arrays)])

    def _by_rule(
        self, point: list[Array], index: int, direction: Array, weights: Array
    ) -> tuple[float, float]:
        """The function's result, and the slope."""
        shadows = {i: self._copy(np.zeros_like(point[i])) for i in self._active}
        results = {"seed": weights[:1].copy(), "result_shadow": np.zeros(1)}
        is_forward, start = self._probe.request.mode == "forward", 1
        for each in () if is_forward else self._arrays:
            shadows[each][:] = weights[start : start + len(point[each])]
            start += len(point[each])
        if is_forward:
            shadows[index][:] = direction
        arguments = [
            self._copy(point[s.index])
            if s.role == "value"
            else results.get(s.role, shadows.get(s.index))
            for s in self._probe.entry.slots
        ]
        value = self._library.call(GRADIENT, [each for each in arguments if each is not None])
        if not is_forward:
            return value, float(shadows[index].astype(float) @ direction)
        tangents = [results["result_shadow"], *(shadows[each] for each in self._arrays)]
        return value, float(np.concatenate(tangents) @ weights)

    def _rounding(self, point: list[Array]) -> float:
        result = self._probe.header.result
        own = [scalar_type(result, None)] if isinstance(result, Float) else []
        return rounding_of(*own, *(each.dtype for each in point))

    def _compare(self, point: list[Array], index: int) -> Comparison | None:
        """None where the function is not finite and smooth, so that differences say nothing."""
        is_array = isinstance(self._types[index], Pointer)
        direction = self._random.uniform(0.5, 1, len(point[index])) if is_array else np.ones(1)
        centre, rounding = self._outputs(point), self._rounding(point)
        weights = self._random.uniform(0.5, 0.9, len(centre))  # a seed of 1 would hide its loss

        def moved(distance: float) -> Array:
            values = (point[index] + distance * direction).astype(point[index].dtype)
            return self._outputs([*point[:index], values, *point[index + 1 :]])

        size = float(np.abs(point[index]).max(initial=0)) or 1.0
        expected = estimate(moved, size, rounding, weights, centre)
        if not expected.is_smooth:
            return None
        value, slope = self._by_rule(point, index, direction, weights)
        shown = (
            f"{argument.source.name}={values[0]:.6g}" + ",..." * (len(values) > 1)
            for argument, values in zip(self._arguments, point, strict=True)
            if len(values)
        )
        close = rounding**0.5
        if not math.isclose(value, centre[0], rel_tol=close, abs_tol=close * expected.scale):
            return Comparison(index, " ".join(shown), value, centre[0], False, of_value=True)
        slopes_of_result = slope / weights[0], expected.slope / weights[0]
        return Comparison(index, " ".join(shown), *slopes_of_result, expected.roughly_agrees(slope))

    def run(self, given: Sequence[str]) -> list[Comparison]:
        with np.errstate(all="ignore"):
            found = (self._compare(p, i) for p in self.points(given) for i in self._active)
            return [each for each in found if each]
