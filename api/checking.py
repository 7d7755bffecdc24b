"""Holds derivatives to finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

from gradalog.calls import arrays_of, each_array, type_of
from gradalog.derived import Choice, Derivative, derive
from gradalog.driver.differences import central_differences
from gradalog.functions import Function
from gradalog.kernels.trees import leaves
from gradalog.products import bound, varied
from gradalog.transforms import Outputs, RuleOption, Wrt, as_function

_VERBS = {"fwd": "jvp", "rev": "vjp"}


def _floats(value: Any) -> list[np.ndarray[Any, Any]]:
    return [array for array in arrays_of(value) if array.dtype.kind == "f"]


def _inner(first: Any, second: Any) -> float:
    pairs = zip(_floats(first), _floats(second), strict=True)
    return sum(float(np.vdot(a.astype(float), b)) for a, b in pairs)


def _drawn_like(value: Any, random: np.random.Generator) -> Any:
    def drawn(array: Any) -> Any:
        numbers = random.standard_normal(np.shape(array))
        return np.asarray(numbers, np.asarray(array).dtype) if _floats(array) else None

    return each_array(drawn, value)


def _in_own_dtypes(function: Function, point: tuple[Any, ...], choice: Choice) -> Any:
    given = tuple(map(type_of, point, function._names))
    types = derive(Derivative, function, "grad", choice)._accept(given, frozenset())
    dtypes = (leaf.dtype for leaf in leaves(*types))
    return each_array(lambda x: np.asarray(x, next(dtypes)), point)


def check_grads(
    fun: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    modes: Sequence[str] = ("fwd", "rev"),
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
    *,
    wrt: Wrt = None,
    outputs: Outputs = None,
    rules: RuleOption = None,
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
        outputs, rules: as in `grad`.

    >>> import gradalog
    >>> lib = gradalog.load("double cube(double x) { return x * x * x; }")
    >>> gradalog.check_grads(lib.cube, (1.5,))
    """
    modes = [modes] if isinstance(modes, str) else modes
    if order < 1 or not modes or set(modes) - set(_VERBS):
        raise ValueError('order must be at least 1, and modes must hold "fwd", "rev" or both')
    if eps is not None and not eps > 0:
        raise ValueError(f"eps must be positive, and is {eps!r}")
    function = as_function(fun, outputs, rules)
    point = bound(function, args)
    choice, random = Choice(varied(function, point, wrt).positions), np.random.default_rng(0)

    def check(function: Function, point: tuple[Any, ...], order: int) -> None:
        value, chosen = function(*point), tuple(point[position] for position in choice.positions)
        usual = 1e-2 if any(x.dtype == np.float32 for x in _floats((chosen, value))) else 1e-5
        relative, absolute = (usual if each is None else each for each in (rtol, atol))
        direction = _drawn_like(chosen, random)

        def moved(distance: float) -> list[Any]:
            there = each_array(lambda x, d: x if d is None else x + distance * d, chosen, direction)
            by_position = dict(zip(choice.positions, there, strict=True))
            return _floats(function(*(by_position.get(i, each) for i, each in enumerate(point))))

        slopes = tuple(central_differences(moved, eps or usual, 2))
        for verb in (verb for mode, verb in _VERBS.items() if mode in modes):
            derived = derive(Derivative, function, verb, choice, None)
            vector = direction if verb == "jvp" else _drawn_like(value, random)
            ours, expected = derived(*point, vector), (value, slopes)
            if verb == "vjp":
                ours = ours[0], _inner(ours[1], direction)
                expected = value, (_inner(vector, slopes),)
            for one, other in zip(_floats(ours), _floats(expected), strict=True):
                text = f"{derived.__name__} differs from finite differences"
                assert_allclose(one, other, relative, absolute, equal_nan=False, err_msg=text)
            if order > 1:
                check(derived, (*point, vector), order - 1)

    check(function, _in_own_dtypes(function, point, choice), order)
