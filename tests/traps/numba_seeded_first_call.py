# After the same seed, a transformed function with an array result draws the numbers that the
# plain function draws, on its first call as on later ones.
import numpy as np
from numba import njit

import gradalog


@njit
def seed(number):
    np.random.seed(number)


@njit
def paths(scale):
    return scale * np.random.random(2)


seed(1)
expected = paths(1.0)
seed(1)
value, tangent = gradalog.jvp(paths, (1.0,), (1.0,))
assert np.array_equal(value, expected) and np.array_equal(tangent, expected), (value, expected)
