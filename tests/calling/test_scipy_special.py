"""`scipy.special` in jitted code, with every row of its table."""

import ctypes

import numpy as np
import pytest
from llvmlite import binding
from numba import njit, types
from numba.core.errors import TypingError
from numba.extending import get_cython_function_address
from numpy.testing import assert_allclose

import gradalog as g
from gradalog.derived import Choice, Derivative, derive
from gradalog.extract.rule_set import Rules
from gradalog.transforms import as_function

sc = pytest.importorskip("scipy.special")

# Each is smooth from 0.05 to 0.95, and meets all arms of its formula at the points below.
CALLS = """
gamma(5*x-2.1) gammaln(5*x-2.1) loggamma(x) rgamma(10*x-3) psi(5*x-2.1) gammasgn(x)*x erf(x) erfc(x)
j0(x) j1(x) y0(x) y1(x) exp2(x) exp10(x) expm1(x) log1p(x) cbrt(x) round(x/3)+x cosm1(x)
beta(x,2*x+1) betaln(3*x,x) zeta(1+9*x,2*x) zeta(12*x-5.7) zetac(9*x) polygamma(2,x) polygamma(0,x)
gammainc(2.5,4*x) gammaincc(0.5,4*x) gammaincinv(2.5,x) gammainccinv(2.5,x) chdtr(3,9*x) chdtrc(3,x)
pdtr(2+x,4*x) pdtrc(2+x,x) betainc(2,3.5,x) betaincc(2,3.5,x) betaincinv(2,3.5,x) stdtr(4,x)
stdtrit(4,x) erfi(x) erfinv(x) erfcinv(x) dawsn(90*x*x) erfcx(90*x*x-1) wofz(x+0.5j*x).imag
ndtr(x) ndtri(x) log_ndtr(50*x-43) ndtri_exp(-9*x) owens_t(x,2*x) expit(9*x-4) log_expit(x) logit(x)
softplus(x) xlogy(x,3*x) xlog1py(x,3*x) entr(x) rel_entr(x,x*x+1) kl_div(x,x*x+1) huber(x,0.8-2*x)
pseudo_huber(x,1-3*x) boxcox(x,x-0.3) boxcox1p(x,x-0.3) i0(x) i1(x-0.3) i0e(x-0.5) i1e(x-0.5) k0(x)
k1(x) k0e(x) k1e(x) jv(1.5,x) iv(1.5,x) yv(1.5,x) kv(1.5,x) ive(2,x-0.5) kve(1.5,x) yn(2,x) kn(0,x)
yn(2.0,x) kn(1.0,x) expi(x) exp1(x) expn(0,x) expn(2.0,x) exprel(x-0.3) spence(x+0.7) ellipk(x-0.3)
ellipe(x-0.3) ellipkm1(x) ellipkinc(x,0.5) ellipeinc(x,0.5) hyp0f1(1.5,x) hyp1f1(0.5,1.5,x)
hyperu(0.5,1.25,x) hyp2f1(0.5,1.25,2,x) wrightomega(x) lambertw(x-0.3).real lambertw(-x/3,-1).real
lambertw(-2*x,1).imag
""".split()  # noqa: SIM905
POINTS = (0.1, 0.3, 0.6, 0.9)


def differences(function, x, step=2e-4):
    near, far = (function(x + each) - function(x - each) for each in (step, 2 * step))
    return (8 * near - far) / (12 * step)


def test_every_row():
    body = "".join(f"    out[{index}] = sc.{call}\n" for index, call in enumerate(CALLS))
    exec(f"def fill(x, out):\n{body}", scope := {"sc": sc})
    fill, room = njit(scope["fill"]), np.zeros(len(CALLS))
    both = g.jacfwd(derive(Derivative, as_function(fill), "jvp", Choice((0,), True)))

    def plain(x):
        scope["fill"](x, out := room.copy())
        return out

    for x in POINTS:
        ours = np.array(both(x, room, 1.0))
        theirs = differences(plain, x), differences(lambda x: both(x, room, 1.0)[0], x)
        fits = np.isclose(ours, theirs, rtol=2e-6, atol=1e-8).all(axis=0)
        assert [call for call, is_right in zip(CALLS, fits, strict=True) if not is_right] == [], x


def test_the_calls_cover_the_table():
    names = {name.split(".")[2].strip("_") for name in Rules().formulas if name[:6] == "scipy."}
    assert names - {call.partition("(")[0] for call in CALLS} == {"riemann_zeta"}


def test_arrays_and_reverse_mode():
    @njit
    def loss(x, counts):
        terms = sc.xlogy(counts, sc.softmax(x))
        return terms[0, 0] + terms[1, 1] + sc.logsumexp(x) + sc.log_softmax(x)[2]

    x, counts = np.array([0.5, -1.0, 2.0]), np.array([[1, 0, 3], [2, 2, 0]])
    value, slope = g.value_and_grad(loss)(x, counts)
    steps = [differences(lambda h, d=d: loss.py_func(x + h * d, counts), 0) for d in np.eye(3)]
    assert_allclose([value, *slope], [loss.py_func(x, counts), *steps])
    with pytest.raises(TypingError):
        loss(x, counts)


def test_through_ctypes():
    def exported(name, *kinds):
        address = get_cython_function_address("scipy.special.cython_special", name)
        return ctypes.CFUNCTYPE(ctypes.c_double, *kinds)(address)

    real = ctypes.c_double
    gammainc, kn = exported("gammainc", real, real), exported("__pyx_fuse_1kn", ctypes.c_long, real)
    struve = exported("struve", real, real, ctypes.c_int)
    binding.add_symbol("our_i0", get_cython_function_address("scipy.special.cython_special", "i0"))
    i0 = types.ExternalFunction("our_i0", types.float64(types.float64))
    function = njit(lambda x, a: gammainc(a, x) + kn(2, x) + i0(x) + struve(1.0, a, 0))
    x = np.array([0.5, 2.0])
    slopes = x * np.exp(-x) + sc.kvp(2, x) + sc.i1(x)
    assert_allclose(g.vmap(g.grad(function))(x, 2.0), slopes)
    with pytest.raises(g.Refusal, match=r"`scipy\.special\.gammainc` has no built-in") as caught:
        g.grad(function, wrt="a")(1.0, 2.0)
    assert 'partial("scipy.special.struve"' in str(caught.value)
