#include <cmath>
#include <vector>
#include <stdexcept>
namespace model {
struct Solver {
  std::vector<double> z = std::vector<double>(4, 0.0);
  int iterations = 0;
  void solve(const double *x) {
    while (true) {  // fixed point of model::Solver::solve
      std::vector<double> next(z.size());
      double change = 0;
      for (size_t i = 0; i < z.size(); i++) {
        next[i] = x[i] + 0.4 * std::sin(z.at((i + 1) % 4)) * x[i + 4];
        change += std::abs(next[i] - z[i]);
      }
      if (change < 1e-14) break;
      if (++iterations > 100000) throw std::runtime_error("no convergence");
      for (size_t i = 0; i < z.size(); i++) z[i] = next[i];
    }
  }
};
}
static double swapped(const double *x) {
  std::vector<double> a(4), b(4);
  for (int k = 0; k < 101; k++) {  // fixed point of swapped
    for (int i = 0; i < 4; i++) b[i] = x[i] + 0.5 * std::cos(a[3 - i]);
    a.swap(b);
  }
  return a[1];
}
extern "C" void kernel(const double *x, double *y) {
  model::Solver s;
  s.solve(x); s.solve(x);
  y[0] = s.z[0]; y[1] = s.z[1] * s.z[2]; y[2] = swapped(x); y[3] = s.z[3];
}
