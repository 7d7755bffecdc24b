"""Lets the functions that gradalog compiles call `scipy.special`. Numba's own code is as before."""

import inspect
from collections.abc import Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, errors, registry, types
from numba.extending import intrinsic
from numba.np import npyimpl, numpy_support
from scipy.special import _ufuncs

from gradalog.numba.scipy_symbols import PARTS, function_type, symbol_of

_WIDE = {"d": types.float64, "l": types.int64, "D": types.complex128}
_WIDENED = str.maketrans("fFqp", "dDll")


def call_special(
    context: Any, builder: Any, name: str, signature: Any, values: Sequence[Any], loop: str
) -> Any:
    """`loop` has NumPy's codes for the arguments and then the result. It runs on doubles."""
    loop = loop.translate(_WIDENED)
    codes, result, words = loop[:-1], loop[-1], list[Any]()
    for code, type_, value in zip(codes, signature.args, values, strict=False):
        wide = context.cast(builder, value, type_, _WIDE[code])
        words += cgutils.unpack_tuple(builder, wide, 2) if code == "D" else [wide]
    kind = function_type(codes, result)
    callee = cgutils.get_or_insert_function(builder.module, kind, symbol_of(name, codes))
    for attribute in ("nounwind", "readnone"):
        callee.attributes.add(attribute)
    context.twins.foreign[name] = _WIDE[result](*map(_WIDE.get, codes))
    return context.cast(builder, builder.call(callee, words), _WIDE[result], signature.return_type)


def _loop(ufunc: np.ufunc, given: Sequence[Any]) -> list[np.dtype[Any]]:
    """The dtypes that NumPy would compute in."""
    try:
        elements = (types.unliteral(getattr(each, "dtype", each)) for each in given)
        found = ufunc.resolve_dtypes((*map(numpy_support.as_dtype, elements), None))
    except (TypeError, errors.NumbaError):
        found = ()
    if not found or any(each.char.translate(_WIDENED) not in PARTS for each in found):
        raise errors.TypingError(f"scipy.special.{ufunc.__name__} does not take these types")
    return list(found)


def _elementwise(ufunc: np.ufunc) -> Any:
    def typed(_: Any, *given: Any) -> tuple[Any, Any]:
        dtypes = _loop(ufunc, given)
        loop, result = "".join(each.char for each in dtypes), numba.from_dtype(dtypes[-1])

        class Kernel(npyimpl._Kernel):  # type: ignore[misc]
            def generate(self, *values: Any) -> Any:
                own = self.context, self.builder, ufunc.__name__, self.outer_sig
                return call_special(*own, values, loop)

        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return npyimpl.numpy_ufunc_kernel(context, builder, signature, values, ufunc, Kernel)

        rank = max(getattr(each, "ndim", 0) for each in given)
        returned = types.Array(result, rank, "C") if rank else result
        return returned(*map(types.unliteral, given)), write

    names = ["context", *(f"x{index}" for index in range(ufunc.nin))]
    parameters = [inspect.Parameter(x, inspect.Parameter.POSITIONAL_OR_KEYWORD) for x in names]
    vars(typed)["__signature__"], typed.__name__ = inspect.Signature(parameters), ufunc.__name__
    return intrinsic(typed)


def _zeta(x: Any, q: Any = None) -> Any:
    if q is None:
        return _ufuncs._riemann_zeta(x)
    return _ufuncs._zeta(x, q)


def _polygamma(n: Any, x: Any) -> Any:
    if n == 0:
        return _ufuncs.psi(1.0 * x)
    return (-1.0) ** (n + 1) * _ufuncs.gamma(n + 1.0) * _ufuncs._zeta(n + 1.0, x)


def _lambertw(z: Any, k: Any = 0, tol: Any = 1e-8) -> Any:
    return _ufuncs._lambertw(z, k, tol)


def _softplus(x: Any) -> Any:
    return -_ufuncs.log_expit(-x)


@numba.njit  # type: ignore[untyped-decorator]
def _shift(x: Any) -> Any:
    top = np.max(x)
    return top if np.isfinite(top) else x.dtype.type(0)


def _logsumexp(a: Any) -> Any:
    shift = _shift(a)
    return shift + np.log(np.sum(np.exp(a - shift)))


def _softmax(x: Any) -> Any:
    weights = np.exp(x - np.max(x))
    return weights / np.sum(weights)


def _log_softmax(x: Any) -> Any:
    shifted = x - _shift(x)
    return shifted - np.log(np.sum(np.exp(shifted)))


_BODIES = {
    body.__name__[1:]: body
    for body in (_lambertw, _log_softmax, _logsumexp, _polygamma, _softmax, _softplus, _zeta)
}


@cache
def _stand_in(name: str) -> Any:
    if name in _BODIES:
        return numba.njit(_BODIES[name], error_model="numpy")
    return _elementwise(getattr(_ufuncs, name))


def special_type(name: str) -> Any:
    """Numba's type for the function that `special_name` calls so."""
    stand_in, context = _stand_in(name), registry.cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(stand_in)
