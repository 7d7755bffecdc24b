"""Functions that twins lower in the place of some of Numba's `np.linalg`. They have the same values,
and a derivative wherever the mathematical function has one."""

from typing import Any

import numpy as np

_LEAST_CUT = 1e-37
"""LAPACK takes a cut of zero for the machine's precision."""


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


def _residuals(b: Any, n: Any, nrhs: Any) -> Any:
    """Numba's sums the squares of rows in a basis of LAPACK's, which has no derivative. Our
    substitute of `gelsd` leaves the sums themselves."""
    return b[n, :].copy()


_REPLACEMENTS = {
    "det_impl.<locals>.det_impl": _determinant,
    "pinv_impl.<locals>.pinv_impl": _pseudoinverse,
    "_lstsq_residual_impl.<locals>.real_impl": _residuals,
}


def replacement(function: Any) -> Any:
    """Ours, or else the function itself."""
    is_numbas = function.__module__ == "numba.np.linalg"
    return _REPLACEMENTS.get(function.__qualname__, function) if is_numbas else function
