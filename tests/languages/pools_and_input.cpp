// Blocks that a pool lends, a float that is read over one with a derivative, and a parameter
// whose address is taken.
#include <cmath>
#include <memory>
#include <memory_resource>
#include <sstream>
#include <vector>

extern "C" void kernel(const double *x, double *y) {
  std::pmr::monotonic_buffer_resource arena;
  auto shared = std::make_shared<std::vector<double>>(x, x + 4);
  for (int k = 0; k < 4; k++) {
    std::pmr::vector<double> powers(3, (*shared)[k], &arena);
    for (int i = 1; i < 3; i++) powers[i] *= std::sin(powers[i - 1]);
    y[k] = powers[2] * x[4 + k];
  }
  double read = x[0], unread = x[1];
  std::istringstream("2.5") >> read >> unread;
  y[0] += read * unread;
}
