#!/bin/sh
# An array or a copy may run over a scalar of another type. Where it does, the derivative is right,
# stops or is refused; the members of an ordinary struct keep their derivatives.
set -e
stops() {
    status=0
    "$@" 2> log || status=$?
    [ $status = 134 ]
    grep 'gradalog: .*:[0-9]*: \(the same bytes hold\|a copy moves\)' log
}
refused() {
    if gradalog cc -O2 "$@" -o refused 2> log; then exit 1; fi
    grep 'may be a' log
}

cat > common.h <<'END'
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
double __enzyme_autodiff(void *, ...);
#define APART static __attribute__((noinline))
APART void copy_bytes(void *to, void *from, int bytes) { memcpy(to, from, bytes); }
END

cat > untyped.c <<'END'
#include "common.h"
struct Mixed { double a; float b[2]; };
#define TWICE(p) for (int i = 0; i < n; i++) ((double *)p)[i] *= 2
void counted(void *in, void *out, int m, int n) { memcpy(out, in, 16 * m); TWICE(out); }
void fixed(void *in, void *out, int m, int n) { memcpy(out, in, 16); TWICE(out); }
void cast(void *in, void *out, int m, int n) {
  struct Mixed *from = in, *to = out;
  memcpy(to, from, m * sizeof *to);
  to->a *= 2;
}
void staged(void *in, void *out, int m, int n) {
  double *stage = malloc(16 * m);
  memcpy(stage, in, 16 * m);
  TWICE(stage);
  memcpy(out, stage, 16 * m);
  free(stage);
}
void doubles(void *in, void *out, int m, int n) { memcpy(out, in, n * sizeof(double)); TWICE(out); }

int main(int count, char **words) {
  int which = atoi(words[1]), old = atoi(words[2]), one = count - 2;
  struct Mixed in = {1, {2, 3}}, out, d_in = {0, {old, old}}, d_out = {1, {1, 2}};
#define CASE(k, f) if (which == k) __enzyme_autodiff(f, &in, &d_in, &out, &d_out, one, one);
  CASE(0, counted) CASE(1, fixed) CASE(2, cast) CASE(3, staged)
  if (which < 4) return d_in.a != 2 || d_in.b[0] != 1 + old || d_in.b[1] != 2 + old;
  d_in.a = 5;
  CASE(4, doubles)
  return d_in.a != 7;
}
END
gradalog cc -O2 untyped.c -o untyped
for which in 0 1 2 3; do
    ./untyped $which 0
    stops ./untyped $which 1
done
./untyped 4 0

cat > blocks.c <<'END'
#include "common.h"
struct __attribute__((packed)) Odd { char c; double d[4]; };
struct Member { double c; float a, b; };
#define EACH for (int i = 0; i < n; i++)

// A float stands at byte `at`, and then doubles from byte `first` on.
#define REUSED(name, at, first, fill)                                                \
  double name(double *x, int n, int k, void *raw) {                                  \
    char *block = malloc(48), *copy = malloc(48), *other = malloc(48);               \
    double *d = (double *)block, sum = 0, a, b;                                      \
    float f = x[1];                                                                  \
    copy_bytes(at, &f, 4), copy_bytes(&f, at, 4);                                    \
    fill;                                                                            \
    copy_bytes(copy, block, first + 8 * n), copy_bytes(other, block, first + 8 * n); \
    EACH {                                                                           \
      memcpy(&a, copy + first + 8 * i, 8), memcpy(&b, other + first + 8 * i, 8);     \
      sum += f * (a + b);                                                            \
    }                                                                                \
    return sum;                                                                      \
  }
REUSED(packed, block + 9, 1, EACH((struct Odd *)block)->d[i] = 2 * x[i])
REUSED(shifted, block + 8, 0, EACH(d + k)[i] = 2 * x[i])
REUSED(downwards, block + 8, 0, EACH(d + 4)[-1 - i] = 2 * x[3 - i])
REUSED(hidden, block + 8, 0, double *volatile p = d + k; EACH p[i] = 2 * x[i])
REUSED(from_untyped, block + 8, 0, copy_bytes(block, raw, 8 * n))
REUSED(copied_in, block + 8, 0, copy_bytes(d + k, x, 8 * n))
#define MEMBER &((struct Member *)block)[k].a
REUSED(was_struct, MEMBER, 0, EACH d[i] = 2 * x[i])
REUSED(struct_hidden, MEMBER, 0, double *volatile p = d + k; EACH p[i] = 2 * x[i])
REUSED(struct_untyped, MEMBER, 0, copy_bytes(block, raw, 8 * n))

struct Other { float a, b; double c; };
APART float get_float(float *slot) { return *slot; }
double struct_filled(double *x, int n, int k, void *raw) {
  struct Other *block = malloc(64);
  double *copy = malloc(64), sum = 0;
  block[k].a = x[1];
  float f = get_float(&block[k].a);
  copy_bytes(block, x, 8 * n), copy_bytes(copy, block, 8 * n);
  EACH sum += f * (copy[i] + ((double *)block)[i]);
  return sum;
}

struct Head { float scale; double v[40]; };
struct Tail { double v[40]; float scale; };
struct Grid { float scale; double v[10][4]; };
struct __attribute__((packed)) Packed { char c; float scale; double v[40]; };
#define ORDINARY(name, T, place, fill, element)                     \
  double name(double *x, int n, int k, void *raw) {                 \
    struct T *all = malloc(2 * sizeof *all), *a = all + place;      \
    struct T *b = malloc(sizeof *b);                                \
    double sum = 0;                                                 \
    a->scale = x[1];                                                \
    fill;                                                           \
    copy_bytes(b, a, sizeof *a + k);                                \
    EACH sum += a->scale * a->element + b->scale * b->element;      \
    return sum;                                                     \
  }
ORDINARY(head, Head, 0, EACH a->v[i + k] = x[i], v[i])
ORDINARY(tail, Tail, 0, memcpy(a->v, x, 8 * n), v[i])
ORDINARY(grid, Grid, 0, EACH a->v[k][i] = x[i], v[k][i])
ORDINARY(tight, Packed, 0, EACH a->v[i] = x[i], v[i])
ORDINARY(among, Head, k, EACH a->v[i] = x[i], v[i])
ORDINARY(among_filled, Tail, k, memcpy(a->v, x, 8 * n), v[i])

int main(int count, char **words) {
  double x[4] = {2, 3, 4, 5}, dx[4] = {0}, raw[4] = {2, 3, 4, 5}, d_raw[4] = {0};
#define CASE(f) if (!strcmp(words[1], #f)) __enzyme_autodiff(f, x, dx, count + 2, count - 2, raw, d_raw);
  CASE(packed) CASE(shifted) CASE(downwards) CASE(hidden) CASE(from_untyped) CASE(copied_in)
  CASE(was_struct) CASE(struct_hidden) CASE(struct_untyped) CASE(struct_filled)
  CASE(head) CASE(tail) CASE(grid) CASE(tight) CASE(among) CASE(among_filled)
  if (strstr(words[1], "untyped")) return dx[0] != 0 || dx[1] != 28 || d_raw[3] != 6;
  int times = strstr("packed shifted downwards was_struct struct_hidden", words[1]) ? 2 : 1;
  return dx[0] != 6 * times || dx[1] != 34 * times || dx[3] != 6 * times;
}
END
gradalog cc -O2 blocks.c -o blocks
for name in head tail grid tight among among_filled hidden from_untyped copied_in; do
    ./blocks $name
done
for name in packed shifted downwards was_struct struct_hidden struct_untyped struct_filled; do
    stops ./blocks $name
done

cat > pointers.c <<'END'
#include "common.h"
APART void put(double **slot, double *p) { *slot = (double *)((uintptr_t)p | TAG); }
APART double get(double **slot) { return *(double *)((uintptr_t)*slot & ~TAG); }
APART T get_float(T *slot) { return *slot; }
APART void put_float(T *slot, T v) { *slot = v; }

double in_words(void *y, double *x, int k) {
  double s = get_float((T *)((double **)y + k));
  put((double **)y + k, x);
  return get((double **)y + k) * s;
}

double from_caller(void *y, double *x, int k) {
  double s = get(y);
  put_float(y, s * s);
  return get_float(y);
}

double by_copy(void *y, double *x, int k) {
  double s = get_float((T *)((double **)y + k)), *p[2];
  put(p, x);
  copy_bytes(y, p, 8 + k);
  return get(y) * s;
}

int main(int count, char **words) {
  double *x = mmap(0, 64, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  double *dx = x + 4, y[2] = {0}, dy[2] = {0};
  *x = 2;
  if (F == from_caller) put((void *)y, x), put((void *)dy, dx);
  else put_float((T *)y, 7);
  __enzyme_autodiff(F, y, dy, x, dx, count - 1);
}
END
for name in in_words from_caller by_copy; do
    gradalog cc -O2 -w -DF=$name -DT=float -DTAG=0ull pointers.c -o pointers
    stops ./pointers
    refused -w -DF=$name -DT=double '-DTAG=(0x4000ull << 48)' pointers.c
done
