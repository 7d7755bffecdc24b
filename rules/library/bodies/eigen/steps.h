// Reflections and rotations that take no shortcut at a zero with a derivative.

#define LEAST_NORMAL _Generic((R)0, float: __FLT_MIN__, double: __DBL_MIN__, default: __LDBL_MIN__)

// `makeHouseholder` gives up if the tail is zero and the pivot has no imaginary part, so the pivot
// is said to have one. The reflection is then that of the vectors nearby: it changes the pivot's sign.
WRAPPER(void, reflector, long, void (*make)(void *, void *, void *, void *, bool *), void *vector,
        void *essential, void *tau, void *beta) {
  bool tail_varies = 0;
  make(vector, essential, tau, beta, &tail_varies);
}

WRAPPER(R, reflector_tail, long, R (*squared_norm)(void *, void *), void *tail, bool *tail_varies) {
  R square = squared_norm(tail, 0);
  return *tail_varies = has_derivative(square), square;
}

WRAPPER(R, reflector_pivot, long, R (*imaginary_part)(R *, void *), R *pivot, bool *tail_varies) {
  R part = imaginary_part(pivot, 0);
  if (!*tail_varies && !(IS_COMPLEX && has_derivative(part))) return part;
  if (*pivot * *pivot > LEAST_NORMAL) return 1;
  if (*pivot == 0 && part == 0) {
    double zero = *pivot;
    djump(GENERAL, 1, 1, &zero, 1), *pivot = zero;
  }
  return part;
}

// A rotation is its cosine and its sine. One by no angle would not be applied, so it shows another
// cosine until that has been decided.
WRAPPER(void, rotation, long, void (*apply)(void *, void *, R *, R *), void *x, void *y, R *rotation) {
  apply(x, y, rotation, rotation);
}

WRAPPER(void, rotation_loop, long, void (*run)(void *, long, void *, long, long, R, R, void *),
        void *x, long x_step, void *y, long y_step, long n, R, R sine, R *rotation) {
  run(x, x_step, y, y_step, n, rotation[0], sine, 0);
}

#if !IS_COMPLEX
WRAPPER(R, rotation_cosine, long, void *, R *rotation, void *) {
  return has_derivative(rotation[1]) ? 2 : rotation[0];
}

// No rotation is close to those that would clear this zero, if it moves.
static INLINE void F(rotate_by_nothing)(R *rotation, double zero) {
  dundefined(dvector(1, &zero), NO_DIRECTION);
  rotation[0] = 1, rotation[1] = zero;
}

WRAPPER(void, givens, long, void *, R *rotation, const R *first, const R *second, R *length) {
  R p = *first, q = *second, r = ABS(p);
  if (p == 0 && q == 0) {
    F(rotate_by_nothing)(rotation, q);
  } else {
    bool is_flat = ABS(p) > ABS(q);
    R larger = is_flat ? p : q, t = (is_flat ? q : p) / larger, square = t * t;
    R root = __builtin_elementwise_sqrt(1 + square), u = larger < 0 ? -root : root;
    rotation[0] = is_flat ? 1 / u : t * (1 / u), rotation[1] = is_flat ? -t * (1 / u) : -1 / u;
    r = larger * u;
  }
  if (length) *length = r;
}

WRAPPER(bool, jacobi, long, bool (*make)(R *, R *, R *, R *, void *), R *rotation, R *x, R *y, R *z) {
  if (*y != 0) return make(rotation, x, y, z, 0);
  if (*x == *z) return F(rotate_by_nothing)(rotation, *y), 0;
  R ratio = 2 * *y / (*x - *z), t = ratio / (1 + __builtin_elementwise_sqrt(1 + ratio * ratio));
  rotation[0] = 1 / __builtin_elementwise_sqrt(1 + t * t), rotation[1] = -t * rotation[0];
  return 0;
}
#endif
