"""Where a refusal starts, and how often it gives a cause."""

from running import write

SOURCE = """#include <algorithm>
namespace vendor { double smooth(double); struct Table { double at(double) const; }; }
double __enzyme_autodiff(void *, ...);
template <class T> void smooth_all(T *first, T *last) {
  std::transform(first, last, first, vendor::smooth);
}
double f(double x) {
  double v[2] = {x, 2 * x};
  smooth_all(v, v + 2);
  x = vendor::smooth(v[0]);
  return vendor::Table().at(vendor::smooth(x + v[1]));
}
int main() { return __enzyme_autodiff((void *)f, 1.0); }
"""


def test_each_cause_stands_once_at_the_users_own_line(gradalog):
    outcome = gradalog("cc", "-O2", write("case.cpp", SOURCE)).refused(
        r"^gradalog: error: case\.cpp:5: in `smooth_all`: .* through `vendor::smooth\(double\)`",
        r"inside `transform`; called from `f` at case\.cpp:9; also at case\.cpp:10, case\.cpp:11\n",
        r"\ncase\.cpp:11: in `f`: a derivative flows through `vendor::Table::at\(double\) const`",
    )
    assert outcome.err.count(": in `") == 2
    assert "stl_algo" not in outcome.err
