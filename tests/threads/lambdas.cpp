// Threads with closures, started and joined in each step of a time loop.
#include <cmath>
#include <mutex>
#include <thread>
#include <vector>

extern "C" void kernel(const double *x, double *y) {
  std::vector<double> cells(x, x + 8);
  std::mutex lock;
  for (int step = 0; step < 3; step++) {
    double total = 0;
    auto work = [&](int first) {
      double sum = 0;
      for (size_t i = first; i < cells.size(); i += 3) sum += cells[i] = std::sin(cells[i] * x[0]);
      std::lock_guard<std::mutex> guard(lock);
      total += sum * sum;
    };
    std::vector<std::thread> threads;
    for (int t = 1; t < 3; t++) threads.emplace_back(work, t);
    work(0);
    for (auto &each : threads) each.join();
    cells[step] += 0.1 * total;
  }
  for (int k = 0; k < 4; k++) y[k] = cells[k] * cells[k + 4];
}
