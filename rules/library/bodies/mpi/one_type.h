// The primitives that carry derivatives of one type of float, and their bodies.
//
// Each linear one comes twice. A marker stands after the program's own transfer, and does nothing.
// Its twin does the work for a body, and has the same bodies, so every order has a derivative.

#define PASTE(a, b) a##_##b
#define JOINED(a, b) PASTE(a, b)
#define QUOTE(a) #a
#define QUOTED(a) QUOTE(a)
#define TYPED(name) JOINED(Real, name)
#define PRIMITIVE(name, ...) DEFINE(QUOTED(Real) "." #name, void TYPED(name)(__VA_ARGS__))
#define BODY(name, role, ...) \
  DEFINE(QUOTED(Real) "." #name "." #role, INLINE void TYPED(name##_##role)(__VA_ARGS__))

PRIMITIVE(holds, const void *buffer, long size) {}

PRIMITIVE(sent, long span, const Real *x, TAKES_MESSAGE) {}
PRIMITIVE(send, long span, const Real *x, TAKES_MESSAGE) { send_derivative(x, MESSAGE); }

PRIMITIVE(received, long how, long span, Real *y, TAKES_MESSAGE) {}
PRIMITIVE(receive, long how, long span, Real *y, TAKES_MESSAGE) {
  receive_derivative(how, y, MESSAGE);
}

BODY(send, tangent, long span, const Real *x, Real *d_x, TAKES_MESSAGE) {
  TYPED(send)(span, d_x, MESSAGE);
}
BODY(send, adjoint, long span, const Real *x, Real *d_x, TAKES_MESSAGE) {
  TYPED(receive)(ADDS, span, d_x, MESSAGE);
}
BODY(receive, tangent, long how, long span, const Real *y, Real *d_y, TAKES_MESSAGE) {
  TYPED(receive)(how, span, d_y, MESSAGE);
}
BODY(receive, adjoint, long how, long span, const Real *y, Real *d_y, TAKES_MESSAGE) {
  if (how & ADDS) TYPED(send)(span, d_y, MESSAGE);
  if (how & CLEARS) TYPED(receive)(CLEARS, span, d_y, MESSAGE);
}

PRIMITIVE(exchanged, TAKES_SIDES(Real)) {}
PRIMITIVE(exchange, TAKES_SIDES(Real)) {
  exchange_derivative(sizeof(Real), form, SIDE(x, x), SIDE(y, y), root, comm);
}

#define TAKES_PAIRED_SIDES                                                                 \
  long form, long x_span, const Real *x, Real *d_x, long y_span, const Real *y, Real *d_y, \
      TAKES_BLOCKS(x), TAKES_BLOCKS(y), int root, Handle comm
#define NO_BLOCKS ABSENT, 0, 0, 0, 0, 0

BODY(exchange, tangent, TAKES_PAIRED_SIDES) {
  TYPED(exchange)(form, x_span, d_x, y_span, d_y, BLOCKS(x), BLOCKS(y), root, comm);
}
BODY(exchange, adjoint, TAKES_PAIRED_SIDES) {
  if ((form & FORM) != BARRIER)
    TYPED(exchange)((form ^ TRANSPOSED) & ~REPLACES, y_span, d_y, x_span, d_x, BLOCKS(y), BLOCKS(x),
                    root, comm);
  if (form & REPLACES)
    TYPED(exchange)(BARRIER | REPLACES, 0, 0, y_span, d_y, NO_BLOCKS, BLOCKS(y), root, comm);
}

// Reductions that are not linear

PRIMITIVE(fold, long log, long form, long operation, long n, const Real *x, long outputs, Real *y,
          Handle type, Handle comm) {
  fold(log, form, operation, n, x, outputs, y, type, comm);
}

// Gives a new buffer with what the call makes of `n` floats a rank, or of that many for each rank.
static INLINE Real *TYPED(combined)(long form, long n, const Real *x, Handle type, Handle comm) {
  long from = form == REDUCE_SCATTER ? EACH : ONE, to = form == ALLGATHER ? EACH : ONE;
  long inputs = from == EACH ? n * ranks_in(comm) : n;
  long outputs = to == EACH ? n * ranks_in(comm) : n;
  Real *y = allocate_buffer(outputs * sizeof(Real));
  TYPED(exchange)(form | REPLACES, inputs, x, outputs, y, from, n, type, 0, 0, 0, to, n, type, 0, 0,
                  0, 0, comm);
  return y;
}

// Each rank can find its own weight if all know the result, unless a product has vanished. Nor
// would the quotient do for a further derivative, in which it cancels near a zero.
static INLINE int TYPED(knows_weights)(long form, long operation, long n, const Real *y) {
  int does = form == ALLREDUCE;
  for (long i = 0; does && operation == PRODUCT && i < n; i++)
    does = __builtin_isnormal(y[i]) && !has_derivative(y[i]);
  return does;
}

// Gives a new buffer with the slopes of this rank's results in the inputs of each rank.
static INLINE Real *TYPED(weights)(long form, long operation, long n, const Real *x, const Real *y,
                                   Handle type, Handle comm) {
  long ranks = ranks_in(comm), used = form == ALLREDUCE ? ranks : rank_in(comm) + (form == SCAN);
  Real *all = TYPED(combined)(ALLGATHER, n, x, type, comm);
  Real *weights = allocate_buffer(ranks * n * sizeof(Real));
  for (long i = 0; i < n; i++) {
    Real before = 1, after = 1, ties = 0;
    for (long r = 0; r < used; r++) {
      if (operation == PRODUCT) weights[r * n + i] = before, before *= all[r * n + i];
      else ties += weights[r * n + i] = all[r * n + i] == y[i];
    }
    for (long r = used; r-- > 0;) {
      if (operation == PRODUCT) weights[r * n + i] *= after, after *= all[r * n + i];
      else if (ties > 1) weights[r * n + i] /= ties;
    }
    for (long r = used; r < ranks; r++) weights[r * n + i] = 0;
  }
  free_buffer(all);
  return weights;
}

// Ranks that tie for an extreme share its slope. Their number is summed with the derivatives.
static INLINE Real *TYPED(summed)(long operation, long n, Real *terms, const Real *x, const Real *y,
                                  Handle type, Handle comm) {
  for (long i = 0; operation != PRODUCT && i < n; i++) terms[n + i] = x[i] == y[i];
  Real *sums = TYPED(combined)(ALLREDUCE, operation == PRODUCT ? n : 2 * n, terms, type, comm);
  for (long i = 0; operation != PRODUCT && i < n; i++)
    if (sums[n + i] > 1) sums[i] /= sums[n + i];
  free_buffer(terms);
  return sums;
}

#define TAKES_FOLD                                                                     \
  long log, long form, long operation, long n, const Real *x, Real *d_x, long outputs, \
    const Real *y,                                                                     \
      Real *d_y, Handle type, Handle comm

BODY(fold, tangent, TAKES_FOLD) {
  if (TYPED(knows_weights)(form, operation, n, y)) {
    Real *terms = allocate_buffer(2 * n * sizeof(Real));
    for (long i = 0; i < n; i++)
      terms[i] = operation == PRODUCT ? d_x[i] * (y[i] / x[i]) : x[i] == y[i] ? d_x[i] : 0;
    Real *sums = TYPED(summed)(operation, n, terms, x, y, type, comm);
    for (long i = 0; i < n; i++) d_y[i] = sums[i];
    return free_buffer(sums);
  }
  Real *weights = TYPED(weights)(form, operation, n, x, y, type, comm);
  Real *all = TYPED(combined)(ALLGATHER, n, d_x, type, comm);
  for (long r = 0, ranks = ranks_in(comm); r < ranks; r++)
    for (long i = 0; i < outputs; i++) d_y[i] += weights[r * n + i] * all[r * n + i];
  free_buffer(all), free_buffer(weights);
}

BODY(fold, adjoint, TAKES_FOLD) {
  if (TYPED(knows_weights)(form, operation, n, y)) {
    Real *terms = allocate_buffer(2 * n * sizeof(Real));
    for (long i = 0; i < n; i++) terms[i] = d_y[i];
    Real *sums = TYPED(summed)(operation, n, terms, x, y, type, comm);
    for (long i = 0; i < n; i++)
      d_x[i] += operation == PRODUCT ? sums[i] * (y[i] / x[i]) : x[i] == y[i] ? sums[i] : 0;
    return free_buffer(sums);
  }
  Real *weights = TYPED(weights)(form, operation, n, x, y, type, comm);
  for (long r = 0, ranks = ranks_in(comm); r < ranks; r++)
    for (long i = 0; i < outputs; i++) weights[r * n + i] *= d_y[i];
  Real *sums = TYPED(combined)(REDUCE_SCATTER, n, weights, type, comm);
  for (long i = 0; i < n; i++) d_x[i] += sums[i];
  free_buffer(sums), free_buffer(weights);
}
