// Prints the force on each mass. The function that is differentiated is in a static library.
#include <iostream>
#include <vector>

extern "C" double energy(const double *position, int n);
extern "C" void __enzyme_autodiff(void *, ...);

int main() {
  std::vector<double> position{0, 1.5, 4}, slope(3);
  __enzyme_autodiff((void *)energy, position.data(), slope.data(), 3);
  for (double each : slope) std::cout << -each << '\n';
}
