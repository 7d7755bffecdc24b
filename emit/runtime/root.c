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

// `forward` and `reverse` are the halves of split mode. Without them, a root that `outlasts` its
// solver's call must be factorised.
DEFINE("root.open",
       NOINLINE Root *open_root(size_t n, size_t element, void *frame, const void *x,
                                const void *residual, double tolerance, const char *messages,
                                Tangent *tangent, Half *forward, Half *reverse, int outlasts)) {
  Root *root = room(1, sizeof *root);
  Jacobian *j = &root->jacobian;
  size_t size = n * element;
  char *arrays = memcpy(room(4, size), x, size);
  double epsilon = element == sizeof(double) ? DBL_EPSILON : FLT_EPSILON;
  *j = (Jacobian){n, element, epsilon, frame, arrays, arrays + size, arrays + 2 * size,
                  arrays + 3 * size, tangent, reverse};
  bool needs_factors = outlasts && !forward;
  Fault fault = take_factors(root, multiply, needs_factors ? MOST_ENTRIES / n : LONGEST_CHEAP_ROW);
  if (fault == TOO_WIDE && !needs_factors) fault = NONE, root->is_symmetric = is_symmetric(j);
  root->fault = fault ? fault : judge(root, residual, tolerance);
  root->messages = messages;
  if (root->fault || root->band.entries) forget(j);
  else if (outlasts) record(j, forward);
  return root;
}

DEFINE("root.close", NOINLINE void close_root(Root *root)) {
  forget(&root->jacobian), drop_band(&root->band), free(root);
}

// Multiplies `v` by the inverse of the Jacobian, or of its transpose. The function's own `v` is a
// residual less its value, which is zero whatever it holds.
DEFINE("root.solve", NOINLINE void solve(uintptr_t handle, Solve how, size_t n, double *v)) {
  Root *root = (Root *)handle;
  if (how == OF_ZERO) memset(v, 0, n * sizeof *v);
  if (how == OF_ZERO || largest(n, v) == 0) return;
  if (!root->fault) root->fault = solve_system(root, how, 16 * root->jacobian.epsilon, v);
  if (!root->fault) return;
  const char *message = root->messages;
  for (Fault each = NO_ROOT; each < root->fault; each++) message += strlen(message) + 1;
  if (how == NOW) close_root(root);  // Python goes on after a stop. Later, a tape does this.
  stop_if(true, message);
}

// These only tell the rules something.
DEFINE("root.constant", INLINE double constant(double value)) { return value; }
DEFINE("root.order", INLINE size_t order(size_t count)) { return count; }
DEFINE("root.passive", INLINE void passive(void)) {}
