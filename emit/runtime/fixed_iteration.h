// For fixed.c: how often the derivative of a pass must be repeated, until it has converged.
#include <stdio.h>

#include "runtime.h"

// Of a byte of the state, or of its shadow.
enum Mark {
  WRITTEN = 1,
  STEERS = 2,    // of an address or an index
  BORN = 4,      // the byte has been allocated in a pass, so it is no state
  UNFREED = 128,  // a block starts here that the pass is yet to free
  FLOAT = 8, DOUBLE = 16, LONG_DOUBLE = FLOAT | DOUBLE,  // a derivative starts here
  RECENT = 32,   // that derivative was written in this pass
  COUNTS = 64,   // of a counter
  ANCHORS = STEERS | COUNTS,  // of one that says where the state is
};
enum Phase { STARTING, APPROACHING, AT_SOLUTION, SETTLING, PROBING, REPEATING };

typedef struct { void *place; double peak; unsigned char marks; } Derivative;

// A linear iteration on the derivatives of the state, which must forget its start.
typedef struct {
  const char *origin;
  enum Phase phase;
  bool is_nested, is_single;
  int64_t patience, passes, idle;
  double least_size, least_ratio, step;
  size_t count;
  Derivative derivatives[];
} Iteration;

#define TOLERANCE 1e-3  // as for a root finder

#define NOT_STATIONARY                                                                          \
  "; each iteration must apply the same contraction to all that the loop carries. For conjugate " \
  "gradients, bisection or a line search, give the solver a `root_finder` rule"

COLD static void stop(const char *origin, const char *cause) {
  char text[1024];
  snprintf(text, sizeof text, "gradalog: the fixed-point loop at %s: %s\n", origin, cause);
  stop_if(true, text);
}

#define FOR_EACH(each, iteration) \
  for (Derivative *each = iteration->derivatives, *end = each + iteration->count; \
       each < end; each++)

typedef float Float __attribute__((aligned(1)));
typedef double Double __attribute__((aligned(1)));
typedef long double LongDouble __attribute__((aligned(1)));

INLINE static double float_at(const void *place, unsigned char kind) {
  return kind == DOUBLE  ? *(Double *)place
         : kind == FLOAT ? *(Float *)place
                         : (double)*(LongDouble *)place;
}

INLINE static double size_of(const Derivative *each) {
  return __builtin_fabs(float_at(each->place, each->marks & LONG_DOUBLE));
}

INLINE static void set(Derivative *each, double value) {
  unsigned char kind = each->marks & LONG_DOUBLE;
  if (kind == DOUBLE) *(Double *)each->place = value;
  else if (kind == FLOAT) *(Float *)each->place = value;
  else *(LongDouble *)each->place = value;
}

// Starts from numbers of this size that have no pattern, and so have a part in every direction.
static void restart(Iteration *iteration, enum Phase phase, double size) {
  uint64_t random = 0;
  FOR_EACH(each, iteration) {
    random = random * 6364136223846793005u + 1442695040888963407u;
    set(each, size * (0.5 + (random >> 11) * 0x1p-53));
    each->peak = 0;
  }
  iteration->phase = phase;
}

#define LEFT_OUT                                                                              \
  "an iteration at the solution does not write all that the others write, so the start would " \
  "count" NOT_STATIONARY

// The steps that are yet to come shrink as the derivatives did, which gives their sum.
static void require_solution(const Iteration *iteration) {
  double steps = 1 + iteration->passes / (iteration->is_single ? 17.0 : 37.0);
  if (iteration->passes && iteration->step * steps > TOLERANCE)
    stop(iteration->origin, "it ends before it has converged; allow more iterations, or drop the "
                            "row for the derivative of those that ran");
}

// Each derivative is held to its own greatest size, since their units differ. Nothing is
// subtracted, so rounding sets no floor.
static bool has_died_away(Iteration *iteration) {
  double size = 0, ratio = 0, least = iteration->is_single ? 0x1p-122 : 0x1p-1000;
  FOR_EACH(each, iteration) {
    double own = size_of(each);
    if (!(own <= __DBL_MAX__))
      stop(iteration->origin, "its derivative is not finite at the solution" NOT_STATIONARY);
    if (own <= least) continue;
    if (!(each->marks & RECENT)) stop(iteration->origin, LEFT_OUT);
    if (own > each->peak) each->peak = own;
    if (own > size) size = own;
    if (own > ratio * each->peak) ratio = own / each->peak;
  }
  if (ratio <= (iteration->is_single ? 0x1p-25 : 0x1p-54)) return require_solution(iteration), true;
  bool is_first = !iteration->passes++, has_advanced = is_first;
  if (is_first || size < 0.99 * iteration->least_size)
    iteration->least_size = size, has_advanced = true;
  if (is_first || ratio < 0.99 * iteration->least_ratio)
    iteration->least_ratio = ratio, has_advanced = true;
  iteration->idle = has_advanced ? 0 : iteration->idle + 1;
  if (iteration->idle > iteration->patience)
    stop(iteration->origin, "its derivative does not converge" NOT_STATIONARY);
  return false;
}

// Forward mode first counts the passes in which a start is forgotten. Beside one so large, the
// true tangents are nothing.
static void start_probe(Iteration *iteration) {
  double largest = 1;
  FOR_EACH(each, iteration)
    if (size_of(each) > largest && size_of(each) <= __DBL_MAX__) largest = size_of(each);
  restart(iteration, PROBING, largest * (iteration->is_single ? 0x1p50 : 0x1p100));
}

// Then as many run from zero. A further derivative must forget that large start too.
static bool repeats(Iteration *iteration) {
  if (iteration->phase == PROBING) {
    if (!has_died_away(iteration)) return true;
    restart(iteration, REPEATING, 0);
    iteration->passes = (iteration->passes + 1) * (iteration->is_nested ? 5 : 1);
  }
  return iteration->passes-- > 0;
}

// Whether to go back through the pass once more. A further derivative of these adjoints may die
// away more slowly than they do, so for that a start too small to count is followed as well.
DEFINE("fixed.again", NOINLINE bool again(Iteration *iteration)) {
  if (iteration->phase == SETTLING) {
    if (!has_died_away(iteration)) return true;
    bool probes = iteration->is_nested;
    restart(iteration, PROBING, !probes ? 0 : iteration->is_single ? 0x1p-90 : 0x1p-600);
    iteration->passes = 0;
    if (probes) FOR_EACH(each, iteration) if (!(each->marks & RECENT)) set(each, 0);
  }
  if (iteration->is_nested && repeats(iteration)) return true;
  // The pass of a solver around this one is reversed many times.
  restart(iteration, SETTLING, 0);
  iteration->passes = 0;
  return false;
}
