// Chooses the nodes at which an integrand is differentiated.
//
// The library's own will not do. They suit the integrand's values, which may be all zero where its
// slopes are not, and near a singularity it extrapolates. So the range starts in many pieces with
// rules of high order, the ends are taken for singular, and pieces are halved as the values ask.
#include <fenv.h>

enum { PIECES = 16, DEEPEST = 48, MANY_NODES = 1 << 14, MOST_NODES = 1 << 20, STEPS = 8 };
#define TOLERANCE 1e-11
#define ABS __builtin_fabs

// Gauss and Legendre's rules on [-1, 1]: the nodes above 0, each with its weight.
typedef struct { int count; double pairs[12][2]; } Gauss;
static const Gauss coarse = {6, {
    {0.1252334085114689, 0.2491470458134027}, {0.3678314989981802, 0.2334925365383546},
    {0.5873179542866175, 0.20316742672306573}, {0.7699026741943047, 0.16007832854334642},
    {0.9041172563704748, 0.10693932599531907}, {0.9815606342467192, 0.04717533638651141},
}}, fine = {12, {
    {0.06405689286260563, 0.12793819534675202}, {0.1911188674736163, 0.12583745634682825},
    {0.3150426796961634, 0.1216704729278033}, {0.4337935076260451, 0.11550566805372552},
    {0.5454214713888396, 0.10744427011596556}, {0.6480936519369755, 0.09761865210411393},
    {0.7401241915785544, 0.0861901615319532}, {0.820001985973903, 0.07334648141108016},
    {0.8864155270044011, 0.05929858491543636}, {0.9382745520027328, 0.04427743881741941},
    {0.9747285559713095, 0.02853138862893356}, {0.9951872199970213, 0.01234122979998869},
}};

// Only the nodes near a limit move with it, so none crosses a jump of the integrand.
typedef struct {
  double place, weight;
  double pull[2], stretch[2];  // their slopes in the lower and in the upper limit
  double range;                // the index of the lower limit
  double span;                 // if not 0, the logarithm of how much further out the node before is
} Node;

typedef struct {
  Integrand *function;
  void *parameters;
  Node *nodes;
  long count, room;
  long range;
  double limits[2];
  double size;  // the integral of the absolute value, roughly
} Choice;

void *realloc(void *, size_t);

// A piece is measured by its distance from the limit on its `side`, where the range has length 1,
// so that the points near each limit are exact.
typedef struct { int side; double near, far; } Piece;

// Gives the place, and its slope in the distance.
static double place_of(const Choice *choice, int side, double distance, double *slope) {
  double own = choice->limits[side], other = choice->limits[!side], sign = side ? -1 : 1;
  int is_open = __builtin_isinf(own);
  if (!is_open && !__builtin_isinf(other))
    return *slope = sign * (other - own), own + distance * (other - own);
  if (!is_open)
    return *slope = 1 / (1 - distance) / (1 - distance), own + sign * distance / (1 - distance);
  *slope = 1 / distance / distance;
  return __builtin_isinf(other) ? sign * (2 - 1 / distance) : other + sign * (1 - 1 / distance);
}

static void append(Choice *choice, Node node) {
  if (choice->count == choice->room) {
    choice->nodes = realloc(choice->nodes, (choice->room = 2 * choice->room + 512) * sizeof node);
    stop_if(!choice->nodes, NO_ROOM);
  }
  choice->nodes[choice->count++] = node;
}

// Not at the place itself: an integrand that remembers its values would give the differentiated
// call one without derivatives.
static double value_beside(const Choice *choice, Piece piece, double place) {
  double inwards = __builtin_nextafter(place, choice->limits[!piece.side]);
  return choice->function(inwards, choice->parameters);
}

// Adds a node, and gives its term. Far out a formula may break down, as t / expm1(t) does or a
// function of GSL's that underflows; such a node is left out, and gives NaN.
static double add_node(Choice *choice, Piece piece, double distance, double weight, int is_outer) {
  double slope, limit = choice->limits[piece.side];
  Node node = {place_of(choice, piece.side, distance, &slope), weight * slope,
               .range = choice->range};
  if (node.place == limit) return __builtin_nan("");
  long errors = errors_so_far();
  if (fetestexcept(FE_OVERFLOW)) feclearexcept(FE_OVERFLOW);
  double value = value_beside(choice, piece, node.place);
  int is_troubled = errors != errors_so_far() || fetestexcept(FE_OVERFLOW);
  if (value == 0 && is_troubled) return 0;
  if (is_outer && !__builtin_isfinite(value)) return __builtin_nan("");
  append(choice, node);
  return node.weight * value;
}

// At a limit the distance is the square of the variable, which makes a square root smooth.
static double add_gauss(Choice *choice, Piece piece, const Gauss *rule) {
  double sum = 0, length = piece.far - piece.near;
  for (int i = 0; i < 2 * rule->count; i++) {
    const double *pair = rule->pairs[i / 2];
    double part = (1 + (i % 2 ? pair[0] : -pair[0])) / 2, weight = pair[1] / 2 * length;
    if (piece.near == 0) weight *= 2 * part, part *= part;
    sum += add_node(choice, piece, piece.near + part * length, weight, 0);
  }
  return sum;
}

// The tanh-sinh rule, for any singularity at the limit. Every other node gives the `rough` sum.
static double add_tanh_sinh(Choice *choice, Piece piece, double *rough) {
  double sum = *rough = 0;
  for (int k = -3.25 * STEPS;; k++) {
    double step = (double)k / STEPS, power = __builtin_exp(PI * __builtin_sinh(step));
    double part = 1 / (1 + power);
    double weight = PI * __builtin_cosh(step) / STEPS * part * (power * part);
    if (part < 1e-130) return sum;
    double term = add_node(choice, piece, part * piece.far, weight * piece.far, part < 1e-3);
    if (__builtin_isnan(term)) return part < 1e-3 ? sum : term;
    sum += term, *rough += k % 2 ? 0 : 2 * term;
    if (part < 1e-28 && !(ABS(term) > 1e-16 * choice->size)) return sum;
  }
}

// Floats lie too far apart to come near a limit other than 0. So where the integrand grows as a
// power of the distance, the last piece is that power's integral, from two nodes.
static int add_power(Choice *choice, Piece piece) {
  double limit = choice->limits[piece.side], places[3], values[3], slope;
  for (int i = 0; i < 3; i++) {
    places[i] = place_of(choice, piece.side, piece.far * (64 >> 3 * i), &slope);
    values[i] = value_beside(choice, piece, places[i]);
  }
  double span = __builtin_log((places[1] - limit) / (places[2] - limit));
  double exponent = __builtin_log(values[1] / values[2]) / span;
  double further = __builtin_log(values[0] / values[1]) /
                   __builtin_log((places[0] - limit) / (places[1] - limit));
  if (!(exponent > -1 && exponent < -0.05 && ABS(further - exponent) < 1e-5)) return 0;
  Node node = {places[1], .range = choice->range};
  append(choice, node);
  node.place = places[2], node.span = span;
  node.weight = piece.side ? limit - places[2] : places[2] - limit, append(choice, node);
  return 1;
}

// The difference between the two rules. It leaves the nodes of the finer one.
static double add_checked(Choice *choice, Piece piece, double *sum) {
  long start = choice->count;
  double rough = add_gauss(choice, piece, &coarse);
  choice->count = start;
  return ABS((*sum = add_gauss(choice, piece, &fine)) - rough);
}

static double roughness(Choice *choice, Piece piece) {
  long start = choice->count;
  double sum, error = add_checked(choice, piece, &sum);
  return choice->count = start, error;
}

static Piece half_of(Piece piece, int is_far) {
  double middle = (piece.near + piece.far) / 2;
  return is_far ? (Piece){piece.side, middle, piece.far} : (Piece){piece.side, piece.near, middle};
}

// The piece's length over the spacing of the floats in it, roughly.
static double floats_in(const Choice *choice, Piece piece) {
  double slope, near = place_of(choice, piece.side, piece.near, &slope);
  if (__builtin_isinf(near)) return near * near;
  return ABS((place_of(choice, piece.side, piece.far, &slope) - near) / near) / __DBL_EPSILON__;
}

// A kink is a jump of the slope, so a piece that `has_kink` is halved for as long as that shows.
static void cover_inner(Choice *choice, Piece piece, int depth, int has_kink) {
  long start = choice->count;
  double sum, error = add_checked(choice, piece, &sum), floats = floats_in(choice, piece);
  double enough = has_kink && start < MANY_NODES ? 1e-14 * ABS(sum)
                                                 : TOLERANCE * choice->size + ABS(sum) / floats;
  if (!(error > enough) || depth == DEEPEST || start > MOST_NODES || floats < 4000) return;
  double near = roughness(choice, half_of(piece, 0)), far = roughness(choice, half_of(piece, 1));
  int is_noise = near > error / 16 && far > error / 16 && error < 1e-6 * ABS(sum);
  if (is_noise) return;
  choice->count = start;
  cover_inner(choice, half_of(piece, 0), depth + 1, near > 100 * far);
  cover_inner(choice, half_of(piece, 1), depth + 1, far > 100 * near);
}

// Gives the piece whose nodes may move with the limit: one that is smooth but for that limit.
static Piece cover_end(Choice *choice, Piece piece, int depth) {
  long start = choice->count;
  double sum, rough, enough = TOLERANCE * choice->size, floats = floats_in(choice, piece);
  if (floats < 1e7 && depth >= 6 && add_power(choice, piece))
    return (Piece){piece.side, 0, 64 * piece.far};
  double error = add_checked(choice, piece, &sum);
  long middle = choice->count;
  double other = add_tanh_sinh(choice, piece, &rough);
  int agree = ABS(other - sum) <= enough, is_exact = __builtin_isinf(floats);
  // Cancellation may spoil the integrand near the limit, where only the second rule goes.
  int is_off = is_exact ? !agree : !(ABS(other - sum) <= 1e5 * enough);
  if (is_off && (error <= enough ||
                 (error < 1e4 * enough && roughness(choice, half_of(piece, 0)) > error)))
    return choice->count = middle, piece;
  if (agree || depth == DEEPEST || floats < 1e7 ||
      (is_exact && !(ABS(other - rough) > 100 * enough))) {
    choice->count -= middle - start;
    __builtin_memmove(choice->nodes + start, choice->nodes + middle,
                      (choice->count - start) * sizeof(Node));
    return piece;
  }
  choice->count = start;
  Piece moving = cover_end(choice, half_of(piece, 0), depth + 1);
  middle = choice->count;
  cover_inner(choice, half_of(piece, 1), depth + 1, 0);
  int is_smooth = choice->count - middle <= 2 * fine.count;
  return is_smooth && moving.far == piece.far / 2 ? piece : moving;
}

// Lets those of the nodes from `start` on that cover the piece stretch with its limit.
static void attach(Choice *choice, Piece piece, long start) {
  double slope, limit = choice->limits[piece.side];
  double inner = place_of(choice, piece.side, piece.far, &slope);
  for (Node *node = choice->nodes + start; node < choice->nodes + choice->count; node++) {
    double pull = (inner - node->place) / (inner - limit);
    if (pull <= 0) continue;
    node->pull[piece.side] = pull;
    node->stretch[piece.side] = node->weight / (limit - inner);
  }
}

// A range too short to divide still has derivatives in its limits.
static void cover_short(Choice *choice) {
  double lower = choice->limits[0], length = choice->limits[1] - lower;
  for (int i = 0; i < 2 * coarse.count; i++) {
    const double *pair = coarse.pairs[i / 2];
    double part = (1 + (i % 2 ? pair[0] : -pair[0])) / 2, weight = pair[1] / 2;
    append(choice, (Node){lower + part * length, weight * length, {1 - part, part},
                          {-weight, weight}, choice->range});
  }
}

// The first piece on each side is cut in two, since its rules have few nodes away from the limit.
static Piece piece_number(int number) {
  int side = number % 2, rank = number / 2;
  double cut = 0.25 / PIECES;
  if (rank < 2) return rank ? (Piece){side, cut, 1.0 / PIECES} : (Piece){side, 0, cut};
  return (Piece){side, (rank - 1.0) / PIECES, (double)rank / PIECES};
}

static void cover_range(Choice *choice, double value) {
  double lower = choice->limits[0], length = ABS(choice->limits[1] - lower);
  if (length <= 1e-7 * ABS(lower) && !__builtin_isinf(length)) return cover_short(choice);
  long start = choice->count;
  choice->size = ABS(value);
  for (int number = 0; number < PIECES + 2; number++, choice->count = start) {
    double part = ABS(add_gauss(choice, piece_number(number), &coarse));
    if (__builtin_isfinite(part)) choice->size += part;
  }
  for (int side = 0; side < 2; side++, start = choice->count) {
    Piece moving = cover_end(choice, piece_number(side), 0);
    if (!__builtin_isinf(choice->limits[side])) attach(choice, moving, start);
  }
  for (int number = 2; number < PIECES + 2; number++)
    cover_inner(choice, piece_number(number), 0, 0);
}

// One that is unlikely to be singular.
double inner_point(const double *, long) OURS("inner_point");
double inner_point(const double *points, long count) {
  double slope;
  return place_of(&(Choice){.limits = {points[0], points[count > 1]}}, 0, 0.381966, &slope);
}

// For the ranges between `count` points, over which the library has found this `value`.
Choice *choose(Integrand *, void *, const double *, long, double) OURS("choose");
Choice *choose(Integrand *function, void *parameters, const double *points, long count,
               double value) {
  Choice *choice = malloc(sizeof *choice);
  stop_if(!choice, NO_ROOM);
  *choice = (Choice){function, parameters};
  fenv_t environment;
  feholdexcept(&environment), begin_quiet();
  for (; choice->range + 1 < count; choice->range++) {
    choice->limits[0] = points[choice->range], choice->limits[1] = points[choice->range + 1];
    cover_range(choice, value);
  }
  end_quiet(), fesetenv(&environment);
  return choice;
}

long count_nodes(const Choice *) OURS("count");
long count_nodes(const Choice *choice) { return choice->count; }

// Ends the choice.
void take_nodes(Choice *, Node *, long) OURS("take");
void take_nodes(Choice *choice, Node *nodes, long doubles) {
  if (doubles) __builtin_memcpy(nodes, choice->nodes, doubles * sizeof(double));
  free(choice->nodes), free(choice);
}
