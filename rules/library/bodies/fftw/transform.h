// The primitive that runs a plan, and its bodies.

enum { ALIGNMENT = 64, MOST_KEPT = 64 };

// A plan may destroy its input, so it gets a copy, which is aligned as the input is.
DEFINE("transform", void transform(const Plan *plan, long kind, long n, long inputs, const Real *in,
                                   long outputs, Real *out)) {
  char *block = allocate_buffer((inputs + 2) * sizeof(Real) + ALIGNMENT);
  Real *copy = __builtin_memcpy(block + (size_t)in % ALIGNMENT, in, inputs * sizeof(Real));
  run_plan(plan, kind, copy, in == out ? copy : out);
  if (in == out) __builtin_memcpy(out, copy, outputs * sizeof(Real));
  free_buffer(block);
}

// Derivatives have plans of their own, since the program's go one way only. They are kept, because
// planning takes longer than a transform.
struct { int count; struct { long kind, n; Plan *plan; } each[MOST_KEPT]; } kept
    __asm__("gradalog_" QUOTED(PREFIX) "_plans") = {0};

static Plan *kept_plan(long kind, long n) {
  for (int i = __atomic_load_n(&kept.count, __ATOMIC_ACQUIRE); i-- > 0;)
    if (kept.each[i].kind == kind && kept.each[i].n == n) return kept.each[i].plan;
  return 0;
}

// The same transform by such a plan, between two buffers. It may destroy the first.
static void transform_buffer(long kind, long n, Real *in, Real *out) {
  Plan *plan = kept_plan(kind, n), *passing = 0;
  if (!plan) {
    lock(&planner);
    if (!(plan = kept_plan(kind, n))) {
      plan = make_plan(kind, n, in, out, ESTIMATE);
      if (kept.count == MOST_KEPT) passing = plan;
      else {
        kept.each[kept.count].kind = kind, kept.each[kept.count].n = n, kept.each[kept.count].plan = plan;
        __atomic_store_n(&kept.count, kept.count + 1, __ATOMIC_RELEASE);
      }
    }
    unlock(&planner);
  }
  stop_if(!plan, "gradalog: FFTW has no plan for the derivative of a transform\n");
  run_plan(plan, kind, in, out);
  free_plan(passing);
}

// A transform's transpose is another of FFTW's, but that some elements count once and others twice.
static const char transposes[] = {
    [R2HC] = HC2R,       [HC2R] = R2HC,       [DHT] = DHT,         [REDFT00] = REDFT00,
    [REDFT01] = REDFT10, [REDFT10] = REDFT01, [REDFT11] = REDFT11, [RODFT00] = RODFT00,
    [RODFT01] = RODFT10, [RODFT10] = RODFT01, [RODFT11] = RODFT11, [FORWARD] = BACKWARD,
    [BACKWARD] = FORWARD, [R2C] = C2R,        [C2R] = R2C,
};

// Multiplies the inputs of this kind of transform by how often they count, or by its inverse.
static void weigh(long kind, long n, Real *values, int is_inverse) {
  Real twice = is_inverse ? 0.5 : 2, once = 1 / twice;
  if (kind == C2R) {
    for (long i = 2; i < n + n % 2; i++) values[i] *= twice;
    values[1] = 0;
    if (n % 2 == 0) values[n + 1] = 0;
  }
  if (kind == HC2R)
    for (long i = 1; i < n; i++) values[i] *= 2 * i == n ? 1 : twice;
  if (kind == REDFT00 || kind == REDFT01) values[0] *= once;
  if (kind == REDFT00 || kind == RODFT01) values[n - 1] *= once;
}

// A derivative's transform, or its transpose. It is a primitive too, so its own derivatives are
// made in the same way.
DEFINE("linear", void linear(long is_transposed, long kind, long n, long inputs, const Real *in,
                             long outputs, Real *out)) {
  Real *copy = __builtin_memcpy(allocate_buffer(inputs * sizeof(Real)), in, inputs * sizeof(Real));
  Real *result = (size_t)out % ALIGNMENT ? allocate_buffer(outputs * sizeof(Real)) : out;
  if (is_transposed) weigh(transposes[kind], n, copy, 1);
  transform_buffer(is_transposed ? transposes[kind] : kind, n, copy, result);
  if (is_transposed) weigh(kind, n, result, 0);
  if (result != out) __builtin_memcpy(out, result, outputs * sizeof(Real)), free_buffer(result);
  free_buffer(copy);
}

#define ARRAYS long inputs, const Real *in, Real *d_in, long outputs, const Real *out, Real *d_out

DEFINE("transform.tangent", INLINE void transform_tangent(const Plan *plan, long kind, long n, ARRAYS)) {
  linear(0, kind, n, inputs, d_in, outputs, d_out);
}
DEFINE("transform.adjoint", INLINE void transform_adjoint(const Plan *plan, long kind, long n, ARRAYS)) {
  linear(1, kind, n, outputs, d_out, inputs, d_in);
}
DEFINE("linear.tangent", INLINE void linear_tangent(long is_transposed, long kind, long n, ARRAYS)) {
  linear(is_transposed, kind, n, inputs, d_in, outputs, d_out);
}
DEFINE("linear.adjoint", INLINE void linear_adjoint(long is_transposed, long kind, long n, ARRAYS)) {
  linear(!is_transposed, kind, n, outputs, d_out, inputs, d_in);
}
