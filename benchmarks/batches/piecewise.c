// The scaled complementary error function exp(x^2) erfc(x), in three pieces: a power series, a
// continued fraction and an asymptotic expansion. Each lane is in any of them with equal chance.
#define COUNT 24

static const double ROOT_PI = 1.7724538509055160273;

static double kernel(double a, double b, int terms) {
  double x = a < 1.0 / 3 ? 1.5 * b : a < 2.0 / 3 ? 1.5 + 20 * b : 21.5 + 100 * b;
  if (x < 1.5) {
    double even = 1, odd = 2 * x / ROOT_PI, sum = even - odd;
    for (int n = 1; n < terms; n++) {
      even *= x * x * (1.0 / n);
      odd *= x * x * (1.0 / (n + 0.5));
      sum += even - odd;
    }
    return sum;
  }
  if (x < 21.5) {
    double fraction = x;
    for (int n = terms; n > 0; n--) fraction = x + 0.5 * n / fraction;
    return 1 / (ROOT_PI * fraction);
  }
  double t = 1 / (2 * x * x);
  return (1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t)))) / (ROOT_PI * x);
}

#include "harness.h"
