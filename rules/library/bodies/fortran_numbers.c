// Bodies that stand in for flang's runtime where it computes with arrays of reals.
#define HOME "fortran_numbers"

#include "fortran/descriptors.h"
#include "fortran/elements.h"
#include "fortran/lines.h"

enum { SUM, PRODUCT, MAXVAL, MINVAL, NORM2 };

HELPER bool is_complex(int code) { return code >= FIRST_COMPLEX && code <= LAST_COMPLEX; }
/** The code of a real, or of the parts of a complex number. */
HELPER int part_code(int code) { return is_complex(code) ? code - TO_COMPLEX : code; }

// As in the runtime, kind 4 is worked in double precision.
#define WIDE double
#define OWN(name) name##_double
#define HUGE(code) (code == FLOAT ? __FLT_MAX__ : __DBL_MAX__)
#include "fortran/arithmetic.h"
#define WIDE long double
#define OWN(name) name##_extended
#define HUGE(code) __LDBL_MAX__
#include "fortran/arithmetic.h"
#ifdef __SIZEOF_FLOAT128__
#define WIDE __float128
#define HUGE(code) 0x1.ffffffffffffffffffffffffffffp16383q
#else
#define WIDE long double
#define HUGE(code) __LDBL_MAX__
#endif
typedef WIDE Quadruple;
#define OWN(name) name##_quadruple
#include "fortran/arithmetic.h"

#define BY_KIND(code, name, ...)                                \
  (part_code(code) == EXTENDED    ? name##_extended(__VA_ARGS__)  \
   : part_code(code) == QUADRUPLE ? name##_quadruple(__VA_ARGS__) \
                                  : name##_double(__VA_ARGS__))
#define ALL_OF(d) 0, (Lines){count_of(d, rank_of(OF(d))), 1}

// Reductions

/** Makes one element for each line. Gives false, and does nothing, if they are no floats. */
HELPER bool reduce_lines(int how, ARRAY(result), ARRAY(source), int dim, ARRAY(mask)) {
  int rank = rank_of(OF(result)) + 1, code = code_of(OF(result));
  if (code < FIRST_REAL || code > LAST_COMPLEX) return 0;
  SUPPORTED(part_code(code) >= FLOAT, "reductions of 16-bit reals");
  Lines lines = lines_along(source, rank, dim);
  char *to = make_reduced(OF(result), OF(source), rank, dim);
  for (Index i = 0, count = count_of(result, rank - 1); i < count; i++)
    BY_KIND(code, reduce, how, to + i * size_of(OF(result)), code, OF(source), OF(mask), start_of(lines, i), lines);
  return 1;
}

#define ALONG(name, how, real_function)                                                              \
  void real_function(Descriptor *, Descriptor *, int, PLACE, Descriptor *);                          \
  DESCRIBED(void, exact_##name, Descriptor *result, Descriptor *source, int dim, PLACE, Descriptor *mask) { \
    real_function(result, source, dim, file, line, mask);                                            \
  }                                                                                                  \
  BODY(void, name##_dim, ARRAY(result), ARRAY(source), int dim, PLACE, ARRAY(mask)) {                \
    if (!reduce_lines(how, OF(result), OF(source), dim, OF(mask)))                                   \
      exact_##name(result, source, dim, file, line, mask);                                           \
  }
ALONG(sum, SUM, _FortranASumDim) ALONG(product, PRODUCT, _FortranAProductDim)
ALONG(maxval, MAXVAL, _FortranAMaxvalDim) ALONG(minval, MINVAL, _FortranAMinvalDim)

BODY(void, norm2_dim, ARRAY(result), ARRAY(source), int dim) {
  SUPPORTED(code_of(OF(result)) != QUADRUPLE, "NORM2 of kind 16");
  reduce_lines(NORM2, OF(result), OF(source), dim, 0, 0);
}

#define WHOLE(name, how, T, kind, code)                                          \
  BODY(T, name##kind, ARRAY(d), PLACE, int dim, ARRAY(mask)) {                   \
    T total;                                                                     \
    BY_KIND(code, reduce, how, (char *)&total, code, OF(d), OF(mask), ALL_OF(d)); \
    return total;                                                                \
  }
#define WHOLE_COMPLEX(name, how, kind, code)                                     \
  BODY(void, complex_##name##kind, char *total, ARRAY(d), PLACE, int dim, ARRAY(mask)) { \
    BY_KIND(code, reduce, how, total, code + TO_COMPLEX, OF(d), OF(mask), ALL_OF(d)); \
  }

// REDUCE. Its operation takes addresses or values.
#define FOLD(name, T, Argument, pass)                                                            \
  HELPER T fold_##name(ARRAY(d), T (*operation)(Argument, Argument), ARRAY(mask), T *identity,   \
                       Index first, Lines lines) {                                               \
    T total = identity ? *identity : 0, next;                                                    \
    bool empty = 1;                                                                              \
    for (Index j = 0, i = first; j < lines.length; j++, i += lines.step) {                       \
      if (!is_chosen(OF(mask), i)) continue;                                                     \
      next = *(T *)element(OF(d), rank_of(OF(d)), i);                                            \
      total = empty ? next : operation(pass total, pass next), empty = 0;                        \
    }                                                                                            \
    REQUIRE(!empty || identity, "REDUCE has no elements and no IDENTITY=");                      \
    return total;                                                                                \
  }                                                                                              \
  BODY(void, reduce_dim_##name, ARRAY(result), ARRAY(d), void *operation, PLACE, int dim,        \
       ARRAY(mask), T *identity) {                                                               \
    int rank = rank_of(OF(d));                                                                   \
    Lines lines = lines_along(d, rank, dim);                                                     \
    T *to = (T *)make_reduced(OF(result), OF(d), rank, dim);                                     \
    for (Index i = 0, count = count_of(result, rank - 1); i < count; i++)                        \
      to[i] = fold_##name(OF(d), operation, OF(mask), identity, start_of(lines, i), lines);      \
  }
#define FOLD_REAL(name, T, Argument, pass)                                                       \
  FOLD(name, T, Argument, pass)                                                                  \
  BODY(T, reduce_##name, ARRAY(d), void *operation, PLACE, int dim, ARRAY(mask), T *identity) {  \
    return fold_##name(OF(d), operation, OF(mask), identity, ALL_OF(d));                         \
  }
#define FOLD_COMPLEX(name, T, Argument, pass)                                                    \
  FOLD(name, T, Argument, pass)                                                                  \
  BODY(void, reduce_##name, T *total, ARRAY(d), void *operation, PLACE, int dim, ARRAY(mask), T *identity) { \
    *total = fold_##name(OF(d), operation, OF(mask), identity, ALL_OF(d));                       \
  }
#define FOLDS(T, kind)                                                                           \
  FOLD_REAL(real##kind##_by_address, T, T *, &) FOLD_REAL(real##kind##_by_value, T, T, )         \
  FOLD_COMPLEX(complex##kind##_by_address, T _Complex, T _Complex *, &)                          \
  FOLD_COMPLEX(complex##kind##_by_value, T _Complex, T _Complex, )
FOLDS(float, 4) FOLDS(double, 8)

// Products

#define DOT(total, code) \
  REQUIRE(x->dim[0].extent == y->dim[0].extent, "DOT_PRODUCT has vectors of two lengths"); \
  BY_KIND(code, dot, total, code, 1, x->dim[0].extent, OF(x), 0, 1, OF(y), 0)

#define KIND(T, kind, code)                                                        \
  WHOLE(sum, SUM, T, kind, code) WHOLE(product, PRODUCT, T, kind, code)            \
  WHOLE(maxval, MAXVAL, T, kind, code) WHOLE(minval, MINVAL, T, kind, code)        \
  WHOLE_COMPLEX(sum, SUM, kind, code) WHOLE_COMPLEX(product, PRODUCT, kind, code)  \
  BODY(T, dot##kind, ARRAY(x), ARRAY(y)) { T total; DOT((char *)&total, code); return total; } \
  BODY(void, complex_dot##kind, char *total, ARRAY(x), ARRAY(y)) { DOT(total, code + TO_COMPLEX); }
KIND(float, 4, FLOAT) KIND(double, 8, DOUBLE) KIND(long double, 10, EXTENDED) KIND(Quadruple, 16, QUADRUPLE)

BODY(float, norm2_4, ARRAY(d)) { return norm_double(FLOAT, OF(d), ALL_OF(d)); }
BODY(double, norm2_8, ARRAY(d)) { return norm_double(DOUBLE, OF(d), ALL_OF(d)); }
BODY(long double, norm2_10, ARRAY(d)) { return norm_extended(EXTENDED, OF(d), ALL_OF(d)); }

enum { TRANSPOSES = 1, IN_PLACE = 2 };

HELPER void multiply(int how, ARRAY(result), ARRAY(x), ARRAY(y)) {
  int x_rank = rank_of(OF(x)), y_rank = rank_of(OF(y)), rank = x_rank + y_rank - 2, code = code_of(OF(result));
  bool across = x_rank == 2 && !(how & TRANSPOSES);
  Index length = y->dim[0].extent, columns = y_rank == 2 ? y->dim[1].extent : 1;
  Index rows = x_rank == 1 ? 1 : across ? x->dim[0].extent : x->dim[1].extent;
  REQUIRE(length == (across ? x->dim[1].extent : x->dim[0].extent), "MATMUL has arrays that do not conform");
  if (!(how & IN_PLACE)) {
    result->dim[0].extent = x_rank == 2 ? rows : columns;
    if (rank == 2) result->dim[1].extent = columns;
    make_result(OF(result), rank, code, size_of(OF(result)), 0);
  }
  for (Index j = 0; j < columns; j++)
    for (Index i = 0; i < rows; i++)
      BY_KIND(code, dot, element(OF(result), rank, j * rows + i), code, 0, length, OF(x),
              across ? i : i * length, across ? rows : 1, OF(y), j * length);
}

#define MATMUL(name, how) \
  BODY(void, name, ARRAY(result), ARRAY(x), ARRAY(y)) { multiply(how, OF(result), OF(x), OF(y)); }
MATMUL(matmul, 0) MATMUL(matmul_transpose, TRANSPOSES)
MATMUL(matmul_direct, IN_PLACE) MATMUL(matmul_transpose_direct, TRANSPOSES | IN_PLACE)

// Bessel functions of consecutive orders. The caller gives the two from which the recurrence starts.

#define BESSEL(T, kind, code)                                                                    \
  HELPER T *orders##kind(ARRAY(result), int first, int last) {                                   \
    result->dim[0].extent = last < first ? 0 : last - first + 1;                                 \
    return (T *)make_result(OF(result), 1, code, sizeof(T), 0);                                  \
  }                                                                                              \
  BODY(void, bessel_j##kind, ARRAY(result), int first, int last, T x, T start, T next) {         \
    T *j = orders##kind(OF(result), first, last);                                                \
    for (int n = last; n >= first; n--) {                                                        \
      T following = n - 1 > first ? 2 * (n - 1) / x * next - start : 0;                          \
      j[n - first] = start, start = next, next = following;                                      \
    }                                                                                            \
  }                                                                                              \
  BODY(void, bessel_y##kind, ARRAY(result), int first, int last, T x, T start, T next) {         \
    T *y = orders##kind(OF(result), first, last);                                                \
    for (int n = first; n <= last; n++) {                                                        \
      T following = n + 1 < last ? 2 * (n + 1) / x * next - start : 0;                           \
      y[n - first] = start, start = next, next = following;                                      \
    }                                                                                            \
  }
BESSEL(float, 4, FLOAT) BESSEL(double, 8, DOUBLE) BESSEL(long double, 10, EXTENDED) BESSEL(Quadruple, 16, QUADRUPLE)

// The caller keeps the argument to itself here, so the slopes would be lost.
BODY(void, bessel_at_zero, void) { SUPPORTED(0, "BESSEL_JN of a range of orders at 0; use the elemental form"); }
