// Floats behind an exception's pointers. With an argument, one leads to the caller's array, whose
// shadow the handler cannot find, and the program stops.
#include <vector>

#include "../programs/expect.h"

void __enzyme_autodiff(void *, ...);
extern int enzyme_const;

struct Owning { std::vector<double> last; };
struct Pointing { int step; double *state; };

__attribute__((noinline)) static void fail(int which, double *state) {
  if (which == 0) throw Owning{{state[0] * state[1], state[1]}};
  if (which == 1) throw Pointing{1, state};
  if (which == 2) throw state;
}

static double f(int which, double *x) {
  double state[] = {x[0] * x[0], x[1]};
  try {
    if (which == 3) throw Pointing{0, x};
    fail(which, state);
    return 0;
  } catch (Owning &error) {
    std::vector<double> taken = std::move(error.last);
    return taken[0] * taken[1];
  } catch (Pointing error) {
    error.state[1] *= error.state[0];
    return state[1];
  } catch (double *pointer) {
    return pointer[0] + pointer[1];
  }
}

int main(int count, char **) {
  const double expected[][2] = {{36, 24}, {12, 4}, {4, 1}};
  for (int which = 0; which < 3; which++) {
    double x[] = {2, 3}, dx[] = {0, 0};
    __enzyme_autodiff((void *)f, enzyme_const, count > 1 ? 3 : which, x, dx);
    EXPECT(dx[0], expected[which][0]);
    EXPECT(dx[1], expected[which][1]);
  }
}
