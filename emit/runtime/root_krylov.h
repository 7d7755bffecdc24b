// Solves with a Jacobian from its products alone: conjugate gradients, and restarted GMRES.

typedef struct {
  Jacobian *jacobian;
  Product *product;
  double goal;  // for the norm of what is left of the right-hand side
  double norm;  // roughly, that of the matrix
} System;

// Adds to `x` a step that makes `left`, which is b - A x, smaller. It uses `left` up.
typedef void Method(System *, double *left, double *x);

static void conjugate_gradients(System *s, double *left, double *x) {
  size_t n = s->jacobian->n;
  double *direction = room(n, 2 * sizeof(double)), *image = direction + n;
  double square = dot(n, left, left), most = 1e16 * square;
  memcpy(direction, left, n * sizeof(double));
  for (size_t k = 0; k < 8 * n + 200 && square > s->goal * s->goal && square < most; k++) {
    s->product(s->jacobian, direction, image);
    double step = square / dot(n, direction, image), before = square;
    if (!(ABS(step) <= DBL_MAX)) break;
    add_multiple(n, step, direction, x), add_multiple(n, -step, image, left);
    square = dot(n, left, left);
    EACH(i, n) direction[i] = left[i] + square / before * direction[i];
  }
  free(direction);
}

// One cycle. Givens rotations keep the projected matrix triangular.
static void gmres(System *s, double *left, double *x) {
  enum { CYCLE = 60 };
  size_t n = s->jacobian->n, count = 0;
  double *basis = room(n, (CYCLE + 1) * sizeof(double));
  double(*columns)[CYCLE] = room(CYCLE, sizeof *columns), cosines[CYCLE], sines[CYCLE];
  double right[CYCLE + 1] = {norm(n, left)};
  add_multiple(n, 1 / right[0], left, basis);
  for (size_t k = 0; k < CYCLE && ABS(right[k]) > s->goal; count = ++k) {
    double *next = basis + (k + 1) * n, *column = columns[k];
    s->product(s->jacobian, basis + k * n, next);
    EACH(i, k + 1) {
      column[i] = dot(n, next, basis + i * n);
      add_multiple(n, -column[i], basis + i * n, next);
    }
    double below = norm(n, next);
    if (below > 0) EACH(i, n) next[i] /= below;
    EACH(i, k) {
      double upper = column[i], lower = column[i + 1];
      column[i] = cosines[i] * upper + sines[i] * lower;
      column[i + 1] = cosines[i] * lower - sines[i] * upper;
    }
    double diagonal = __builtin_sqrt(column[k] * column[k] + below * below);
    if (!(diagonal > s->jacobian->epsilon * s->norm)) break;
    cosines[k] = column[k] / diagonal, sines[k] = below / diagonal, column[k] = diagonal;
    right[k + 1] = -sines[k] * right[k], right[k] *= cosines[k];
  }
  while (count--) {
    double weight = right[count] / columns[count][count];
    add_multiple(count, -weight, columns[count], right);
    add_multiple(n, weight, basis + count * n, x);
  }
  free(basis), free(columns);
}

// The sizes of the matrix's rows, roughly. `noise` and `image` are scratch.
static void size_rows(Jacobian *j, Product *product, double *sizes, double *noise, double *image) {
  EACH(probe, 4) {
    scatter_noise(j->n, noise, 4 + probe);
    product(j, noise, image);
    EACH(i, j->n) sizes[i] += ABS(image[i]) / 6;  // The noise has a mean size of 1.5.
  }
}

// A norm overlooks the equations whose units make them small.
static bool meets_each_row(size_t n, const double *left, const double *sizes, double bound) {
  EACH(i, n) if (!(ABS(left[i]) <= bound * sizes[i])) return false;
  return true;
}

// Solves in place, until what is left of `v` is `accuracy` times its size, or is rounding error.
// Gives up, and leaves `v` alone, once a round of the method leaves more than the part `patience`.
static bool iterate(Jacobian *j, Product *product, Method *method, double patience, double accuracy,
                    double *v) {
  size_t n = j->n;
  double *b = room(n, 4 * sizeof(double)), *x = b + n, *left = x + n, *sizes = left + n;
  size_rows(j, product, sizes, b, left);
  System system = {j, product, 0, norm(n, sizes) / __builtin_sqrt(n)};
  double scale = largest(n, v), row_accuracy = 1e3 * accuracy + __builtin_sqrt(j->epsilon);
  EACH(i, n) left[i] = b[i] = v[i] / scale;
  double start = norm(n, b), size = start, before;
  system.goal = accuracy * start / 2;
  bool is_solved;
  do {
    method(&system, left, x);
    product(j, x, left);
    EACH(i, n) left[i] = b[i] - left[i];
    before = size, size = norm(n, left);
    // A singular matrix would let `x` grow until any error passed for rounding.
    bool is_rounding = size <= 4 * j->epsilon * system.norm * norm(n, x) &&
                       size <= 16 * __builtin_sqrt(j->epsilon) * start;
    is_solved = (size <= accuracy * start || is_rounding) &&
                meets_each_row(n, left, sizes, row_accuracy * largest(n, x));
  } while (!is_solved && size <= patience * before);
  if (is_solved) EACH(i, n) v[i] = x[i] * scale;
  free(b);
  return is_solved;
}
