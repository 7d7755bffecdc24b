// Each routine of LAPACK with all its options, against central differences of the library's own.
// Built with -DSINGLE it takes floats, and with -DFORTRAN that interface, whose integers are INT.
// ONLY is a mask of the routines to build, and -DSECOND also checks second derivatives.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef INT
#define INT int
#endif
#ifndef ONLY
#define ONLY -1
#endif

#ifdef SINGLE
typedef float T;
#define TYPED(before, name, after) before##s##name##after
const double STEP = 1e-3, TOLERANCE = 3e-2, ROUNDING = 5e-4;
#else
typedef double T;
#define TYPED(before, name, after) before##d##name##after
const double STEP = 1e-6, TOLERANCE = 1e-6, ROUNDING = 1e-10;
#endif

enum { ROOM = 1 << 17 };

#ifdef FORTRAN
typedef const INT *Int;
typedef const char *Option;
#define N(n) &(INT){n}
#define OPTION(letters, index) &letters[index]
#define DECLARE(name, ...) void TYPED(, name, _)(__VA_ARGS__, INT *)
#define RUN(name, ...) TYPED(, name, _)(__VA_ARGS__, &info)
#define WORKING(...) , __VA_ARGS__
#define SUPERB(...)
enum { LAYOUTS = 1 };
#else
typedef INT Int;
typedef char Option;
#define N(n) (n)
#define OPTION(letters, index) letters[index]
#ifdef WORK
#define NAMED(name) TYPED(LAPACKE_, name, _work)
#define WORKING(...) , __VA_ARGS__
#define SUPERB(...)
#else
#define NAMED(name) TYPED(LAPACKE_, name, )
#define WORKING(...)
#define SUPERB(...) , __VA_ARGS__
#endif
#define DECLARE(name, ...) INT NAMED(name)(int, __VA_ARGS__)
#define RUN(name, ...) info = NAMED(name)(102 - o->in_rows, __VA_ARGS__)
enum { LAYOUTS = 2 };
#endif

#define ARRAY T *, Int
DECLARE(getrf, Int, Int, ARRAY, INT *);
DECLARE(getrs, Option, Int, Int, ARRAY, INT *, ARRAY);
DECLARE(gesv, Int, Int, ARRAY, INT *, ARRAY);
DECLARE(getri, Int, ARRAY, INT *WORKING(ARRAY));
DECLARE(potrf, Option, Int, ARRAY);
DECLARE(potrs, Option, Int, Int, ARRAY, ARRAY);
DECLARE(posv, Option, Int, Int, ARRAY, ARRAY);
DECLARE(potri, Option, Int, ARRAY);
DECLARE(trtrs, Option, Option, Option, Int, Int, ARRAY, ARRAY);
DECLARE(gtsv, Int, Int, T *, T *, T *, ARRAY);
DECLARE(geqrf, Int, Int, ARRAY, T *WORKING(ARRAY));
DECLARE(orgqr, Int, Int, Int, ARRAY, T *WORKING(ARRAY));
DECLARE(gels, Option, Int, Int, Int, ARRAY, ARRAY WORKING(ARRAY));
DECLARE(syev, Option, Option, Int, ARRAY, T *WORKING(ARRAY));
DECLARE(syevd, Option, Option, Int, ARRAY, T *WORKING(ARRAY, INT *, Int));
DECLARE(gesvd, Option, Option, Int, Int, ARRAY, T *, ARRAY, ARRAY WORKING(ARRAY) SUPERB(T *));
DECLARE(gesdd, Option, Int, Int, ARRAY, T *, ARRAY, ARRAY WORKING(ARRAY, INT *));

enum { GETRF, GETRS, GESV, GETRI, POTRF, POTRS, POSV, POTRI, TRTRS, GTSV, GEQRF, ORGQR, GELS, SYEV,
       SYEVD, GESVD, GESDD, ROUTINES };
typedef struct { int routine, m, n, k, ld, in_rows, turn, part, unit, job, other_job; } Options;

#define CASE(routine) break; case routine: if ((ONLY) >> routine & 1)

// The four arrays lie one after the other, behind a place for `info`.
static void call(const Options *o, T *x) {
  int size = o->ld * o->ld, least = o->m < o->n ? o->m : o->n;
  T *a = x + 1, *b = a + size, *c = b + size, *d = c + size, *work = malloc(ROOM * sizeof *work);
  INT info = 0, pivots[1024];
  Int m = N(o->m), n = N(o->n), k = N(o->k), ld = N(o->ld), room = N(ROOM);
  Option turn = OPTION("NTC", o->turn), part = OPTION("UL", o->part), unit = OPTION("NU", o->unit);
  Option job = OPTION("nSaO", o->job), other_job = OPTION("NsAo", o->other_job);
  Option vectors = OPTION("nV", o->job & 1), real_turn = OPTION("nT", o->turn & 1);
  for (int i = 0; i < o->n; i++) pivots[i] = i + 1 + (i + o->m) % (o->n - i);
  switch (o->routine) {
    CASE(GETRF) RUN(getrf, m, n, a, ld, pivots), x[0] *= least ? pivots[least / 2] : 1;
    CASE(GETRS) RUN(getrs, turn, n, k, a, ld, pivots, b, ld);
    CASE(GESV) RUN(gesv, n, k, a, ld, pivots, b, ld);
    CASE(GETRI) RUN(getri, n, a, ld, pivots WORKING(work, room));
    CASE(POTRF) RUN(potrf, part, n, a, ld);
    CASE(POTRS) RUN(potrs, part, n, k, a, ld, b, ld);
    CASE(POSV) RUN(posv, part, n, k, a, ld, b, ld);
    CASE(POTRI) RUN(potri, part, n, a, ld);
    CASE(TRTRS) RUN(trtrs, part, turn, unit, n, k, a, ld, b, ld);
    CASE(GTSV) RUN(gtsv, n, k, c, c + o->ld, c + 2 * o->ld, b, ld);
    CASE(GEQRF) RUN(geqrf, m, n, a, ld, b WORKING(work, room));
    CASE(ORGQR) RUN(orgqr, m, n, k, a, ld, b WORKING(work, room));
    CASE(GELS) RUN(gels, real_turn, m, n, k, a, ld, b, ld WORKING(work, room));
    CASE(SYEV) RUN(syev, vectors, part, n, a, ld, b WORKING(work, room));
    CASE(SYEVD) RUN(syevd, vectors, part, n, a, ld, b WORKING(work, room, pivots, N(1024)));
    CASE(GESVD)
      RUN(gesvd, job, other_job, m, n, a, ld, b, c, ld, d, ld WORKING(work, room) SUPERB(work));
    CASE(GESDD) RUN(gesdd, job, m, n, a, ld, b, c, ld, d, ld WORKING(work, room, pivots));
  }
  x[0] += info;
  free(work);
}

// Whether LAPACK says what the number is afterwards, and it has a derivative.
static int is_defined(const Options *o, int index) {
  if (index-- == 0 || index >= 4 * o->ld * o->ld || o->routine < SYEV) return 1;
  int array = index / (o->ld * o->ld), i = index % o->ld, j = index / o->ld % o->ld;
  if (o->in_rows) i = j, j = index % o->ld;
  if (o->routine < GESVD) return array || o->job & 1;
  int other_job = o->routine == GESVD ? o->other_job : o->job;
  if (array == 0) return (o->job == 3 || other_job == 3) && i < o->m && j < o->n &&
                         (o->routine == GESDD || (o->job == 3 ? j < o->m : i < o->n));
  if (o->in_rows && o->routine == GESDD && o->job == 3)  // LAPACKE may copy an unused buffer back.
    return array != (o->m >= o->n ? 2 : 3);
  if (array == 2) return j < o->n || o->m <= o->n + 1;
  return array == 1 || i < o->m || o->n <= o->m + 1;
}

void __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...);
extern int enzyme_const;

static void push(const Options *o, T *x, T *slopes) {
  __enzyme_fwddiff(call, enzyme_const, o, x, slopes);
}
static void pull(const Options *o, T *x, T *slopes) {
  __enzyme_autodiff(call, enzyme_const, o, x, slopes);
}

static int choice(int count) { return rand() / 7 % count; }
static double between(double low, double high) { return low + (high - low) * rand() / RAND_MAX; }

// Of a function of `count` numbers in place, of which each half is laid out as for `call`.
typedef void Function(const Options *, T *), Derivative(const Options *, T *, T *);
static int check(const Options *o, int halves, Function *f, Derivative *pushed,
                 Derivative *pulled) {
  int half = 1 + 4 * o->ld * o->ld, count = halves * half, wrong = 0;
  T *all = malloc(9 * count * sizeof *all), *point = all, *way = point + count, *seed = way + count;
  T *plain = seed + count, *up = plain + count, *down = up + count, *value = down + count;
  T *tangent = value + count, *adjoint = tangent + count;
  int is_pivoted = o->routine == GETRF || o->routine == GESV, only_solution = is_pivoted && o->unit;
  for (int i = 0; i < count; i++) {
    int row = (i - 1) % o->ld, column = (i - 1) / o->ld, least = fmax(fmin(o->m, o->n), 1);
    int peak = !is_pivoted ? column : column < least ? (column + 1) % least : -1;
    double size = between(0.1, 0.3) * (choice(2) ? 1 : -1) / sqrt(o->ld);
    if (i > 0 && column < o->ld && row == peak) size = 1 + 0.5 * column;
    if (o->routine == GTSV) size = (column % o->ld == 1 ? 0.4 : row % 2 ? 0.1 : 1) + size / 4;
    int is_kept = i >= half && !is_defined(o, i - half);  // A seed of the inner derivative.
    point[i] = plain[i] = value[i] = is_kept ? 0 : size;
    way[i] = tangent[i] = is_kept ? 0 : between(-1, 1);
    int is_seeded = is_defined(o, i) && choice(8) && !(only_solution && column < o->ld);
    seed[i] = adjoint[i] = is_seeded ? between(-1, 1) : 0;
    up[i] = point[i] + STEP * way[i], down[i] = point[i] - STEP * way[i];
  }
  f(o, plain), f(o, up), f(o, down), pushed(o, value, tangent), pulled(o, point, adjoint);
  double forwards = 0, backwards = 0, size = 0, scale = 1;
  int flips = 0;  // Within the long step of floats, a vector may change its sign.
  for (int i = 0; i < count; i++) {
    if (!is_defined(o, i)) continue;
    scale = fmax(scale, fmax(fabs(plain[i]), fabs(tangent[i])));
    flips |= sizeof(T) == 4 && o->routine >= SYEV && fabs(up[i] - down[i]) > 0.2;
  }
  for (int i = 0; i < count; i++) {
    if (way[i]) backwards += (double)adjoint[i] * way[i];
    if (!is_defined(o, i)) continue;
    wrong |= !(fabs(value[i] - plain[i]) <= ROUNDING * scale);
    wrong |= 2 * !(flips || fabs((up[i] - down[i]) / (2 * STEP) - tangent[i]) <= TOLERANCE * scale);
    wrong |= 4 * !(fabs(point[i] - plain[i]) <= ROUNDING * scale);
    forwards += (double)seed[i] * tangent[i], size = hypot(size, seed[i] * tangent[i]);
  }
  wrong |= 8 * !(fabs(forwards - backwards) <= ROUNDING * (1 + size));
  free(all);
  if (wrong)
    printf("routine %d, order %d, fails %d: sizes %d %d %d, options %d %d %d %d %d %d\n",
           o->routine, halves, wrong, o->m, o->n, o->k, o->in_rows, o->turn, o->part, o->unit,
           o->job, o->other_job);
  return wrong != 0;
}

#ifdef SECOND
static void inner(const Options *o, T *x) { pull(o, x, x + 1 + 4 * o->ld * o->ld); }
static void push_inner(const Options *o, T *x, T *slopes) {
  __enzyme_fwddiff(inner, enzyme_const, o, x, slopes);
}
static void pull_inner(const Options *o, T *x, T *slopes) {
  __enzyme_autodiff(inner, enzyme_const, o, x, slopes);
}
#endif

int main(void) {
  int failures = 0;
  for (int trial = 0; trial < 150 * ROUTINES && failures < 10; trial++) {
    int most = trial % 23 ? 6 : 75;
    Options o = {trial % ROUTINES, choice(most), choice(most), choice(4), 0, choice(LAYOUTS),
                 choice(3), choice(2), choice(2), choice(4), choice(4)};
    if (!((ONLY) >> o.routine & 1)) continue;
    // Libraries differ on some empty systems.
    if (o.routine == GESV || o.routine == GETRI || o.routine == GTSV)
      o.m = o.n += !o.n, o.k += !o.k;
    if (o.routine == ORGQR) o.n = fmin(o.m, o.n), o.k = choice(o.n + 1);
    if (o.routine >= GESVD) o.m += !o.m, o.n += !o.n, o.other_job -= o.job == 3 && o.other_job == 3;
    o.ld = fmax(fmax(o.m, o.n), fmax(o.k, 3)) + choice(2);
    failures += check(&o, 1, call, push, pull);
#ifdef SECOND
    failures += check(&o, 2, inner, push_inner, pull_inner);
#endif
  }
  return failures != 0;
}
