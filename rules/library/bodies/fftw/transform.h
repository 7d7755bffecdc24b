// The primitive that runs a plan, and its bodies.

enum { ALIGNMENT = 64, MOST_KEPT = 64 };

// A plan may destroy its input, so it gets a copy, which is aligned as the input is.
DEFINE("transform", void transform(const Plan *plan, long inputs, const Real *in, long outputs,
                                   Real *out, TAKES_TRANSFORM)) {
  char *block = allocate_buffer((inputs + 2) * sizeof(Real) + ALIGNMENT);
  Real *copy = __builtin_memcpy(block + (size_t)in % ALIGNMENT, in, inputs * sizeof(Real));
  run_plan(plan, kind, copy, in == out ? copy : out);
  if (in == out) __builtin_memcpy(out, copy, outputs * sizeof(Real));
  free_buffer(block);
}

// Derivatives have plans of their own, since the program's go one way only. They are kept, because
// planning takes longer than a transform.
struct { int count; struct { Transform transform; Plan *plan; } each[MOST_KEPT]; } kept
    __asm__("gradalog_" QUOTED(PREFIX) "_plans") = {0};

static Plan *kept_plan(Transform t) {
  for (int i = __atomic_load_n(&kept.count, __ATOMIC_ACQUIRE); i-- > 0;)
    if (!__builtin_memcmp(&kept.each[i].transform, &t, sizeof t)) return kept.each[i].plan;
  return 0;
}

// Runs such a plan from a buffer, which it may destroy, to that or another.
static void transform_buffer(Transform t, Real *in, Real *out) {
  Plan *plan = kept_plan(t), *passing = 0;
  if (!plan) {
    lock(&planner);
    if (!(plan = kept_plan(t))) {
      plan = make_plan(t, in, out, ESTIMATE);
      if (kept.count == MOST_KEPT) passing = plan;
      else {
        kept.each[kept.count].transform = t, kept.each[kept.count].plan = plan;
        __atomic_store_n(&kept.count, kept.count + 1, __ATOMIC_RELEASE);
      }
    }
    unlock(&planner);
  }
  stop_if(!plan, "gradalog: FFTW has no plan for the derivative of a transform\n");
  run_plan(plan, t.kind, in, out);
  free_plan(passing);
}

// A transform's transpose is another of FFTW's, but that some elements count once and others twice.
static const char transposes[] = {
    [R2HC] = HC2R,       [HC2R] = R2HC,       [DHT] = DHT,         [REDFT00] = REDFT00,
    [REDFT01] = REDFT10, [REDFT10] = REDFT01, [REDFT11] = REDFT11, [RODFT00] = RODFT00,
    [RODFT01] = RODFT10, [RODFT10] = RODFT01, [RODFT11] = RODFT11, [FORWARD] = BACKWARD,
    [BACKWARD] = FORWARD, [R2C] = C2R,        [C2R] = R2C,
};

// Multiplies the inputs of the transform by how often they count, or by the inverse of that.
static void weigh(Transform t, Real *values, int is_inverse) {
  Real twice = is_inverse ? 0.5 : 2, once = 1 / twice;
  long kind = t.kind, n = t.n;
  for (long row = 0; kind == C2R && row < t.planes * t.rows; row++)
    for (long i = 2; i < n + n % 2; i++) values[row * row_length(t, 0) + i] *= twice;
  if (kind == HC2R)
    for (long i = 1; i < n; i++) values[i] *= 2 * i == n ? 1 : twice;
  if (kind == REDFT00 || kind == REDFT01) values[0] *= once;
  if (kind == REDFT00 || kind == RODFT01) values[n - 1] *= once;
}

// A derivative's transform, or its transpose. It is a primitive too, so its own derivatives are
// made in the same way.
DEFINE("linear", void linear(long is_transposed, long inputs, const Real *in, long outputs,
                             Real *out, TAKES_TRANSFORM)) {
  Transform own = TAKEN;
  Real *copy = __builtin_memcpy(allocate_buffer(inputs * sizeof(Real)), in, inputs * sizeof(Real));
  Real *result = is_padded ? copy : out;
  if ((size_t)result % ALIGNMENT) result = allocate_buffer(outputs * sizeof(Real));
  if (is_transposed) own.kind = transposes[kind], weigh(own, copy, 1);
  transform_buffer(own, copy, result);
  if (is_transposed) weigh(TAKEN, result, 0);
  if (result != out) __builtin_memcpy(out, result, outputs * sizeof(Real));
  for (long row = 0; is_padded && own.kind == C2R && row < planes * rows; row++)
    for (long i = n; i < row_length(own, 1); i++) out[row * row_length(own, 1) + i] = 0;
  if (result != out && result != copy) free_buffer(result);
  free_buffer(copy);
}

#define ARRAYS long inputs, const Real *in, Real *d_in, long outputs, const Real *out, Real *d_out
#define ARGUMENTS ARRAYS, TAKES_TRANSFORM

DEFINE("transform.tangent", INLINE void transform_tangent(const Plan *plan, ARGUMENTS)) {
  linear(0, inputs, d_in, outputs, d_out, MEMBERS(TAKEN));
}
DEFINE("transform.adjoint", INLINE void transform_adjoint(const Plan *plan, ARGUMENTS)) {
  linear(1, outputs, d_out, inputs, d_in, MEMBERS(TAKEN));
}
DEFINE("linear.tangent", INLINE void linear_tangent(long is_transposed, ARGUMENTS)) {
  linear(is_transposed, inputs, d_in, outputs, d_out, MEMBERS(TAKEN));
}
DEFINE("linear.adjoint", INLINE void linear_adjoint(long is_transposed, ARGUMENTS)) {
  linear(!is_transposed, outputs, d_out, inputs, d_in, MEMBERS(TAKEN));
}
