# Assigning to a library's attribute that names a C global sets that global.
# It is never accepted and ignored.
import gradalog

lib = gradalog.load("double stiffness = 2; double energy(double x) { return stiffness * x * x; }")
lib.stiffness = 10.0
got = gradalog.grad(lib.energy)(1.0)
assert got == 20, got
