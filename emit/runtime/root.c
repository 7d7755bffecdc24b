// The linear solves in the derivative of a root. emit/roots.py writes their calls.
//
// A small or narrowly banded Jacobian is factorised at once. Any other is used through its
// products, and is factorised only where those fail.
#include "root_jacobian.h"
// These build on that.
#include "root_band.h"
#include "root_krylov.h"

enum { LONGEST_CHEAP_ROW = 49, MOST_ENTRIES = 1 << 25 };

// The messages are in this order, each ended by a null.
typedef enum { NONE, NO_ROOT, SINGULAR, NO_CONVERGENCE, TOO_WIDE } Fault;

// rules/library/bodies/roots.c has these too.
typedef enum { OF_ZERO, NOW, TRANSPOSED, LATER } Solve;

typedef struct {
  Jacobian jacobian;
  Band band;
  bool is_symmetric, is_too_wide;
  Fault fault;  // It stops the program only once a derivative flows through the root.
  const char *messages;
} Root;

static Fault take_factors(Root *root, Product *product, size_t longest) {
  root->band = find_band(&root->jacobian, product, longest);
  if (!root->band.entries) return TOO_WIDE;
  return factorise(&root->band, root->jacobian.epsilon) ? NONE : SINGULAR;
}

static Fault solve_system(Root *root, Solve how, double accuracy, double *v) {
  Jacobian *j = &root->jacobian;
  if (!root->band.entries) {
    Product *product = how == NOW ? multiply : multiply_transposed;
    bool has_products = how != LATER || root->is_symmetric;
    if (!(largest(j->n, v) <= DBL_MAX)) {
      EACH(i, j->n) v[i] = __builtin_nan("");
      return NONE;
    }
    if (root->is_symmetric && iterate(j, product, conjugate_gradients, 0.5, accuracy, v))
      return NONE;
    if (has_products && iterate(j, product, gmres, 0.7, accuracy, v)) return NONE;
    Fault fault = root->is_too_wide ? TOO_WIDE : take_factors(root, product, MOST_ENTRIES / j->n);
    if ((root->is_too_wide = fault == TOO_WIDE) && has_products)
      return iterate(j, product, gmres, 0.995, accuracy, v) ? NONE : NO_CONVERGENCE;
    if (fault) return fault;
  }
  substitute(&root->band, how == TRANSPOSED, v);
  return NONE;
}

// Towards a multiple root, each Newton step changes the Jacobian by a half or more, however close
// it starts. `step` is such a step, and `work` has room for two vectors.
static bool is_multiple(Jacobian *j, const double *root, const double *step, double *work) {
  size_t n = j->n;
  double *there = work, *here = work + n;
  EACH(i, n) here[i] = root[i] - step[i];
  narrow(j, here, j->root), multiply(j, step, there);
  narrow(j, root, j->root), multiply(j, step, here);  // last, for what the residual leaves behind
  add_multiple(n, -1, here, there);
  return largest(n, there) > 0.4 * largest(n, here);
}

// By the size of the Newton step from the root, which does not depend on the residual's units.
static Fault judge(Root *root, const void *residual, double tolerance) {
  enum { FEW = 8 };
  Jacobian *j = &root->jacobian;
  size_t n = j->n;
  double few[4 * FEW], *step = n <= FEW ? few : room(n, 4 * sizeof(double)), *x = step + n;
  widen(j, residual, step), widen(j, j->root, x);
  double left = largest(n, step), size = largest(n, x);
  Fault fault = left <= DBL_MAX ? NONE : NO_ROOT;
  if (!fault && left > 0) fault = solve_system(root, NOW, 1e-3, step);
  double distance = largest(n, step);
  if (!fault && !(distance <= tolerance * (size + tolerance))) fault = NO_ROOT;
  // A large system may well have some unknowns at a kink, which would look the same.
  if (!fault && n <= FEW && distance > 64 * j->epsilon * size && is_multiple(j, x, step, x + n))
    fault = SINGULAR;
  if (step != few) free(step);
  return fault;
}

static const char *message_of(const char *messages, Fault fault) {
  for (Fault each = NO_ROOT; each < fault; each++) messages += strlen(messages) + 1;
  return messages;
}

// Single unknowns come by the million, so only this is kept of one. It starts as a Root does.
typedef struct { size_t n; double slope; const char *message; } Single;

static Single *open_single(Root *root, const void *x, const void *residual, double tolerance) {
  Jacobian *j = &root->jacobian;
  double arrays[4] = {0}, slope, one = 1;
  place_arrays(j, (char *)arrays, x);
  multiply(j, &one, &slope);
  root->band = (Band){1, 0, 1, 0, &slope, &one, &one, &(size_t){0}};
  Fault fault = slope != 0 && ABS(slope) <= DBL_MAX ? judge(root, residual, tolerance) : SINGULAR;
  Single *single = malloc(sizeof *single);
  stop_if(!single, NO_ROOM_FOR_ROOT);
  *single = (Single){1, slope, fault ? message_of(root->messages, fault) : NULL};
  return single;
}

// `forward` and `reverse` are the halves of split mode. Without them, a root that `outlasts` its
// solver's call must be factorised.
DEFINE("root.open",
       NOINLINE void *open_root(size_t n, size_t element, void *frame, const void *x,
                                const void *residual, double tolerance, const char *messages,
                                Tangent *tangent, Half *forward, Half *reverse, int outlasts)) {
  double epsilon = element == sizeof(double) ? DBL_EPSILON : FLT_EPSILON;
  Root start = {{n, element, epsilon, frame, tangent, reverse}, .messages = messages};
  if (n == 1) return open_single(&start, x, residual, tolerance);
  Root *root = memcpy(room(1, sizeof start), &start, sizeof start);
  Jacobian *j = &root->jacobian;
  place_arrays(j, room(4, n * element), x);
  bool needs_factors = outlasts && !forward;
  Fault fault = take_factors(root, multiply, needs_factors ? MOST_ENTRIES / n : LONGEST_CHEAP_ROW);
  if (fault == TOO_WIDE && !needs_factors) fault = NONE, root->is_symmetric = is_symmetric(j);
  root->fault = fault ? fault : judge(root, residual, tolerance);
  if (root->fault || root->band.entries) forget(j);
  else if (outlasts) record(j, forward);
  return root;
}

DEFINE("root.close", NOINLINE void close_root(void *handle)) {
  Root *root = handle;
  if (*(size_t *)handle > 1) forget(&root->jacobian), drop_band(&root->band);
  free(handle);
}

// Multiplies `v` by the inverse of the Jacobian, or of its transpose. The function's own `v` is a
// residual less its value, which is zero whatever it holds.
DEFINE("root.solve", NOINLINE void solve(uintptr_t handle, Solve how, size_t n, double *v)) {
  if (how == OF_ZERO) memset(v, 0, n * sizeof *v);
  if (how == OF_ZERO || largest(n, v) == 0) return;
  const char *message;
  if (n == 1) {
    if (!(message = ((Single *)handle)->message)) *v /= ((Single *)handle)->slope;
  } else {
    Root *root = (Root *)handle;
    if (!root->fault) root->fault = solve_system(root, how, 16 * root->jacobian.epsilon, v);
    message = root->fault ? message_of(root->messages, root->fault) : NULL;
  }
  // Python goes on after a stop. At a later time, a tape has the duty to close the root.
  if (message && how == NOW) close_root((void *)handle);
  stop_if(message, message);
}

// These only tell the rules something.
DEFINE("root.constant", INLINE double constant(double value)) { return value; }
DEFINE("root.order", INLINE size_t order(size_t count)) { return count; }
DEFINE("root.passive", INLINE void passive(void)) {}
