# A tuple of jitted functions with one signature can be an argument, indexed at run time.
# The derivative is right.
import warnings

from numba import njit

import gradalog

warnings.simplefilter("ignore")
cube = njit("float64(float64)")(lambda x: x**3)
square = njit("float64(float64)")(lambda x: x**2)


@njit
def chosen(x, models, which):
    return models[which](x)


assert chosen(2.0, (cube, square), 0) == 8
got = gradalog.grad(chosen)(2.0, (cube, square), 0)
assert got == 12, got
