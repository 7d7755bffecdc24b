// Records with a string and a closure, whose captures differ: in place, on the heap, by reference.
#include <functional>
#include <queue>
#include <string>
#include <vector>

struct Event {
  int tick;
  std::string label;
  std::function<void()> action;
  bool operator<(const Event &other) const { return tick > other.tick; }
};

extern "C" void kernel(const double *x, double *y) {
  std::priority_queue<Event> queue;
  std::vector<double> samples;
  double level = x[7];
  for (int i = 0; i < 4; i++) {
    queue.push({7 * i % 4 * 2, "dose", [&, dose = x[i]] { level = level * x[4] + dose; }});
    queue.push({2 * i + 1, "sample", [x, &level] { level *= x[5]; }});
  }
  for (; !queue.empty(); queue.pop()) {
    queue.top().action();
    samples.push_back(level);
  }
  for (int i = 0; i < 4; i++) y[i] = samples[2 * i + 1];
}
