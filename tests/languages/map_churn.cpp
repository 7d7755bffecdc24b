// Thousands of inserts and erases rebalance a std::map. A derivative does that with bodies of its
// own, and must leave what the library's functions leave. The result is linear in x.
#include "../programs/expect.h"
#include <map>

struct pair {
  double value, slope;
};
extern int enzyme_primal_return;
pair __enzyme_autodiff(void *, ...);

static double churn(double x, unsigned state) {
  std::map<int, double> table;
  for (int step = 0; step < 5000; step++) {
    state = state * 1664525 + 1013904223;
    const int key = (state >> 16) % 300;
    if (state >> 30)
      table[key] += x * (step % 7);
    else if (auto found = table.lower_bound(key); found != table.end())
      table.erase(found);
  }
  double sum = 0;
  int rank = 0;
  for (const auto &[key, value] : table) sum += ++rank * value + key * x;
  for (auto each = table.rbegin(); each != table.rend(); ++each) sum += ++rank * each->second;
  return sum;
}

int main() {
  for (unsigned seed = 1; seed <= 5; seed++) {
    const pair got = __enzyme_autodiff((void *)churn, enzyme_primal_return, 0.5, seed);
    EXPECT(got.value, churn(0.5, seed));
    EXPECT(got.slope, churn(1, seed));
  }
}
