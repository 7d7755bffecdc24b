// Members that are swapped, cleared and grown, a local vector, and a stream with manipulators. The
// variable index into `flux` leaves the rules unsure which members are pointers.
#include <iomanip>
#include <iostream>
#include <vector>

struct Solver {
  std::vector<double> u, next, flux[2];
  double time = 0;

  __attribute__((noinline)) void step(int parity) {
    int n = u.size();
    std::vector<double> &own = flux[parity], mobility(n);
    own.clear();
    for (int i = 0; i < n; i++) mobility[i] = 1 / (1 + u[i] * u[i]);
    for (int i = 0; i < n - 1; i++) own.push_back(mobility[i] * (u[i + 1] - u[i]));
    next.resize(n);
    for (int i = 0; i < n; i++) next[i] = i && i < n - 1 ? u[i] + 1e-3 * (own[i] - own[i - 1]) : u[i];
    u.swap(next);
    time += mobility[1];
  }
};

__attribute__((noinline)) static std::ostream &operator<<(std::ostream &out, const Solver &solver) {
  return out << std::setw(12) << std::fixed << solver.time;
}

static double model(int n, int steps, const double *x) {
  Solver solver{{x, x + n}};
  for (int step = 0; step < steps; step++) {
    solver.step(step % 2);
    if (step % 500 == 0) std::cout << solver << ' ' << step << std::endl;
  }
  double total = solver.time;
  for (double each : solver.u) total += each * each;
  return total;
}

#include "check.h"
