# A Numba function that passes a value with a derivative to a ctypes function or a @cfunc
# gets the right derivative. It never gets a silent zero for that term.
import ctypes
import math

from numba import cfunc, njit

import gradalog

sinh = ctypes.CDLL("libm.so.6").sinh
sinh.argtypes, sinh.restype = [ctypes.c_double], ctypes.c_double
cube = cfunc("float64(float64)")(lambda x: x**3)


@njit
def through_ctypes(x):
    return sinh(x) + x


@njit
def through_cfunc(x):
    return cube(x) + x


wrong = []
for function, expected in ((through_ctypes, math.cosh(2) + 1), (through_cfunc, 13)):
    got = gradalog.grad(function)(2.0)
    if not math.isclose(got, expected):
        wrong.append((function.__name__, got, expected))
assert not wrong, wrong
