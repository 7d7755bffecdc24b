"""Functions that Numba calls through an address."""

import ctypes
import math
from ctypes.util import find_library

import numba
import numpy as np
import pytest
from numba import cfunc, njit
from numpy.testing import assert_allclose

import gradalog as g

pytestmark = pytest.mark.filterwarnings("ignore::numba.NumbaExperimentalFeatureWarning")

REAL = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)
LIBM = ctypes.CDLL(find_library("m"))
sinh = REAL(("sinh", LIBM))
sin = REAL(ctypes.cast(LIBM.sin, ctypes.c_void_p).value)


@pytest.fixture(scope="module")
def cube():
    return cfunc("float64(float64)")(lambda x: x**3)


def test_libm_and_cfuncs(cube):
    class Cosine(numba.types.WrapperAddressProtocol):
        def __wrapper_address__(self):
            return ctypes.cast(LIBM.cos, ctypes.c_void_p).value

        def signature(self):
            return numba.float64(numba.float64)

    pointer, cos = cube.ctypes, Cosine()
    function = njit(lambda x: sinh(x) + sin(x) + cos(x) + cube(x) + 2 * pointer(x))
    slope = math.cosh(2) + math.cos(2) - math.sin(2) + 36
    assert_allclose(g.value_and_grad(function)(2.0), (function(2.0), slope))
    assert_allclose(g.hessian(function)(2.0), math.sinh(2) - math.sin(2) - math.cos(2) + 36)
    assert_allclose(g.vmap(g.grad(function))(np.full(9, 2.0)), slope)


def test_cffi():
    ffi = pytest.importorskip("cffi").FFI()
    ffi.cdef("double tanh(double);")
    tanh = ffi.dlopen(find_library("m")).tanh
    assert_allclose(g.grad(njit(lambda x: tanh(x)))(0.5), 1 - math.tanh(0.5) ** 2)


def test_a_cfunc_that_takes_an_array():
    product = cfunc("float64(CPointer(float64))")(lambda x: x[0] * x[1])
    first = product.ctypes
    assert g.grad(njit(lambda x: first(x.ctypes)))([2.0, 3.0]).tolist() == [3, 2]


def test_any_other_function_must_have_no_derivative():
    callback = REAL(math.atan)
    function = njit(lambda x, y: x * callback(y))
    assert g.grad(function)(2.0, 0.5) == callback(0.5)
    with pytest.raises(g.Refusal, match="has no symbol") as caught:
        g.grad(function, wrt="y")(2.0, 0.5)
    assert caught.value.file == __file__


def test_tuples_of_functions(cube):
    declared = njit("float64(float64)")(lambda x: x**2)
    chosen = njit(lambda x, models, which: models[which](x))
    assert [g.grad(chosen)(2.0, (cube, declared), i) for i in (0, 1)] == [12, 4]
    models = declared, njit("float64(float64)")(lambda x: 1 / x)

    @njit
    def total(x):
        result = 0.0
        for model in models:
            result += model(x)
        return result

    assert g.value_and_grad(total)(2.0) == (total(2.0), 3.75)
    with pytest.raises(ZeroDivisionError):
        g.grad(total)(0.0)
