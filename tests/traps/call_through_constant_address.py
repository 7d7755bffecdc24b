# A call through a function's address written as an integer constant, as JIT compilers emit it,
# gives the right derivative or is refused. It is never taken to be inactive.
import ctypes
import math

import gradalog

address = ctypes.cast(ctypes.CDLL("libm.so.6").sinh, ctypes.c_void_p).value
lib = gradalog.load(f"double f(double x) {{ return ((double (*)(double)){address}UL)(x) + x; }}")
assert math.isclose(lib.f(2.0), math.sinh(2) + 2)
try:
    got = gradalog.grad(lib.f)(2.0)
except gradalog.Refusal:
    raise SystemExit(0) from None
assert math.isclose(got, math.cosh(2) + 1), got
