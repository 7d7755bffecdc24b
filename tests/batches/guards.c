// A lane that is off does not load, store, divide or call; effects keep the order of the lanes.
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "../programs/expect.h"

typedef struct { double lane[4]; } four;
extern int enzyme_width, enzyme_scalar;
four __enzyme_batch(void *, ...);

static double share(int total, int parts, const double *bonus, int *left) {
  double result = bonus ? *bonus : 0;
  if (parts == 0 || (parts == -1 && total == INT_MIN)) return result - 1;
  if (left) *left = total % parts;
  return result + total / parts;
}

static double safe_log(double x) { return x > 0 ? log(x) + sqrt(x) : 0; }
static double root(double x) { return sqrt(x); }
static double length(const char *text) { return text ? strlen(text) : -1.0; }

static char order[16];
static double note(double x) {
  x = x * x + 1;
  sprintf(order + strlen(order), "%g ", x);
  return x / 2;
}

int main(void) {
  volatile int zero = 0, least = INT_MIN, minus = -1;
  double bonus = 0.5, *volatile no_bonus = NULL;
  int left[3] = {99, 99, 99}, *volatile nowhere = NULL;
  four r = __enzyme_batch(share, enzyme_width, 4, 17, 17, least, 17, 5, zero, minus, 7, no_bonus,
                          &bonus, no_bonus, &bonus, left, left + 1, left + 2, nowhere);
  EXPECT(r.lane[0] + 10 * r.lane[1] + 100 * r.lane[2] + 1000 * r.lane[3], 3 - 5 - 100 + 2500);
  EXPECT(left[0] + left[1] + left[2], 2 + 99 + 99);

  errno = 0;
  r = __enzyme_batch(safe_log, enzyme_width, 4, 1.0 + zero, -1.0 + zero, 0.0 + zero, 1.0 + zero);
  EXPECT(errno, 0);
  EXPECT(r.lane[0] + r.lane[1], 1);
  r = __enzyme_batch(root, enzyme_width, 4, 4.0 + zero, -1.0 + zero, 0.0 + zero, 1.0 + zero);
  EXPECT(errno == EDOM && isnan(r.lane[1]) && r.lane[0] == 2, 1);

  r = __enzyme_batch(length, enzyme_width, 4, "one", nowhere, "", "three");
  EXPECT(r.lane[0] * r.lane[1] * r.lane[3] + r.lane[2], -15);

  r = __enzyme_batch(note, enzyme_width, 4, 3.0, 1.0, 0.0, 2.0);
  EXPECT(strcmp(order, "10 2 1 5 "), 0);
  EXPECT(r.lane[0] + r.lane[3], 7.5);
}
