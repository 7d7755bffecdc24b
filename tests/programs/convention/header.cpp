// Enzyme's interface for C++, which needs no flag.
#include "../expect.h"
#include <array>
#include <enzyme/enzyme>
#include <vector>

using namespace enzyme;

struct Point { double x, y; int label; };
struct Series {
  double *terms;
  long count;
  explicit Series(long n) : terms(new double[n]()), count(n) {}
  Series(Series &&other) : terms(other.terms), count(other.count) { other.terms = nullptr; }
  ~Series() { delete[] terms; }
};

static double mixed(Point p, const std::vector<double> &v, float scale, int power, double *total) {
  *total += v[1] * v[1];
  return p.label * scale * p.x * p.y * pow(v[0], power);
}
static double cube(double x) { return x * x * x; }
static double slope(double x) { return get<0>(get<0>(autodiff<Reverse>(cube, Active{x}))); }
static Series powers(double x) {
  Series series(2);
  series.terms[0] = x, series.terms[1] = x * x;
  return series;
}

int main() {
  std::vector<double> v{2, 5}, dv{0, 0};
  double total = 0, seed = 0.5;
  auto [adjoints, value] = autodiff<ReverseWithPrimal>(
      mixed, Active{Point{3, 4, 2}}, Duplicated<const std::vector<double> &>{v, dv}, Active{0.5f},
      Const{3}, DuplicatedNoNeed{&total, &seed});
  auto [dp, dscale] = adjoints;
  EXPECT(value, 96), EXPECT(total, 25);
  EXPECT(dp.x, 32), EXPECT(dp.y, 24), EXPECT(dscale, 192), EXPECT(dv[0], 144), EXPECT(dv[1], 5);

  auto [first, second] = autodiff<Forward, Duplicated<double>>(&slope, Duplicated{2.0, 1.0});
  EXPECT(first, 12), EXPECT(second, 12);

  auto scaled = [&v](const std::array<double, 2> &a) { return std::array{v[0] * a[1], a[0] * a[0]}; };
  auto tangent = get<0>(autodiff<Forward>(scaled, Duplicated{std::array{3.0, 4.0}, {1.0, 10.0}}));
  EXPECT(tangent[0], 20), EXPECT(tangent[1], 6);

  Series slopes = get<0>(autodiff<Forward>(powers, Duplicated{3.0, 1.0}));
  EXPECT(slopes.count, 2), EXPECT(slopes.terms[0], 1), EXPECT(slopes.terms[1], 6);

  auto both = __enzyme_autodiff<tuple<double, double>>((void *)cube, enzyme_primal_return, 2.0);
  EXPECT(get<0>(both), 8), EXPECT(get<1>(both), 12);
}
