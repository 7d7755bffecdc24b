"""What a Numba function's kernel needs of this process: addresses, and its exceptions."""

import ctypes
import pickle
from collections.abc import Sequence

from llvmlite import binding, ir
from numba import _dynfunc, _helperlib
from numba.extending import get_cython_function_address
from numba.np.ufunc import parallel

from gradalog.ir.values import symbol
from gradalog.kernels.interface import CAPSULE, LAYER
from gradalog.numba.scipy_symbols import PREFIX, special_address

ENVIRONMENT = "gradalog.environment"
"""Numba's code wants one before it makes a Python object, but only reads it for `objmode`."""
CALLED_KERNEL = "gradalog.called."
"""The prefix of the symbol by which Numba's code calls a kernel."""
LINKED_BODY = "_gradalog_linked"
"""The attribute of a dispatcher that holds the function which we lower in the place of its own."""
FOREIGN = " at 0x"
"""In the symbol of a function or an array that Numba knows by its address, that follows this."""

_STOP_ITERATION, _FIRST_RAISED = -3, 1
_environment = _dynfunc.Environment({})


def address_of(name: str) -> int | None:
    """Of what only Numba knows by this name."""
    if name == ENVIRONMENT:
        return id(_environment)
    if FOREIGN in name:
        return int(symbol(name).rpartition(FOREIGN)[2], 16)
    if name.startswith(PREFIX):
        return special_address(name)
    if name.startswith(LAYER):
        parallel._launch_threads()
        return int(binding.address_of_symbol(name.removeprefix(LAYER)))
    if name.startswith(CAPSULE):
        return int(get_cython_function_address(*name.removeprefix(CAPSULE).rsplit(".", 1)))
    helper = name.removeprefix("numba_").removeprefix("complex_")  # see bodies/numba_lapack.c
    for key in (name[6:], helper) if name.startswith("numba_") else ():
        if key in _helperlib.c_helpers:
            return int(_helperlib.c_helpers[key])
    is_public = name.startswith(("llvm.", "__")) or hasattr(ctypes.pythonapi, name)
    return None if is_public else binding.address_of_symbol(name)


def foreign(name: str, address: int) -> str:
    return f"{name}{FOREIGN}{address:x}"


class _Raised(ctypes.Structure):
    """Numba's record of an exception. Its last field counts the arguments from run time."""

    _fields_ = (
        ("pickled", ctypes.c_void_p),
        ("length", ctypes.c_int32),
        ("values", ctypes.c_void_p),
        ("boxer", ctypes.c_void_p),
        ("count", ctypes.c_int32),
    )


def exception_of(notes: Sequence[int]) -> BaseException:
    status, address = notes
    if status < _FIRST_RAISED:
        return StopIteration() if status == _STOP_ITERATION else RuntimeError("Numba's code failed")
    record = _Raised.from_address(address)
    kind, arguments, place = pickle.loads(ctypes.string_at(record.pickled, record.length))
    if record.count > 0:
        boxed = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(record.boxer)(record.values)
        values = iter(boxed)
        arguments = [next(values) if isinstance(x, ir.Value) else x for x in arguments]
    error: BaseException = kind(*arguments) if kind else RuntimeError("an exception was re-raised")
    if place:
        error.add_note(f"raised in `{place[0]}` at {place[1]}:{place[2]}")
    return error
