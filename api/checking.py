"""Holds derivatives to finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gradalog.arguments import arrays_of, each_array, type_of
from gradalog.choices import Outputs, Wrt, as_function, choice_of
from gradalog.derived import Choice, Cotangent, Tangent, derive
from gradalog.driver.differences import central_differences
from gradalog.functions import Function
from gradalog.kernels.trees import leaves
from gradalog.products import all_floats, bound

_MODES = ("fwd", "rev")


def _is_float(value: Any) -> bool:
    return bool(np.asarray(value).dtype.kind == "f")


def _floats(value: Any) -> list[np.ndarray[Any, Any]]:
    return list(filter(_is_float, arrays_of(value)))


def _inner(first: Any, second: Any) -> float:
    pairs = zip(_floats(first), _floats(second), strict=True)
    return sum(float(np.vdot(a.astype(float), b)) for a, b in pairs)


class _Check:
    def __init__(self, modes: Sequence[str], limits: tuple[float | None, ...]) -> None:
        self.modes, (self.atol, self.rtol, self.eps) = modes, limits
        self.random = np.random.default_rng(0)

    def like(self, value: Any) -> Any:
        def drawn(array: Any) -> Any:
            numbers = self.random.standard_normal(np.shape(array))
            return np.asarray(numbers, np.asarray(array).dtype) if _is_float(array) else None

        return each_array(drawn, value)

    def require(self, ours: Any, expected: Any, tolerance: float, what: str) -> None:
        atol, rtol = (tolerance if each is None else each for each in (self.atol, self.rtol))
        for one, other in zip(_floats(ours), _floats(expected), strict=True):
            message = f"{what} differs from finite differences"
            np.testing.assert_allclose(one, other, rtol, atol, equal_nan=False, err_msg=message)

    def run(self, function: Function, point: tuple[Any, ...], choice: Choice, order: int) -> None:
        value = function(*point)
        chosen = tuple(point[position] for position in choice.positions)
        is_single = any(each.dtype == np.float32 for each in _floats((chosen, value)))
        step, tolerance = (1e-2, 1e-2) if is_single else (1e-5, 1e-5)
        step, direction = self.eps or step, self.like(chosen)

        def moved(distance: float) -> list[Any]:
            there = each_array(lambda x, d: x if d is None else x + distance * d, chosen, direction)
            by_position = dict(zip(choice.positions, there, strict=True))
            return _floats(function(*(by_position.get(i, each) for i, each in enumerate(point))))

        slopes = tuple(central_differences(moved, step, 2))
        further: list[tuple[Function, Any]] = []
        if "fwd" in self.modes:
            further.append((forward := derive(Tangent, function, choice), direction))
            self.require(forward(*point, direction), (value, slopes), tolerance, forward.__name__)
        if "rev" in self.modes:
            further.append((reverse := derive(Cotangent, function, choice, None), self.like(value)))
            again, pulled = reverse(*point, seed := further[-1][1])
            ours, expected = (again, _inner(pulled, direction)), (value, _inner(seed, slopes))
            self.require(ours, expected, tolerance, reverse.__name__)
        for derived, last in further if order > 1 else ():
            self.run(derived, (*point, last), choice, order - 1)


def _in_own_dtypes(function: Function, point: tuple[Any, ...], choice: Choice) -> tuple[Any, ...]:
    given = tuple(map(type_of, point, function._names))
    types = derive(Cotangent, function, choice, None)._accept((*given, None), frozenset())
    dtypes = (leaf.dtype for leaf in leaves(*types))
    converted: tuple[Any, ...] = each_array(lambda x: np.asarray(x, next(dtypes)), point)
    return converted


def check_grads(
    fun: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    modes: Sequence[str] = _MODES,
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
    *,
    wrt: Wrt = None,
    outputs: Outputs = None,
) -> None:
    """Raises AssertionError unless derivatives agree with central differences at `args`.

    It compares them along a random direction, which is the same in each run. NaN fails.

    Args:
        fun: as in `grad`.
        args: all its arguments.
        order: 2 also checks the derivatives of the derivatives, and so on.
        modes: "fwd", "rev" or both.
        atol, rtol, eps: the tolerances and the step. All are 1e-5, or with float32 1e-2.
        wrt: the parameters to vary. The default is all that hold floats.
        outputs: as in `grad`.

    >>> import gradalog
    >>> lib = gradalog.load("double cube(double x) { return x * x * x; }")
    >>> gradalog.check_grads(lib.cube, (1.5,))
    """
    modes = [modes] if isinstance(modes, str) else modes
    if order < 1 or not modes or set(modes) - set(_MODES):
        raise ValueError('order must be at least 1, and modes must hold "fwd", "rev" or both')
    if eps is not None and not eps > 0:
        raise ValueError(f"eps must be positive, and is {eps!r}")
    function = as_function(fun, outputs)
    point = bound(function, args)
    choice = all_floats(function, point) if wrt is None else choice_of(function, wrt)
    choice = Choice(choice.positions)
    point = _in_own_dtypes(function, point, choice)
    _Check(modes, (atol, rtol, eps)).run(function, point, choice, order)
