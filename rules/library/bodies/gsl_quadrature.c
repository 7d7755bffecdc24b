// Substitutes for GSL's integrators. gsl_quadrature.dl describes the functions that they call.
#include "gsl/common.h"

#define OURS(name) __asm__("gradalog.gsl_quadrature." name) __attribute__((nothrow))
#define NO_ROOM "gradalog: out of memory for the nodes of an integral\n"
#define DISAGREES                                                                                 \
  "gradalog: the nodes for the derivative of a GSL integral do not give GSL's value, so the "     \
  "integrand is too singular or too narrow, or is no function of its arguments; divide the range " \
  "at such a point, or change the variable\n"

void stop_if(_Bool condition, const char *message) __asm__("gradalog.stop_if")
    __attribute__((nothrow));
_Bool has_derivative(double) __asm__("gradalog.has_derivative") __attribute__((const, nothrow));

typedef double Integrand(double, void *);
typedef struct { Integrand *function; void *parameters; } Function;
typedef struct { double value, error; } Result;

#include "gsl/nodes.h"

enum { INVALID = 4, BAD_TOLERANCE = 13 };

// Whether the integrand or any limit can have a derivative.
static INLINE int is_varied(Function f, const double *points, long count) {
  double sample = f.function(inner_point(points, count), f.parameters);
  return has_derivative(sample + points[0]);
}

// The library's value, with the derivatives of the sum over our nodes.
static INLINE double integral(Function f, const double *points, long count, Result found,
                              int status) {
  if (status == INVALID || status == BAD_TOLERANCE) return found.value;
  Choice *choice = choose(f.function, f.parameters, points, count, found.value);
  long length = count_nodes(choice);
  Node *nodes = malloc((length + 1) * sizeof *nodes);
  stop_if(!nodes, NO_ROOM);
  take_nodes(choice, nodes, length * (sizeof *nodes / sizeof(double)));
  double sum = 0, size = 0, before = 0;
  for (const Node *node = nodes; node < nodes + length; node++) {
    const double *limits = points + (long)node->range;
    double lower = with_slope(0, limits[0]), upper = with_slope(0, limits[1]);
    double place = node->place + node->pull[0] * lower + node->pull[1] * upper;
    double weight = node->weight + node->stretch[0] * lower + node->stretch[1] * upper;
    double value = f.function(place, f.parameters), term = weight * value;
    if (node->span != 0) term /= 1 + __builtin_log(before / value) / node->span;
    sum += term, size += ABS(term), before = value;
  }
  free(nodes);
  int agrees = ABS(sum - found.value) <= 10 * found.error + 1e-7 * size;
  stop_if(__builtin_isfinite(found.value) && !agrees, DISAGREES);
  return with_slope(found.value, sum);
}

// `before` and `after` are the parameters around those for the results.
#define LIST(...) __VA_ARGS__
#define INTEGRATOR(name, before, names, after, later_names, points, count)                        \
  int gsl_integration_##name(const Function *, LIST before, double *, double * LIST after);       \
  int run_##name(Result *, Integrand *, void *, LIST before LIST after) OURS("run." #name);       \
  int run_##name(Result *found, Integrand *function, void *parameters, LIST before LIST after) {  \
    Function f = {function, parameters};                                                          \
    return gsl_integration_##name(&f, LIST names, &found->value, &found->error LIST later_names); \
  }                                                                                               \
  INLINE int gradalog_gsl_integration_##name(const Function *f, LIST before, double *value,       \
                                             double *error LIST after) {                          \
    Result found = {0};                                                                           \
    const double *limits = LIST points;                                                           \
    int has_slope = is_varied(*f, limits, count);                                                 \
    int status = run_##name(&found, f->function, f->parameters, LIST names LIST later_names);     \
    *value = has_slope ? integral(*f, limits, count, found, status) : found.value;                \
    if (error) *error = found.error;                                                              \
    return status;                                                                                \
  }
#define BETWEEN(lower, upper) ((double[]){lower, upper})
#define OPEN __builtin_inf()
#define TOLERANCES double absolute, double relative
#define ADAPTIVE TOLERANCES, size_t most, void *space
#define AS_ADAPTIVE absolute, relative, most, space

INTEGRATOR(qng, (double a, double b, TOLERANCES), (a, b, absolute, relative), (, size_t *calls),
           (, calls), BETWEEN(a, b), 2)
INTEGRATOR(qag, (double a, double b, TOLERANCES, size_t most, int key, void *space),
           (a, b, absolute, relative, most, key, space), (), (), BETWEEN(a, b), 2)
INTEGRATOR(qags, (double a, double b, ADAPTIVE), (a, b, AS_ADAPTIVE), (), (), BETWEEN(a, b), 2)
INTEGRATOR(qagp, (double *points, size_t count, ADAPTIVE), (points, count, AS_ADAPTIVE), (), (),
           (points), count)
INTEGRATOR(qagi, (ADAPTIVE), (AS_ADAPTIVE), (), (), BETWEEN(-OPEN, OPEN), 2)
INTEGRATOR(qagiu, (double a, ADAPTIVE), (a, AS_ADAPTIVE), (), (), BETWEEN(a, OPEN), 2)
INTEGRATOR(qagil, (double b, ADAPTIVE), (b, AS_ADAPTIVE), (), (), BETWEEN(-OPEN, b), 2)
INTEGRATOR(cquad, (double a, double b, TOLERANCES, void *space), (a, b, absolute, relative, space),
           (, size_t *calls), (, calls), BETWEEN(a, b), 2)

// Romberg's method gives no estimate of its error, so the tolerance stands for one.
int gsl_integration_romberg(const Function *, double, double, TOLERANCES, double *, size_t *,
                            void *);
int run_romberg(Result *, Integrand *, void *, double, double, TOLERANCES, size_t *, void *)
    OURS("run.romberg");
int run_romberg(Result *found, Integrand *function, void *parameters, double a, double b,
                TOLERANCES, size_t *calls, void *space) {
  Function f = {function, parameters};
  int status = gsl_integration_romberg(&f, a, b, absolute, relative, &found->value, calls, space);
  found->error = status ? OPEN : absolute + relative * ABS(found->value);
  return status;
}
INLINE int gradalog_gsl_integration_romberg(const Function *f, double a, double b, TOLERANCES,
                                            double *value, size_t *calls, void *space) {
  Result found = {0};
  double limits[] = {a, b};
  int has_slope = is_varied(*f, limits, 2);
  int status = run_romberg(&found, f->function, f->parameters, a, b, absolute, relative, calls,
                           space);
  *value = has_slope ? integral(*f, limits, 2, found, status) : found.value;
  return status;
}

// A fixed rule is a formula, and has that formula's derivatives. GSL's header shows both tables.

typedef struct { size_t count; const double *places, *weights; } HalfTable;
INLINE double gradalog_gsl_integration_glfixed(const Function *f, double a, double b,
                                               const HalfTable *table) {
  double half = 0.5 * (b - a), middle = 0.5 * (b + a), sum = 0;
  size_t has_middle = table->count % 2;
  if (has_middle) sum = table->weights[0] * f->function(middle, f->parameters);
  for (size_t i = has_middle; i < (table->count + 1) / 2; i++) {
    double offset = half * table->places[i];
    sum += table->weights[i] *
           (f->function(middle + offset, f->parameters) +
            f->function(middle - offset, f->parameters));
  }
  return half * sum;
}

typedef struct { size_t count; const double *weights, *places; } Table;
INLINE int gradalog_gsl_integration_fixed(const Function *f, double *value, const Table *table) {
  double sum = 0;
  for (size_t i = 0; i < table->count; i++)
    sum += table->weights[i] * f->function(table->places[i], f->parameters);
  *value = sum;
  return 0;
}
