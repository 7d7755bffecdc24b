"""Finite differences, to which `grad --check`, `rules check` and `check_grads` hold derivatives."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Outputs = Callable[[float], Sequence[Any]]
"""The numbers or arrays that a function gives, at some distance from a point in one direction."""

_STENCILS = {2: ({1: 1, -1: -1}, 2), 4: ({-2: 1, -1: -8, 1: 8, 2: -1}, 12)}
"""By order: the coefficient at each multiple of the step, and their divisor."""
_MOST_DOUBT = 1e-3


def central_differences(at: Outputs, step: float, order: int) -> list[Any]:
    """The slope of each output."""
    stencil, divisor = _STENCILS[order]
    terms = [[factor * each for each in at(n * step)] for n, factor in stencil.items()]
    return [sum(column) / (divisor * step) for column in zip(*terms, strict=True)]


def rounding_of(*dtypes: np.dtype[Any]) -> float:
    """Of the coarsest float among them, or of the doubles in which differences are taken."""
    own = (float(np.finfo(each).eps) for each in dtypes if each.kind == "f")
    return max([sys.float_info.epsilon, *own])


@dataclass(frozen=True)
class Estimate:
    """The slope of a weighted sum of outputs. NaN agrees with nothing."""

    slope: float = math.nan
    doubt: float = math.nan
    """By how much it changes if the step is doubled."""
    noise: float = math.nan
    """A bound on what the rounding of the outputs adds to it."""
    scale: float = math.nan
    """The norm of its terms."""
    rounding: float = math.nan

    @property
    def is_smooth(self) -> bool:
        return self.doubt <= self.noise + _MOST_DOUBT * self.scale

    def agrees(self, slope: float) -> bool:
        """At a point that the user chose, where a kink is to show as a difference."""
        doubt = min(self.doubt, _MOST_DOUBT * self.scale)
        return bool(abs(slope - self.slope) <= self.noise + doubt + self.rounding**0.5 * self.scale)

    def roughly_agrees(self, slope: float) -> bool:
        """At one of many smooth points, none of which may raise a false alarm."""
        error = self.doubt + self.rounding**0.5 * self.scale
        return bool(abs(slope - self.slope) <= self.noise + 4 * error)


def estimate(
    at: Callable[[float], Array], size: float, rounding: float, weights: Array, centre: Any = 0
) -> Estimate:
    """`size` is that of the input. An output that stays at its `centre` gets exactly no slope."""
    if not math.isfinite(size):
        return Estimate()
    step = 2.0 ** round(math.log2(rounding**0.25 * size))
    seen: list[Array] = []

    def changes(distance: float) -> list[Array]:
        seen.append(at(distance))
        return [seen[-1] - centre]

    with np.errstate(all="ignore"):
        (fine,) = central_differences(changes, step, 4)
        noise = 8 * rounding * math.hypot(*np.abs(seen).max(axis=0) * weights) / step
        (coarse,) = central_differences(changes, 2 * step, 4)
        doubt = abs(float((fine - coarse) @ weights))
        return Estimate(float(fine @ weights), doubt, noise, math.hypot(*fine * weights), rounding)
