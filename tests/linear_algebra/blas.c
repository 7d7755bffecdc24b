// Each routine of BLAS with all its options, against central differences of the library's own.
// Built with -DSINGLE it takes floats, and with -DFORTRAN that interface, whose integers are INT.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef INT
#define INT int
#endif
#ifndef SUFFIX
#define SUFFIX
#endif
#define PASTE(a, b, c, d) a##b##c##d
#define JOINED(a, b, c, d) PASTE(a, b, c, d)

#ifdef SINGLE
typedef float T;
#define REAL(name) NAMED(s, name)
#define COMPLEX(name) NAMED(c, name)
#define LARGEST NAMED(is, amax)
const double STEP = 4e-3, TOLERANCE = 2e-2, ROUNDING = 2e-4;
#else
typedef double T;
#define REAL(name) NAMED(d, name)
#define COMPLEX(name) NAMED(z, name)
#define LARGEST NAMED(id, amax)
const double STEP = 1e-6, TOLERANCE = 1e-6, ROUNDING = 1e-11;
#endif

#ifdef FORTRAN
#define NAMED(type, name) JOINED(type, name, SUFFIX, _)
#define ORDER
#define LAYOUT
typedef const INT *Int;
typedef const T *Real;
typedef const char *Option;
#define N(n) &(INT){n}
#define X(x) &(x)
#define OPTION(letters, first, index) &letters[index]
enum { LAYOUTS = 1 };
#else
#define NAMED(type, name) JOINED(cblas_, type, name, SUFFIX)
#define ORDER int,
#define LAYOUT 101 + o->layout,
typedef INT Int;
typedef T Real;
typedef int Option;
#define N(n) (n)
#define X(x) (x)
#define OPTION(letters, first, index) first + index
enum { LAYOUTS = 2 };
#endif

#define ARRAY T *, Int
T REAL(dot)(Int, ARRAY, ARRAY), REAL(nrm2)(Int, ARRAY), REAL(asum)(Int, ARRAY);
INT LARGEST(Int, ARRAY);
void REAL(axpy)(Int, Real, ARRAY, ARRAY), REAL(scal)(Int, Real, ARRAY);
void REAL(copy)(Int, ARRAY, ARRAY), REAL(swap)(Int, ARRAY, ARRAY);
void REAL(rot)(Int, ARRAY, ARRAY, Real, Real), REAL(rotg)(T *, T *, T *, T *);
void REAL(rotm)(Int, ARRAY, ARRAY, T *), REAL(rotmg)(T *, T *, T *, Real, T *);
void REAL(gemv)(ORDER Option, Int, Int, Real, ARRAY, ARRAY, Real, ARRAY);
void REAL(symv)(ORDER Option, Int, Real, ARRAY, ARRAY, Real, ARRAY);
void REAL(trmv)(ORDER Option, Option, Option, Int, ARRAY, ARRAY);
void REAL(trsv)(ORDER Option, Option, Option, Int, ARRAY, ARRAY);
void REAL(ger)(ORDER Int, Int, Real, ARRAY, ARRAY, ARRAY);
void REAL(syr)(ORDER Option, Int, Real, ARRAY, ARRAY);
void REAL(syr2)(ORDER Option, Int, Real, ARRAY, ARRAY, ARRAY);
void REAL(gemm)(ORDER Option, Option, Int, Int, Int, Real, ARRAY, ARRAY, Real, ARRAY);
void REAL(symm)(ORDER Option, Option, Int, Int, Real, ARRAY, ARRAY, Real, ARRAY);
void REAL(syrk)(ORDER Option, Option, Int, Int, Real, ARRAY, Real, ARRAY);
void REAL(syr2k)(ORDER Option, Option, Int, Int, Real, ARRAY, ARRAY, Real, ARRAY);
void REAL(trmm)(ORDER Option, Option, Option, Option, Int, Int, Real, ARRAY, ARRAY);
void REAL(trsm)(ORDER Option, Option, Option, Option, Int, Int, Real, ARRAY, ARRAY);
void COMPLEX(axpy)(Int, T *, ARRAY, ARRAY);
void COMPLEX(gemv)(ORDER Option, Int, Int, T *, ARRAY, ARRAY, T *, ARRAY);
void COMPLEX(gemm)(ORDER Option, Option, Int, Int, Int, T *, ARRAY, ARRAY, T *, ARRAY);
#ifdef FORTRAN
#ifdef SINGLE
typedef float _Complex Complex;
#else
typedef double _Complex Complex;
#endif
Complex COMPLEX(dotu)(Int, ARRAY, ARRAY), COMPLEX(dotc)(Int, ARRAY, ARRAY);
#define DOT(name, out, ...) *(Complex *)(out) = COMPLEX(name)(__VA_ARGS__)
#else
void COMPLEX(dotu_sub)(Int, ARRAY, ARRAY, T *), COMPLEX(dotc_sub)(Int, ARRAY, ARRAY, T *);
#define DOT(name, out, ...) COMPLEX(name##_sub)(__VA_ARGS__, out)
#endif

enum { ROUTINES = 27 };
typedef struct {
  int routine, m, n, k, ld, incx, incy, layout, turn, other, part, unit, side;
} Options;

// `s` has the scalars, and the three arrays lie one after the other behind them.
static void call(const Options *o, T *s) {
  T *a = s + 8, *b = a + 2 * o->ld * o->ld, *c = b + 2 * o->ld * o->ld;
  Int m = N(o->m), n = N(o->n), k = N(o->k), ld = N(o->ld), incx = N(o->incx), incy = N(o->incy);
  Int step = N(abs(o->incx));
  Option turn = OPTION("NtC", 111, o->turn), other = OPTION("nTc", 111, o->other);
  Option part = OPTION("Ul", 121, o->part), unit = OPTION("nU", 131, o->unit);
  Option side = OPTION("lR", 141, o->side);
  Real alpha = X(s[0]), beta = X(s[2]);
  switch (o->routine) {
    case 0: s[4] = REAL(dot)(n, a, incx, b, incy); break;
    case 1: s[4] = REAL(nrm2)(n, a, step) * REAL(asum)(n, b, step); break;
    case 2: s[4] = s[0] * LARGEST(n, a, step); break;
    case 3: REAL(axpy)(n, alpha, a, incx, c, incy); break;
    case 4: REAL(scal)(n, alpha, c, step); break;
    case 5: REAL(copy)(n, a, incx, c, incy), REAL(swap)(n, c, incx, b, incy); break;
    case 6:
      REAL(rotg)(s, s + 1, s + 2, s + 3), REAL(rot)(n, a, incx, b, incy, X(s[2]), X(s[3])); break;
    case 7:
      REAL(rotmg)(a, a + o->ld + 1, s, X(s[1]), s + 3);
      REAL(rotm)(n, b, incx, c, incy, s + 3); break;
    case 8: REAL(gemv)(LAYOUT turn, m, n, alpha, a, ld, b, incx, beta, c, incy); break;
    case 9: REAL(symv)(LAYOUT part, n, alpha, a, ld, b, incx, beta, c, incy); break;
    case 10: REAL(trmv)(LAYOUT part, turn, unit, n, a, ld, c, incx); break;
    case 11: REAL(trsv)(LAYOUT part, turn, unit, n, a, ld, c, incx); break;
    case 12: REAL(ger)(LAYOUT m, n, alpha, a, incx, b, incy, c, ld); break;
    case 13: REAL(syr)(LAYOUT part, n, alpha, a, incx, c, ld); break;
    case 14: REAL(syr2)(LAYOUT part, n, alpha, a, incx, b, incy, c, ld); break;
    case 15: REAL(gemm)(LAYOUT turn, other, m, n, k, alpha, a, ld, b, ld, beta, c, ld); break;
    case 16: REAL(symm)(LAYOUT side, part, m, n, alpha, a, ld, b, ld, beta, c, ld); break;
    case 17: REAL(syrk)(LAYOUT part, turn, n, k, alpha, a, ld, beta, c, ld); break;
    case 18: REAL(syr2k)(LAYOUT part, turn, n, k, alpha, a, ld, b, ld, beta, c, ld); break;
    case 19: REAL(trmm)(LAYOUT side, part, turn, unit, m, n, alpha, a, ld, c, ld); break;
    case 20: REAL(trsm)(LAYOUT side, part, turn, unit, m, n, alpha, a, ld, c, ld); break;
    case 21: REAL(axpy)(n, alpha, c, incx, c, incx); break;
    case 22: COMPLEX(axpy)(n, s, a, incx, c, incy); break;
    case 23: DOT(dotu, s + 4, n, a, incx, b, incy); break;
    case 24: DOT(dotc, s + 4, n, a, incx, b, incy); break;
    case 25: COMPLEX(gemv)(LAYOUT turn, m, n, s, a, ld, b, incx, s + 2, c, incy); break;
    case 26: COMPLEX(gemm)(LAYOUT turn, other, m, n, k, s, a, ld, b, ld, s + 2, c, ld); break;
  }
}

void __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...);
extern int enzyme_const;

static int choice(int count) { return rand() / 7 % count; }
static double between(double low, double high) { return low + (high - low) * rand() / RAND_MAX; }

static int check(const Options *o) {
  int count = 8 + 6 * o->ld * o->ld;
  T *all = malloc(9 * count * sizeof *all), *point = all, *way = point + count, *seed = way + count;
  T *plain = seed + count, *up = plain + count, *down = up + count, *value = down + count;
  T *tangent = value + count, *adjoint = tangent + count;
  for (int i = 0; i < count; i++) {
    int is_diagonal = i >= 8 && i < 8 + o->ld * o->ld && (i - 8) % (o->ld + 1) == 0;
    double size = i < 8 ? 0.6 + 0.2 * i : is_diagonal ? between(1, 2) : between(0.1, 0.3);
    if (o->routine == 7 && i == 1) size = o->side ? 0.3 : 1.2;  // Far from where rotmg jumps.
    point[i] = plain[i] = value[i] = is_diagonal || choice(2) ? size : -size;
    way[i] = tangent[i] = between(-1, 1), seed[i] = adjoint[i] = choice(8) ? between(-1, 1) : 0;
    if (o->routine == 2 && i >= 8) way[i] = tangent[i] = 0;  // The largest stays the largest.
    up[i] = point[i] + STEP * way[i], down[i] = point[i] - STEP * way[i];
  }
  call(o, plain), call(o, up), call(o, down);
  __enzyme_fwddiff(call, enzyme_const, o, value, tangent);
  int wrong = 0;
  double pushed = 0, pulled = 0, size = 0, scale = 1;
  for (int i = 0; i < count; i++) scale = fmax(scale, fmax(fabs(plain[i]), fabs(tangent[i])));
  for (int i = 0; i < count; i++) {
    wrong |= !(fabs(value[i] - plain[i]) <= ROUNDING * scale);
    wrong |= 2 * !(fabs((up[i] - down[i]) / (2 * STEP) - tangent[i]) <= TOLERANCE * scale);
  }
  __enzyme_autodiff(call, enzyme_const, o, point, adjoint);
  for (int i = 0; i < count; i++) {
    wrong |= 4 * !(fabs(point[i] - plain[i]) <= ROUNDING * scale);
    pushed += (double)seed[i] * tangent[i], pulled += (double)adjoint[i] * way[i];
    size = hypot(size, seed[i] * tangent[i]);
  }
  wrong |= 8 * !(fabs(pushed - pulled) <= ROUNDING * size);
  free(all);
  if (wrong)
    printf("routine %d fails %d: sizes %d %d %d, steps %d %d, options %d %d %d %d %d %d\n",
           o->routine, wrong, o->m, o->n, o->k, o->incx, o->incy, o->layout, o->turn, o->other,
           o->part, o->unit, o->side);
  return wrong != 0;
}

int main(void) {
  int failures = 0, steps[] = {1, 1, 2, -1, -3};
  for (int trial = 0; trial < 150 * ROUTINES && failures < 10; trial++) {
    int most = trial % 29 ? 5 : 75;
    Options o = {trial % ROUTINES, choice(most), choice(most), choice(most), 0, steps[choice(5)],
                 steps[choice(5)], choice(LAYOUTS), choice(3), choice(3), choice(2), choice(2),
                 choice(2)};
    o.ld = fmax(fmax(o.m, o.n), fmax(o.k, 3)) + choice(2);
    if (o.routine == 25 && o.layout == 0 && o.turn == 2)  // The reference CBLAS hangs on others.
      o.m++, o.n++, o.ld++, o.incx = abs(o.incx), o.incy = abs(o.incy);
    failures += check(&o);
  }
  return failures != 0;
}
