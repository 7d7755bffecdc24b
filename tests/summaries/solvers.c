// A library that takes callbacks, which the tests build with a plain compiler.

// The midpoint rule.
double integrate(double (*f)(double, void *), void *data, double end) {
  double sum = 0;
  for (int i = 0; i < 8; i++) sum += f(end * (i + 0.5) / 8, data) * end / 8;
  return sum;
}

// One step of Euler's method.
int advance(int (*rates)(int, const double *, double *, void *), void *data, int n, double *y) {
  double k[8];
  int status = rates(n, y, k, data);
  for (int i = 0; i < n; i++) y[i] += 0.1 * k[i];
  return status;
}
