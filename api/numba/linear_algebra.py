"""Functions that twins lower in the place of some of Numba's `np.linalg`. They have the same
values, and a derivative that exists in more places or costs less."""

import inspect
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import binding
from numba import _helperlib
from numba.core import types
from numba.extending import register_jitable
from numba.np import linalg

_LEAST_CUT = 1e-37
"""LAPACK takes a cut of zero for the machine's precision."""
_TILE = 8
_SOLVE = "numba_xgesv_of_copy"
"""Numba's `xgesv`, which is also given the matrix, in rows, that its own is a copy of."""
binding.add_symbol(_SOLVE, _helperlib.c_helpers["xgesv"])


def _determinant(a: Any) -> Any:
    """Numba's is a constant where a pivot is zero. Bird's method is slow, but needs no pivots."""
    sign, logarithm = np.linalg.slogdet(a)
    if sign != 0:
        return sign * np.exp(logarithm)
    n, x = len(a), a.copy()
    for _ in range(n - 1):
        following, trace = np.zeros_like(x), x.dtype.type(0)
        for i in range(n - 1, -1, -1):
            for k in range(i, n):
                for j in range(n):
                    following[i, j] -= (x[i, k] if k > i else -trace) * a[k, j]
            trace += x[i, i]
        x = following
    return x[0, 0]


def _pseudoinverse(a: Any, rcond: Any = 1e-15) -> Any:
    """Numba's is made of singular vectors, which have no derivative where values are repeated."""
    (m, n), cut = a.shape, max(rcond, _LEAST_CUT)
    if a.size == 0:
        return np.zeros((m, n), a.dtype).T
    wide = np.ascontiguousarray(a.T) if m > n else a.copy()
    found = np.linalg.lstsq(wide, np.eye(min(m, n), dtype=a.dtype), cut)[0]
    return found.T if m > n else np.asfortranarray(found)


def _check_finite(a: Any) -> None:
    """Numba's leaves its loop early, and so does not vectorise."""
    faults = 0
    for each in a.flat:
        faults += not np.isfinite(each)
    if faults:
        raise np.linalg.LinAlgError("Array must not contain infs or NaNs.")


def _in_columns(a: Any) -> Any:
    """Numba's uses one element of each cache line that it fetches."""
    m, n = a.shape
    turned = np.empty((n, m), a.dtype)
    for first in range(0, m, _TILE):
        rows = a[first : first + _TILE]
        for j in range(n):
            line = turned[j, first:]
            for i in range(len(rows)):
                line[i] = rows[i, j]
    return turned.T


def _least_squares(original: Any) -> Any:
    """Numba's residuals are sums over a basis of LAPACK's own, which has no derivative."""
    code, defaults, closure = original.__code__, original.__defaults__, original.__closure__
    copy = FunctionType(code, original.__globals__, None, defaults, closure)
    copy.__qualname__ = "lstsq"
    fit = register_jitable(copy)

    def least_squares(a: Any, b: Any, rcond: Any = -1.0) -> Any:
        x, library, rank, s = fit(a, b, rcond)
        residuals = np.zeros_like(library)
        if len(residuals):
            for row in (np.ascontiguousarray(a) @ x - b).reshape(len(a), -1):
                residuals += (row * row.conjugate()).real
        return x, residuals, rank, s

    return least_squares


def _solve(original: Any) -> Any:
    """Numba's drops the factors, so neither they nor the copy that they replace need a shadow."""
    known = inspect.getclosurevars(original).nonlocals
    kind, dtype, signature = known["kind"], known["np_dt"], known["numba_xgesv"].sig
    gesv = types.ExternalFunction(_SOLVE, types.intc(*signature.args, signature.args[3]))

    def solve(a: Any, b: Any) -> Any:
        n, count = a.shape[1], linalg._system_compute_nrhs(b)
        linalg._check_finite_matrix(a)
        linalg._check_finite_matrix(b)
        linalg._system_check_dimensionally_valid(a, b)
        if len(a) != n:
            raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square.")
        x = np.empty((count, n), dtype).T
        if n > 0:
            rows, factors = np.ascontiguousarray(a), linalg._copy_to_fortran_order(a)
            pivots = np.empty(n, linalg.F_INT_nptype)
            linalg._system_copy_in_b(x, b, count)
            info = gesv(kind, n, count, factors.ctypes, n, pivots.ctypes, x.ctypes, n, rows.ctypes)
            linalg._inv_err_handler(info)
            linalg._dummy_liveness_func([factors.size, pivots.size, rows.size])
        return linalg._solve_compute_return(b, x)

    return solve if dtype.kind == "f" else original


def replacement(function: Any) -> Any:
    """Ours, or else the function itself."""
    match function.__module__ == linalg.__name__ and function.__qualname__:
        case "det_impl.<locals>.det_impl":
            return _determinant
        case "pinv_impl.<locals>.pinv_impl":
            return _pseudoinverse
        case "lstsq_impl.<locals>.lstsq_impl":
            return _least_squares(function)
        case "solve_impl.<locals>.solve_impl":
            return _solve(function)
        case "_check_finite_matrix":
            return _check_finite
        case "ol_copy_to_fortran_order.<locals>.impl":
            return (
                function if inspect.getclosurevars(function).nonlocals["F_layout"] else _in_columns
            )
    return function
