"""Numba keeps a small global array as it was, so a derivative made after a change is refused."""

import numpy as np
import pytest
from numba import njit

import gradalog

WEIGHTS = np.array([1.0, 2.0])


@njit
def loss(x):
    return (WEIGHTS * x * x).sum()


x = np.array([1.0, 3.0])
loss(x)
WEIGHTS[:] = [10, 20]
with pytest.raises(gradalog.Refusal, match="`WEIGHTS` has changed"):
    gradalog.value_and_grad(loss)(x)
loss.recompile()
value, slope = gradalog.value_and_grad(loss)(x)
assert (value, list(slope)) == (loss(x), [20, 120])
