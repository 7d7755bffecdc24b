// Eigen's everyday functions of arrays, at the points where its own code takes short cuts too.
#ifdef SINGLE
#define STEP 0x1p-9
#define TOLERANCE 2e-3
using Real = float;
#else
#define STEP 1e-5
#define TOLERANCE 1e-7
using Real = double;
#endif
#include "check.h"
#include <Eigen/Core>

using Array = Eigen::Array<Real, 8, 1>;

static int kernel(const double *x, double *y) {
  double *out = y;
  auto put = [&](const Array &values) {
    for (Real value : values) *out++ = value;
  };
  Array a, b, zero;
  for (int i = 0; i < 8; i++) a[i] = x[i], b[i] = x[i + 8], zero[i] = x[i] - point[i];
  put(a.max(b) * a.min(1) * (a - b).abs() * b.maxCoeff() / a.minCoeff());
  put((a > b).select(a * a, b));
  put((a - b).exp() + a.log() + b.sqrt() + b.rsqrt());
  put((a - b).tanh() + a.sin() * b.cos() + (a - 1).logistic());
  put(a.pow(b) + b.pow(Real(2.5)));
  put((zero + 1).pow(b) + b.pow(zero + 1) + (-zero).sin() + zero.expm1() + zero.log1p());
  put((a * 3).floor() * b + (b * 2.5).round() * a + (a * 3).ceil() + (a * 3).rint() * a);
  return out - y;
}

int main() { return check(); }
