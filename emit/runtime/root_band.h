// A Jacobian's LU factors, where its entries lie in a band. A dense matrix is the widest band.

typedef struct {
  size_t n, reach;      // No entry is further than `reach` from the diagonal.
  size_t pitch, shift;  // Pivoting fills in as much again on the right.
  double *entries, *row_scales, *column_scales;
  size_t *pivots;
  bool is_transposed;
} Band;

#define AT(band, row, column) (band)->entries[(row) * (band)->pitch + (column) + (band)->shift]
#define WITHIN(i, middle, before, after, n) \
  for (size_t i = SATURATED_DIFFERENCE(middle, before); i < MIN((middle) + (after) + 1, n); i++)

static size_t row_length(size_t n, size_t reach) { return MIN(3 * reach + 1, n); }

static Band empty_band(size_t n, size_t reach) {
  size_t length = row_length(n, reach);
  double *scales = room(n, (length + 3) * sizeof(double));
  bool is_dense = length == n;
  return (Band){n, is_dense ? n - 1 : reach, is_dense ? n : 3 * reach, is_dense ? 0 : reach,
                scales + 3 * n, scales, scales + n, (size_t *)(scales + 2 * n)};
}

static void drop_band(Band *band) {
  free(band->row_scales);
  *band = (Band){0};
}

// Columns that share no row come from one product. `given` and `result` are scratch.
static void assemble(Band *band, Jacobian *j, Product *product, double *given, double *result) {
  size_t n = band->n, reach = band->reach, period = MIN(2 * reach + 1, n);
  EACH(first, period) {
    memset(given, 0, n * sizeof(double));
    for (size_t column = first; column < n; column += period) given[column] = 1;
    product(j, given, result);
    for (size_t column = first; column < n; column += period)
      WITHIN(row, column, reach, reach, n) AT(band, row, column) = result[row];
  }
}

// An entry outside the band has gone to a wrong column, which a product with noise shows.
static bool holds_all(Band *band, Jacobian *j, Product *product, double *given, double *result) {
  size_t n = band->n, reach = band->reach;
  if (reach == n - 1) return true;
  scatter_noise(n, given, 3);
  product(j, given, result);
  EACH(row, n) {
    double sum = 0, size = 0;
    WITHIN(column, row, reach, reach, n) {
      double term = AT(band, row, column) * given[column];
      sum += term, size += ABS(term);
    }
    if (ABS(sum - result[row]) > (32 + reach) * j->epsilon * size) return false;
  }
  return true;
}

// How far the first and the middle column reach, which is where the search for a band starts.
static size_t least_reach(Jacobian *j, Product *product, double *given, double *result) {
  size_t n = j->n, reach = 1;
  EACH(half, 2) {
    size_t column = half * (n / 2);
    memset(given, 0, n * sizeof(double));
    given[column] = 1;
    product(j, given, result);
    EACH(row, n) if (result[row] != 0) reach = MAX(reach, MAX(row, column) - MIN(row, column));
  }
  return reach;
}

// Gives one without entries if its rows would be longer than `longest`.
static Band find_band(Jacobian *j, Product *product, size_t longest) {
  enum { FEW = 8 };
  size_t n = j->n;
  double few[2 * FEW], *given = n <= FEW ? few : room(n, 2 * sizeof(double)), *result = given + n;
  Band band = {0};
  size_t reach = n <= FEW ? n : least_reach(j, product, given, result);
  for (; row_length(n, reach) <= longest; reach *= 2) {
    band = empty_band(n, reach);
    assemble(&band, j, product, given, result);
    if (holds_all(&band, j, product, given, result)) break;
    drop_band(&band);
  }
  if (given != few) free(given);
  band.is_transposed = product == multiply_transposed;
  return band;
}

// Makes the largest entry of each row, and then of each column, 1. So the units of the equations
// and of the unknowns do not decide what counts as singular.
static bool equilibrate(Band *band) {
  size_t n = band->n, reach = band->reach;
  EACH(row, n) {
    size_t first = SATURATED_DIFFERENCE(row, reach);
    double scale = largest(MIN(row + reach + 1, n) - first, &AT(band, row, first));
    if (!(scale > 0 && scale <= DBL_MAX)) return false;
    band->row_scales[row] = scale;
    WITHIN(column, row, reach, reach, n) {
      double size = ABS(AT(band, row, column) /= scale);
      if (size > band->column_scales[column]) band->column_scales[column] = size;
    }
  }
  EACH(column, n) if (band->column_scales[column] == 0) return false;
  EACH(row, n) WITHIN(column, row, reach, reach, n)
    AT(band, row, column) /= band->column_scales[column];
  return true;
}

static void exchange(double *one, double *other) {
  double held = *one;
  *one = *other, *other = held;
}

// With partial pivoting. Says no if a pivot is no larger than the entries' rounding errors.
static bool factorise(Band *band, double epsilon) {
  size_t n = band->n, reach = band->reach;
  if (!equilibrate(band)) return false;
  EACH(k, n) {
    size_t pivot = k, rest = MIN(2 * reach, n - 1 - k);
    WITHIN(row, k, 0, reach, n) if (ABS(AT(band, row, k)) > ABS(AT(band, pivot, k))) pivot = row;
    if (!(ABS(AT(band, pivot, k)) > 4 * epsilon + n * DBL_EPSILON)) return false;
    band->pivots[k] = pivot;
    EACH(i, rest + 1) exchange(&AT(band, k, k + i), &AT(band, pivot, k + i));
    for (size_t row = k + 1; row < MIN(k + reach + 1, n); row++) {
      double factor = AT(band, row, k) /= AT(band, k, k);
      if (factor != 0) add_multiple(rest, -factor, &AT(band, k, k + 1), &AT(band, row, k + 1));
    }
  }
  return true;
}

// Solves with the Jacobian or its transpose, in place.
static void substitute(const Band *band, bool is_transposed, double *v) {
  size_t n = band->n, reach = band->reach;
  if (is_transposed == band->is_transposed) {
    EACH(i, n) v[i] /= band->row_scales[i];
    EACH(k, n) {
      exchange(&v[k], &v[band->pivots[k]]);
      EACH(i, MIN(reach, n - 1 - k)) v[k + 1 + i] -= AT(band, k + 1 + i, k) * v[k];
    }
    for (size_t k = n; k--;) {
      v[k] -= dot(MIN(2 * reach, n - 1 - k), &AT(band, k, k + 1), &v[k + 1]);
      v[k] /= AT(band, k, k);
    }
    EACH(i, n) v[i] /= band->column_scales[i];
  } else {
    EACH(i, n) v[i] /= band->column_scales[i];
    EACH(k, n) {
      v[k] /= AT(band, k, k);
      add_multiple(MIN(2 * reach, n - 1 - k), -v[k], &AT(band, k, k + 1), &v[k + 1]);
    }
    for (size_t k = n; k--;) {
      EACH(i, MIN(reach, n - 1 - k)) v[k] -= AT(band, k + 1 + i, k) * v[k + 1 + i];
      exchange(&v[k], &v[band->pivots[k]]);
    }
    EACH(i, n) v[i] /= band->row_scales[i];
  }
}
