"""The products of a derivative and a vector, at a point."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gradalog.calls import arrays_of, each_array
from gradalog.derived import Choice, Derivative, derive
from gradalog.functions import Function
from gradalog.kernels.interface import REORDERING
from gradalog.transforms import Outputs, RuleOption, Wrt, as_function, budget_of, choice_of

_SEQUENCES = (tuple, list)


def bound(function: Function, primals: Sequence[Any]) -> tuple[Any, ...]:
    if not isinstance(primals, _SEQUENCES):
        raise TypeError(f"the arguments of {function._heading()} must come in a tuple")
    is_whole = len(primals) == len(function._names)
    return tuple(primals) if is_whole else function._bind(tuple(primals), {})


def _has_floats(function: Function, position: int, value: Any) -> bool:
    known = function._floats.get(position)
    if known is not None or type(value) is float:
        return known is not False
    if type(value) is np.ndarray:
        return bool(value.dtype.kind == "f")
    return any(array.dtype.kind == "f" for array in arrays_of(value))


def varied(function: Function, primals: Sequence[Any], wrt: Wrt) -> Choice:
    """By default, all that hold floats."""
    if wrt is not None:
        return choice_of(function, wrt)
    positions = tuple(i for i, each in enumerate(primals) if _has_floats(function, i, each))
    return Choice(positions or choice_of(function, None).positions)


def _directions(
    function: Function, primals: tuple[Any, ...], tangents: Any, wrt: Wrt
) -> tuple[Choice, Any]:
    """The chosen arguments, and their tangents in the form that the choice has."""
    if wrt is not None:
        choice = choice_of(function, wrt)
        if not choice.single:
            return choice, tuple(tangents) if isinstance(tangents, list) else tangents
        is_wrapped = type(tangents) is tuple and not isinstance(primals[choice.positions[0]], tuple)
        return choice, tangents[0] if is_wrapped and len(tangents) == 1 else tangents
    missing = function._names[len(tangents) :] if isinstance(tangents, _SEQUENCES) else None
    lacks = missing is None or (missing and set(missing) - set(function._defaults))
    if lacks or len(tangents) > len(primals):
        raise TypeError(
            f"the tangents must be a tuple with one for each parameter of {function._heading()}; "
            "put None for a constant, or use wrt"
        )
    positions = [
        i
        for i, each in enumerate(tangents)
        if each is not None
        and (_has_floats(function, i, primals[i]) or any(map(np.any, arrays_of(each))))
    ]
    if not positions:
        raise ValueError("no argument that holds floats has a tangent")
    return Choice(tuple(positions)), tuple([tangents[i] for i in positions])


def jvp(
    fun: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Any,
    wrt: Wrt = None,
    *,
    outputs: Outputs = None,
    rules: RuleOption = None,
) -> tuple[Any, Any]:
    """The result of `fun(*primals)` and its derivative in a direction, by forward mode.

    `tangents` has one entry for each argument, with None for a constant. With `wrt`, it has just
    those of the named parameters. `outputs` and `rules` are as in `grad`.

    >>> import gradalog
    >>> lib = gradalog.load("double area(double a, double b) { return a * b; }")
    >>> print(*gradalog.jvp(lib.area, (2, 5), (1, None)))
    10.0 5.0
    """
    function = as_function(fun, outputs, rules)
    primals = bound(function, primals)
    choice, tangents = _directions(function, primals, tangents, wrt)
    result: tuple[Any, Any] = derive(Derivative, function, "jvp", choice, None)(*primals, tangents)
    return result


def hvp(
    fun: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Any,
    wrt: Wrt = None,
    *,
    outputs: Outputs = None,
    rules: RuleOption = None,
) -> Any:
    """The product of the Hessian and a vector, by forward mode over reverse mode.

    The arguments are `jvp`'s. The result is an array if one argument has a tangent, and else a
    tuple with one for each that has.

    >>> import gradalog
    >>> lib = gradalog.load("double f(const double x[2]) { return x[0] * x[0] * x[1]; }")
    >>> gradalog.hvp(lib.f, ([1, 3],), ([1, 0],))
    array([6., 2.])
    """
    function = as_function(fun, outputs, rules)
    primals = bound(function, primals)
    choice, tangents = _directions(function, primals, tangents, wrt)
    if wrt is None and len(choice.positions) == 1:
        choice, tangents = Choice(choice.positions, True), tangents[0]
    gradient = derive(Derivative, function, "grad", choice, None, False)
    return derive(Derivative, gradient, "jvp", choice)(*primals, tangents)[1]


def _same(first: Any, second: Any) -> bool:
    pairs = zip(arrays_of(first), arrays_of(second), strict=True)
    return all(np.array_equal(a, b, equal_nan=a.dtype.kind == "f") for a, b in pairs)


def _close(first: Any, second: Any) -> bool:
    pairs = zip(arrays_of(first), arrays_of(second), strict=True)
    allowed = ((a, b, REORDERING.get(a.dtype.name, 0)) for a, b in pairs)
    return all(np.allclose(a, b, gap, gap, equal_nan=True) for a, b, gap in allowed)


def _copied(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else np.array(value).tolist()


def _pull_back(
    backward: Derivative, point: Any, result: Any, has_aux: bool, count: int | None, cotangent: Any
) -> Any:
    """`count` is that of the entries to give, if `wrt` did not say which."""
    if has_aux:
        cotangent = cotangent, each_array(np.zeros_like, result[1])
    again, slopes = backward(*point, cotangent)
    # Two builds of a function may round differently, but one build may not.
    agree = _close if any(x.build.has_teams for x in backward._calls.values()) else _same
    if not (agree(again, result) or agree(backward._inner(*point), result)):
        raise RuntimeError(
            f"`{backward._inner.__name__}` gives another result each time, so it has no "
            "pullback; seed its random numbers inside it"
        )
    if count is None:
        return slopes
    by_position = dict(zip(backward._choice.positions, slopes, strict=True))
    return tuple(map(by_position.get, range(count)))


def vjp(
    fun: Callable[..., Any],
    *primals: Any,
    wrt: Wrt = None,
    has_aux: bool = False,
    outputs: Outputs = None,
    tape_budget: int | str | None = None,
    rules: RuleOption = None,
) -> tuple[Any, ...]:
    """The result of `fun(*primals)`, and a function that pulls a cotangent of it back.

    That function gives a tuple with an entry for each argument, which is None for one without
    floats. With `wrt`, it gives what `grad` would. Each call of it runs `fun` again, on copies of
    the arguments as they were here, so it holds no tape. The options are `grad`'s; with
    `has_aux`, the second of `fun`'s pair comes third.

    >>> import gradalog
    >>> lib = gradalog.load("double area(double a, double b) { return a * b; }")
    >>> area, pullback = gradalog.vjp(lib.area, 2, 5)
    >>> print(area, *pullback(1))
    10.0 5.0 2.0
    """
    function = as_function(fun, outputs, rules)
    values = list(bound(function, primals))
    choice = varied(function, values, wrt)
    for position in choice.positions:  # so that both runs see floats where integers were given
        if not _has_floats(function, position, values[position]):
            values[position] = each_array(lambda x: np.asarray(x, float), values[position])
    result = function(*values)
    if has_aux and not (isinstance(result, tuple) and len(result) == 2):
        raise TypeError(
            f"with has_aux, `{function.__name__}` must give a pair: a result and the rest"
        )
    backward = derive(Derivative, function, "vjp", choice, budget_of(tape_budget))
    point, value = each_array(_copied, tuple(values)), each_array(np.array, result)
    count = len(primals) if wrt is None else None
    pullback = partial(_pull_back, backward, point, value, has_aux, count)
    return (result[0], pullback, result[1]) if has_aux else (result, pullback)
