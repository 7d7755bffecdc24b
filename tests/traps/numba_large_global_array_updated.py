# Numba reads a global array above 1 MB in place, so the function sees later updates of it.
# Its gradient must see them too.
import numpy as np
from numba import njit

import gradalog

DATA = np.ones(200_000)


@njit
def loss(scale):
    return scale * DATA.sum()


both = gradalog.value_and_grad(loss)
assert both(1.0) == (loss(1.0), 200_000)
DATA[:] = 2  # the next batch of data
assert loss(1.0) == 400_000
got = both(1.0)
assert got == (400_000, 400_000), got
