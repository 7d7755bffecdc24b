# value_and_grad gives the function's own value when a field of a local record array is read at
# the array's last use. Numba frees the array just before that read, so it must be kept alive.
import numpy as np
from numba import njit

import gradalog

ROW = np.dtype([("t", "f8"), ("y", "f8"), ("v", "f8")])


@njit
def final_height(x):
    rows = np.zeros(2, dtype=ROW)
    rows[1].y = x * x
    return rows[1].y


got = gradalog.value_and_grad(final_height)(3.0)
assert got == (9, 6), got
