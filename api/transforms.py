"""The transformations that give a function, and the options that all transformations share."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal

from gradalog.base.errors import InputError
from gradalog.derived import Choice, Derivative, Derived, Mapped, derive, no_floats
from gradalog.extract.tuning import parse_size, suggestion
from gradalog.functions import Function

Wrt = int | str | Sequence[int | str] | None
Outputs = str | Sequence[str] | None
RuleOption = str | os.PathLike[str] | Sequence[Any] | None

_SIMPLE = (int, str, type(None))
_MOST_WORKERS = 4096


def as_function(
    function: Callable[..., Any], outputs: Outputs = None, rules: RuleOption = None
) -> Function:
    """One that writes none of its arguments."""
    if rules is not None:
        from gradalog.rule_options import read_rules

        return as_function(function, outputs)._with_rules(read_rules(rules))
    if isinstance(function, Derived):
        if outputs is not None:
            raise ValueError(f"outputs is for your own function, and not for {function.__name__}")
        return function
    if not isinstance(function, Function):
        numba = sys.modules.get("numba")
        if numba is None or not numba.extending.is_jitted(function):
            name = getattr(function, "__name__", repr(function))
            raise TypeError(
                f"`{name}` is not compiled; pass a function from gradalog.load, "
                "or decorate it with numba.njit"
            )
        from gradalog.jitted import jitted

        function = vars(function).get("_gradalog") or jitted(function)
    return derive(Derived, function, None if outputs is None else _names(outputs))


def _names(outputs: object) -> tuple[str, ...]:
    names = tuple(outputs) if isinstance(outputs, tuple | list) else (outputs,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"outputs takes a name or a tuple of names, not {outputs!r}")
    if not names or len(set(names)) != len(names):
        raise ValueError(f"outputs must name some results, each once, and is {outputs!r}")
    return names


def _position_of(function: Function, which: object, option: str) -> int:
    names = function._names
    if isinstance(which, str):
        if which in names:
            return names.index(which)
        remedy = suggestion(which, names, "name one that it has")
        raise ValueError(f"{option}: {function._heading()} has no parameter `{which}`; {remedy}")
    if not isinstance(which, int | Integral) or isinstance(which, bool):
        raise TypeError(f"{option} takes names or positions, not {which!r}")
    if not -len(names) <= int(which) < len(names):
        raise ValueError(f"{option}: {function._heading()} has no parameter at position {which}")
    return int(which) % len(names)


def _positions_of(function: Function, wrt: Wrt) -> Choice:
    each, single = (wrt, False) if isinstance(wrt, tuple | list | range) else ([wrt], True)
    positions = tuple([_position_of(function, which, "wrt") for which in each])
    if not positions or len(set(positions)) != len(positions):
        raise ValueError(f"wrt must name some parameters, each once, and is {wrt!r}")
    return Choice(positions, single)


def choice_of(function: Function, wrt: Wrt, argnums: Wrt = None) -> Choice:
    """By default the first parameter, passing over those that are declared as integers."""
    if argnums is not None:
        if wrt is not None:
            raise TypeError("argnums is another name for wrt; give one of them")
        wrt = argnums
    # Remembered, since `grad(f)(x)` in a loop comes here each time.
    if (is_simple := type(wrt) in _SIMPLE) and (known := function._choices.get(wrt)):
        return known
    possible = [i for i in range(len(function._names)) if function._floats.get(i, True)]
    choice = _positions_of(function, min(possible, default=0) if wrt is None else wrt)
    for position in choice.positions:
        if position not in possible:
            raise no_floats(function._names[position], function)
    return function._choices.setdefault(wrt, choice) if is_simple else choice


def budget_of(size: int | str | None) -> int | None:
    try:
        return None if size is None else parse_size(str(size))
    except InputError as error:
        raise ValueError(f"tape_budget: {error}") from None


def _workers(count: object) -> int:
    if not isinstance(count, int | Integral) or isinstance(count, bool):
        raise TypeError(f"workers takes a number of threads, or -1 for all cores, not {count!r}")
    if not (count == -1 or 0 < int(count) <= _MOST_WORKERS):
        raise ValueError(
            f"workers is {count}; it must be 1 to {_MOST_WORKERS}, or -1 for all cores"
        )
    return int(count)


def grad(
    fun: Callable[..., Any],
    wrt: Wrt = None,
    has_aux: bool = False,
    *,
    argnums: Wrt = None,
    outputs: Outputs = None,
    tape_budget: int | str | None = None,
    rules: RuleOption = None,
) -> Function:
    """The gradient of a function that gives one float, by reverse mode.

    Args:
        fun: a function from `load`, a Numba `@njit` function, or a transformation of one.
        wrt: a parameter's name or position, or a tuple of those, which gives a tuple of
            gradients. The default is the first parameter that is not declared as an integer.
        has_aux: `fun` gives a pair, of which the first is the float. The gradient then comes in a
            pair with the second.
        argnums: JAX's name for `wrt`.
        outputs: what counts as the result of `fun`: names of arrays that it writes, and "return".
            The default is what it returns, or if that is nothing, all the arrays that it writes.
        tape_budget: the memory for the checkpoints of time loops, in bytes or as in "64M".
        rules: rule files or their text, as for `load`. The list may also hold the functions that
            rows name as helpers: source files, C as text, libraries from `load`, and for a Numba
            function jitted ones. The rules hold for all transformations inside and around this.

    >>> import gradalog
    >>> lib = gradalog.load('''
    ... double energy(const double *x, int n) {
    ...     double sum = 0;
    ...     for (int i = 0; i < n; i++) sum += x[i] * x[i];
    ...     return sum;
    ... }''')
    >>> gradalog.grad(lib.energy, wrt="x")([1, 2, 3], 3)
    array([2., 4., 6.])
    """
    inner = as_function(fun, outputs, rules)
    choice = choice_of(inner, wrt, argnums)
    return derive(Derivative, inner, "grad", choice, budget_of(tape_budget), bool(has_aux))


def value_and_grad(
    fun: Callable[..., Any],
    wrt: Wrt = None,
    has_aux: bool = False,
    *,
    argnums: Wrt = None,
    outputs: Outputs = None,
    tape_budget: int | str | None = None,
    rules: RuleOption = None,
) -> Function:
    """A function that gives the value and the gradient from one run. The options are `grad`'s.

    >>> import gradalog
    >>> lib = gradalog.load("double cube(double x) { return x * x * x; }")
    >>> value, slope = gradalog.value_and_grad(lib.cube)(2)
    >>> print(value, slope)
    8.0 12.0
    """
    inner = as_function(fun, outputs, rules)
    choice, budget = choice_of(inner, wrt, argnums), budget_of(tape_budget)
    return derive(Derivative, inner, "value_and_grad", choice, budget, bool(has_aux))


def jacobian(
    fun: Callable[..., Any],
    wrt: Wrt = None,
    has_aux: bool = False,
    *,
    mode: Literal["forward", "reverse"] | None = None,
    workers: int = 1,
    argnums: Wrt = None,
    outputs: Outputs = None,
    tape_budget: int | str | None = None,
    rules: RuleOption = None,
) -> Function:
    """The Jacobian, with the axes of the result before those of the argument.

    Vector mode finds several columns or rows at once. Without a `mode`, each call takes forward
    mode unless the arguments have over twice as many elements as the results. `workers`
    threads share the columns or rows, as in `vmap`. The other options are `grad`'s.

    >>> import gradalog
    >>> lib = gradalog.load('''
    ... void step(const double x[2], double y[2]) { y[0] = x[0] * x[1]; y[1] = 3 * x[1]; }''')
    >>> gradalog.jacobian(lib.step, wrt="x")([2, 5], [0, 0])
    array([[5., 2.],
           [0., 3.]])
    """
    if mode not in (None, "forward", "reverse"):
        raise ValueError(f'mode is {mode!r}; it must be "forward", "reverse" or None')
    inner = as_function(fun, outputs, rules)
    choice, budget = choice_of(inner, wrt, argnums), budget_of(tape_budget)
    return derive(
        Derivative, inner, "jacobian", choice, budget, bool(has_aux), mode, _workers(workers)
    )


def jacfwd(fun: Callable[..., Any], wrt: Wrt = None, **options: Any) -> Function:
    """`jacobian` by forward mode.

    >>> import gradalog
    >>> lib = gradalog.load("double cube(double x) { return x * x * x; }")
    >>> print(gradalog.jacfwd(lib.cube)(2))
    12.0
    """
    return jacobian(fun, wrt, mode="forward", **options)


def jacrev(fun: Callable[..., Any], wrt: Wrt = None, **options: Any) -> Function:
    """`jacobian` by reverse mode.

    >>> import gradalog
    >>> lib = gradalog.load("double cube(double x) { return x * x * x; }")
    >>> print(gradalog.jacrev(lib.cube)(2))
    12.0
    """
    return jacobian(fun, wrt, mode="reverse", **options)


def hessian(
    fun: Callable[..., Any],
    wrt: Wrt = None,
    has_aux: bool = False,
    *,
    workers: int = 1,
    argnums: Wrt = None,
    outputs: Outputs = None,
    rules: RuleOption = None,
) -> Function:
    """The second derivatives, by vector forward mode over reverse mode.

    A tuple as `wrt` gives a tuple of tuples of blocks. The options are `jacobian`'s.

    >>> import gradalog
    >>> lib = gradalog.load("double f(const double x[2]) { return x[0] * x[0] * x[1]; }")
    >>> gradalog.hessian(lib.f)([1, 3])
    array([[6., 2.],
           [2., 0.]])
    """
    first = jacrev(fun, wrt, has_aux=has_aux, argnums=argnums, outputs=outputs, rules=rules)
    return jacfwd(first, wrt, has_aux=has_aux, argnums=argnums, workers=workers)


def _in_axes(inner: Function, in_axes: object, wrt: Wrt) -> list[Any]:
    everything = range(len(inner._names))
    if wrt is not None and not isinstance(in_axes, int):
        raise TypeError("with wrt, in_axes must be one axis")
    if isinstance(in_axes, Mapping):
        named = {_position_of(inner, key, "in_axes"): axis for key, axis in in_axes.items()}
        if len(named) != len(in_axes):
            raise ValueError(f"in_axes must name each parameter at most once, and is {in_axes!r}")
        return [named.get(position) for position in everything]
    if isinstance(in_axes, tuple | list):
        missing = set(inner._names[len(in_axes) :]) - set(inner._defaults)
        if missing or len(in_axes) > len(everything):
            raise ValueError(f"in_axes must have an entry for each parameter of {inner._heading()}")
        return [*in_axes, *[None] * (len(everything) - len(in_axes))]
    chosen = everything if wrt is None else _positions_of(inner, wrt).positions
    return [in_axes if position in chosen else None for position in everything]


def vmap(
    fun: Callable[..., Any],
    in_axes: int | Sequence[int | None] | Mapping[str, int | None] = 0,
    out_axes: int = 0,
    *,
    wrt: Wrt = None,
    workers: int = 1,
    outputs: Outputs = None,
    rules: RuleOption = None,
) -> Function:
    """A function that maps `fun` over an axis of its arguments, eight rows at a time in SIMD code.

    Args:
        fun: as in `grad`.
        in_axes: the axis to map: one for all arrays, or one for each parameter, in a tuple or by
            name. None, or no entry, shares an argument among all rows. With one axis for all,
            plain numbers are shared.
        out_axes: where the results get the mapped axis.
        wrt: the parameters to map, if not all.
        workers: the number of threads that share the rows, or -1 for one on each core. The results
            are the same for any number.
        outputs, rules: as in `grad`.

    >>> import gradalog
    >>> lib = gradalog.load("double power(double x, int n) { return n ? x * power(x, n - 1) : 1; }")
    >>> gradalog.vmap(gradalog.grad(lib.power))([1, 2, 3], 2)
    array([2., 4., 6.])
    """
    inner = as_function(fun, outputs, rules)
    axes = _in_axes(inner, in_axes, wrt)
    if not all(axis is None or isinstance(axis, int) for axis in axes):
        raise TypeError(f"in_axes must hold an integer or None for each parameter, not {in_axes!r}")
    if not isinstance(out_axes, int):
        raise TypeError(f"out_axes must be one integer, not {out_axes!r}")
    lenient = isinstance(in_axes, int) and wrt is None
    return derive(Mapped, inner, tuple(axes), lenient, out_axes, _workers(workers))
