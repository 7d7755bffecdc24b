/* Compares the Jacobians of `dispatch` from each mode and from finite differences. The state is
 * x and then y; both are inputs and outputs. With an argument, only that case runs; with a second,
 * its Jacobians from reverse mode are printed. */
#include <stdio.h>

enum { N = 8, S = 2 * N, POINTS = 4 };
typedef double matrix[S][S]; /* [input][output] */
typedef void function(const double *in, double *out);

extern int enzyme_dup, enzyme_const, enzyme_width, enzyme_dupv;
void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...), __enzyme_reverse(void *, ...);
void *__enzyme_augmentfwd(void *, ...);

static double constants[N] = {0.31, -0.72, 0.55, 0.93, -0.18, 0.64, -0.47, 0.26};
static int which, count, failures, compared, skipped, printing;
static double point[S];

#define HALVES(x, y, from) double x[S] = {0}, y[N]; memcpy(x, from, 8 * N); memcpy(y, from + N, 8 * N)
#define JOIN(x, y, to) memcpy(to, x, 8 * N); memcpy(to + N, y, 8 * N)
#define Y(x, y) (OVERLAP >= 0 ? x + OVERLAP : y)
#define C(y) (C_IS_Y ? y : constants)
#define WHICH(x) (WATCHES ? watched = x : 0, which)
#define REQUEST(x, dx, y, dy) (void *)dispatch, enzyme_const, WHICH(x), enzyme_dup, x, dx, \
  enzyme_dup, Y(x, y), Y(dx, dy), enzyme_const, C(y), enzyme_const, count

static void expect(const char *what, int i, int j, double got, double want, double tolerance) {
  if (fabs(got - want) <= tolerance) return; /* false for NaN */
  if (failures++ < 4)
    printf("%s: case %d, n = %d, [%d][%d]: got %.12g, want %.12g\n", what, cases[which].seed, count,
           i, j, got, want);
  fflush(stdout); /* a later stop must not hide it */
}

static double scale(matrix m) {
  double size = 1;
  for (int i = 0; i < S * S; i++) size = fmax(size, fabs(m[i / S][i % S]));
  return size;
}

static void primal(const double *in, double *out) {
  HALVES(x, y, in);
  dispatch(WHICH(x), x, Y(x, y), C(y), count);
  JOIN(x, y, out);
}

/* Puts all that outlives a call as it is before a measured one. */
static void restart(void) {
  double out[S];
  cases[which].reset();
  RESET_LIBRARY;
  if (cases[which].warm) primal(point, out);
}

static void expect_primal(const double *in, const double *out) {
  double want[S];
  restart();
  primal(in, want);
  for (int j = 0; j < S; j++)
    expect("primal", 0, j, out[j], want[j], (cases[which].single ? 1e-4 : 1e-8) * (1 + fabs(want[j])));
}

static void differences(function *f, const double *in, double step, matrix m) {
  static const double offsets[4] = {-2, -1, 1, 2}, weights[4] = {1, -8, 8, -1};
  memset(m, 0, sizeof(matrix));
  for (int i = 0; i < S; i++)
    for (int k = 0; k < 4; k++) {
      double moved[S], out[S];
      memcpy(moved, in, sizeof moved);
      moved[i] += offsets[k] * step;
      restart();
      f(moved, out);
      for (int j = 0; j < S; j++) m[i][j] += weights[k] * out[j] / (12 * step);
    }
}

/* An input is left out where two step sizes disagree, as they do near a jump or a kink. */
static void expect_differences(const char *what, function *f, const double *in, matrix got) {
  matrix fine, coarse;
  double step = cases[which].single ? 2e-3 : 1e-5, tolerance = cases[which].single ? 1e-2 : 1e-6;
  differences(f, in, step, fine);
  differences(f, in, 2.7 * step, coarse);
  for (int i = 0; i < S; i++) {
    int smooth = 1;
    for (int j = 0; j < S; j++)
      smooth &= !(fabs(fine[i][j] - coarse[i][j]) > tolerance / 30 * (1 + fabs(fine[i][j])));
    smooth ? compared++ : skipped++;
    for (int j = 0; j < S; j++)
      expect(what, i, j, got[i][j], smooth ? fine[i][j] : got[i][j], tolerance * scale(got));
  }
}

static void expect_same(const char *what, matrix got, matrix want) {
  double tolerance = (cases[which].single ? 1e-4 : 1e-9) * scale(want);
  for (int i = 0; i < S; i++)
    for (int j = 0; j < S; j++) expect(what, i, j, got[i][j], want[i][j], tolerance);
}

/* Each mode runs `in` to `out`, and turns the seed in `d` into a tangent or an adjoint. */
typedef void mode(const double *in, double *out, double *d);
#define BEGIN HALVES(x, y, in); HALVES(dx, dy, d)
#define END JOIN(x, y, out); JOIN(dx, dy, d)

#if FORWARD
static void forward(const double *in, double *out, double *d) {
  BEGIN;
  __enzyme_fwddiff(REQUEST(x, dx, y, dy));
  END;
}
#endif

#if REVERSE || FORWARD_OVER_REVERSE || REVERSE_OVER_REVERSE
static void reverse(const double *in, double *out, double *d) {
  BEGIN;
  __enzyme_autodiff(REQUEST(x, dx, y, dy));
  END;
}

static void gradient(const double *in, double *d) {
  double out[S];
  for (int j = 0; j < S; j++) d[j] = 0.9 - 0.13 * j;
  reverse(in, out, d);
}
#endif

#if SPLIT
static void split(const double *in, double *out, double *d) {
  static const double zero[S];
  HALVES(x, y, in);
  HALVES(dx, dy, zero);
  void *tape = __enzyme_augmentfwd(REQUEST(x, dx, y, dy));
  JOIN(x, y, out);
  for (int i = 0; i < N; i++) x[i] = y[i] = -7, dx[i] = d[i], dy[i] = d[N + i];
  cases[which].reset(); /* the caller may change what it can reach between the halves */
  __enzyme_reverse(REQUEST(x, dx, y, dy), tape);
  JOIN(dx, dy, d);
}
#endif

#if VECTOR_FORWARD || VECTOR_REVERSE
/* The seed takes each lane in turn, and the other lanes carry other numbers. */
#define VECTOR(name, entry) static void name(const double *in, double *out, double *d) { \
  static int turn; \
  int own = turn++ % WIDTH; \
  double dx[WIDTH][S] = {0}, dy[WIDTH][S]; \
  HALVES(x, y, in); \
  for (int w = 0; w < WIDTH; w++) \
    for (int i = 0; i < N; i++) \
      dx[w][i] = w == own ? d[i] : w - i, dy[w][i] = w == own ? d[N + i] : 0.5 * i + w; \
  entry((void *)dispatch, enzyme_width, WIDTH, enzyme_const, WHICH(x), enzyme_dupv, sizeof dx[0], x, \
        dx[0], enzyme_dupv, sizeof dx[0], Y(x, y), Y(dx[0], dy[0]), enzyme_const, C(y), \
        enzyme_const, count); \
  JOIN(x, y, out); \
  JOIN(dx[own], dy[own], d); \
}
#endif
#if VECTOR_FORWARD
VECTOR(vector_forward, __enzyme_fwddiff)
#endif
#if VECTOR_REVERSE
VECTOR(vector_reverse, __enzyme_autodiff)
#endif

#if FORWARD_OVER_REVERSE
static void forward_over_reverse(const double *in, double *out, double *d) {
  double seed[S];
  memcpy(seed, d, sizeof seed);
  __enzyme_fwddiff((void *)gradient, enzyme_dup, in, seed, enzyme_dup, out, d);
}
#endif

#if REVERSE_OVER_REVERSE
static void reverse_over_reverse(const double *in, double *out, double *d) {
  double seed[S];
  memcpy(seed, d, sizeof seed);
  memset(d, 0, sizeof seed);
  __enzyme_autodiff((void *)gradient, enzyme_dup, in, d, enzyme_dup, out, seed);
}
#endif

static const struct { const char *name; mode *run; int transposed; function *of; } modes[] = {
#if FORWARD
    {"forward", forward, 0, primal},
#endif
#if REVERSE
    {"reverse", reverse, 1, primal},
#endif
#if SPLIT
    {"split", split, 1, primal},
#endif
#if VECTOR_FORWARD
    {"vector_forward", vector_forward, 0, primal},
#endif
#if VECTOR_REVERSE
    {"vector_reverse", vector_reverse, 1, primal},
#endif
#if FORWARD_OVER_REVERSE
    {"forward_over_reverse", forward_over_reverse, 0, gradient},
#endif
#if REVERSE_OVER_REVERSE
    {"reverse_over_reverse", reverse_over_reverse, 1, gradient},
#endif
};

/* A function with one result, which the caller ignores, has optimisations of its own. */
static void expect_gradient(const double *in, matrix want) {
#if SCORES
  double x[N], dx[N] = {0};
  memcpy(x, in, sizeof x);
  restart();
  __enzyme_autodiff((void *)score, enzyme_const, which, enzyme_dup, x, dx, enzyme_const, constants,
                    enzyme_const, count);
  for (int i = 0; i < N; i++) expect("gradient", i, N, dx[i], want[i][N], 1e-9 * scale(want));
#endif
}

/* The first mode of each order is held to finite differences, and the others to the first. */
static void check(const double *in) {
  matrix first, got;
  for (size_t m = 0; m < sizeof modes / sizeof *modes; m++) {
    for (int i = 0; i < S; i++) {
      double out[S], d[S] = {0};
      d[i] = 1;
      restart();
      modes[m].run(in, out, d);
      if (modes[m].of == primal) expect_primal(in, out);
      for (int j = 0; j < S; j++) *(modes[m].transposed ? &got[j][i] : &got[i][j]) = d[j];
    }
    for (int i = 0; printing && !strcmp(modes[m].name, "reverse") && i < S * S; i++)
      printf("entry %.17g\n", got[i / S][i % S]);
    if (printing) continue;
    if (m > 0 && modes[m].of == modes[m - 1].of) {
      expect_same(modes[m].name, got, first);
    } else {
      expect_differences(modes[m].name, modes[m].of, in, got);
      memcpy(first, got, sizeof first);
      if (m == 0 && cases[which].scores) expect_gradient(in, first);
    }
  }
}

int main(int argc, char **argv) {
  printing = argc > 2;
  for (which = 0; which < (int)(sizeof cases / sizeof *cases); which++)
    for (int p = 0; p < POINTS && (argc < 2 || atoi(argv[1]) == which); p++) {
      for (int i = 0; i < S; i++) point[i] = 0.3 + sin(1.7 * i * (p + 1) + p + 0.4);
      count = (int[POINTS]){5, 0, 7, 2}[p];
      check(point);
    }
  printf("compared %d skipped %d\n", compared, skipped);
  return failures != 0;
}
