"""Reads the options that all transformations share: the function, `wrt` and the tape budget."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

from gradalog.base.errors import InputError
from gradalog.derived import Choice, Derived, Pure, derive, no_floats
from gradalog.extract.tuning import parse_size
from gradalog.functions import Function

Wrt = int | str | Sequence[int | str] | None
Outputs = str | Sequence[str] | None

_SIMPLE = (int, str, type(None))


def as_function(function: Callable[..., Any], outputs: Outputs = None) -> Function:
    """One that writes none of its arguments."""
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
        function = getattr(function, "_gradalog", None) or _jitted(function)
    return derive(Pure, function, None if outputs is None else _names(outputs))


def _names(outputs: object) -> tuple[str, ...]:
    names = tuple(outputs) if isinstance(outputs, tuple | list) else (outputs,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"outputs takes a name or a tuple of names, not {outputs!r}")
    if not names or len(set(names)) != len(names):
        raise ValueError(f"outputs must name some results, each once, and is {outputs!r}")
    return names


def _jitted(dispatcher: Any) -> Function:
    from gradalog.jitted import jitted

    return jitted(dispatcher)


def position_of(function: Function, which: object, option: str) -> int:
    names = function._names
    if isinstance(which, str):
        if which in names:
            return names.index(which)
        close = difflib.get_close_matches(which, names, n=1)
        remedy = f"; did you mean `{close[0]}`?" if close else ""
        raise ValueError(f"{option}: {function._heading()} has no parameter `{which}`{remedy}")
    if not isinstance(which, int | Integral) or isinstance(which, bool):
        raise TypeError(f"{option} takes names or positions, not {which!r}")
    if not -len(names) <= int(which) < len(names):
        raise ValueError(f"{option}: {function._heading()} has no parameter at position {which}")
    return int(which) % len(names)


def positions_of(function: Function, wrt: Wrt) -> Choice:
    single = not isinstance(wrt, tuple | list | range)
    each = [wrt] if single else wrt
    assert isinstance(each, Sequence)
    positions = tuple([position_of(function, which, "wrt") for which in each])
    if not positions or len(set(positions)) != len(positions):
        raise ValueError(f"wrt must name some parameters, each once, and is {wrt!r}")
    return Choice(positions, single)


def choice_of(function: Function, wrt: Wrt, argnums: Wrt = None) -> Choice:
    """By default the first parameter, passing over those that are declared as integers."""
    if argnums is not None or type(wrt) not in _SIMPLE:
        return _chosen(function, wrt, argnums)
    # Remembered, since `grad(f)(x)` in a loop comes here each time.
    return function._choices.get(wrt) or function._choices.setdefault(wrt, _chosen(function, wrt))


def _chosen(function: Function, wrt: Wrt, argnums: Wrt = None) -> Choice:
    if wrt is not None and argnums is not None:
        raise TypeError("argnums is another name for wrt; give one of them")
    wrt = argnums if wrt is None else wrt
    if wrt is None:
        positions = range(len(function._names))
        wrt = next((i for i in positions if function._holds_floats(i) is not False), 0)
    choice = positions_of(function, wrt)
    for position in choice.positions:
        if function._holds_floats(position) is False:
            raise no_floats(function._names[position], function)
    return choice


def budget_of(size: int | str | None) -> int | None:
    try:
        return None if size is None else parse_size(str(size))
    except InputError as error:
        raise ValueError(f"tape_budget: {error}") from None
