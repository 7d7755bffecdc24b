// Exceptions that the differentiated function catches itself. With an argument, one comes from an
// allocator, and the program stops.
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "../programs/expect.h"

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_const;

struct Tagged { virtual ~Tagged() = default; long tag = 7; };
struct Diverged : Tagged, std::runtime_error {
  double residual;
  explicit Diverged(double residual) : std::runtime_error("diverged"), residual(residual) {}
};

struct Doubler {
  double &value;
  ~Doubler() { value *= 2; }
};

__attribute__((noinline)) static double checked_root(double x) {
  if (x < 0) throw Diverged(x * x * x);
  return sqrt(x);
}

__attribute__((noinline)) static double descend(int depth, double &x) {
  Doubler on_the_way_out{x};
  auto held = std::make_unique<double>(x);
  if (depth == 0) throw depth;
  return *held * descend(depth - 1, x);
}

struct Model { virtual double at(double x) const = 0; };
struct Root : Model { double at(double x) const override { return checked_root(x); } };
struct Square : Model { double at(double x) const override { return x * x; } };

static double f(int which, double x) {
  double kept = x;
  try {
    switch (which) {
      case 0: return checked_root(x);
      case 1: return descend(2, kept);
      case 2: return std::vector<double>{x, x * x}.at(x > 0 ? 1 : 2);
      case 3:
        try {
          return checked_root(x);
        } catch (...) {
          try { throw 1.5f; } catch (float factor) { kept *= factor; }
          throw;
        }
      case 4: {
        std::exception_ptr first;
        for (double start : {x, -2 * x}) {
          try { kept += checked_root(start); } catch (...) { first = std::current_exception(); }
        }
        std::rethrow_exception(first);
      }
      case 5: {
        Root root;
        Square square;
        const Model *models[] = {&root, &square};
        try { return models[x < -5]->at(x); } catch (const std::exception &error) {
          return x * std::string(error.what()).size();
        }
      }
      case 6: return x * std::stod(x > 0 ? "2.5" : "none");
      case 7: throw "to the caller";
      default: return x * std::vector<double>(1ul << 59, x)[which];
    }
  } catch (int) {
    return kept * x;
  } catch (const Diverged &error) {
    return kept * error.residual + error.tag;
  } catch (const std::logic_error &) {
    return sin(x);
  } catch (const std::bad_alloc &) {
    return 0;
  }
}

static double slope(int which, double x) {
#ifdef FORWARD
  return __enzyme_fwddiff((void *)f, enzyme_const, which, x, 1.0);
#else
  return __enzyme_autodiff((void *)f, enzyme_const, which, x);
#endif
}

int main(int count, char **) {
  EXPECT(slope(0, 4), 0.25);
  EXPECT(slope(0, -2), -32);
  EXPECT(slope(1, 3), 48);
  EXPECT(slope(2, 3), 6);
  EXPECT(slope(2, -3), cos(3.0));
  EXPECT(slope(3, -2), -48);
  EXPECT(slope(4, -2), (1 - 0.5) * -8);
  EXPECT(slope(4, 4), (1 + 0.25) * -512 + 6 * -384);
  EXPECT(slope(5, -2), 8);
  EXPECT(slope(5, -6), -12);
  EXPECT(slope(6, 1), 2.5);
  EXPECT(slope(6, -1), cos(1.0));
  try {
    return slope(7 + (count > 1), 1) + 1;
  } catch (const char *) {
    EXPECT(std::uncaught_exceptions() + bool(std::current_exception()), 1);
  }
}
