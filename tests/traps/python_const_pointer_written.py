"""A transformed function changes none of its arguments, even where C casts const away."""

import numpy as np

import gradalog

lib = gradalog.load("""
static void normalise(double *w, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += w[i];
    for (int i = 0; i < n; i++) w[i] /= sum;
}
double first_share(const double *w, int n) {
    normalise((double *)w, n);
    return w[0];
}""")
w = np.array([1.0, 3.0])
slopes = [gradalog.grad(lib.first_share)(w, 2) for _ in range(2)]
print(f"w is {w}, want [1 3]; gradients {slopes}, want [0.1875 -0.0625] twice")
assert list(w) == [1, 3] and np.allclose(slopes, [3 / 16, -1 / 16])
