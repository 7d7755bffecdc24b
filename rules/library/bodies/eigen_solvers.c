// What wraps Eigen's decompositions. They skip a step wherever the numbers that it would clear are
// zero already, and so their own derivatives would lose the slopes of those numbers.
#define BLAS_FILE "eigen"
#define LAPACK_FILE "eigen_solvers"
#include "lapack/common.h"

// These only tell the rules something.
INLINE void passive(void) OURS("eigen_solvers.passive");
INLINE double constant(double) OURS("eigen_solvers.constant") __attribute__((const));
void passive(void) {}
double constant(double value) { return value; }

// Zero, with the slope of `x`.
#define CHANGE(x) ((x) - (T)constant(x))

// The numbers among the template arguments of Eigen's Matrix. One that only the run knows is -1.
typedef struct { long rows, columns, options, most_rows, most_columns; } Shape;
enum { IN_ROWS = 1, UNALIGNED = 2 };

// A wrapper's first arguments. It passes the instance a state, for the wrappers of its calls.
#define TAKES_SHAPE \
  long alignment, long rows, long columns, long options, long most_rows, long most_columns
#define SHAPE ((Shape){rows, columns, options, most_rows, most_columns})
#define WRAPPER(result, name, ...)                                                                 \
  INLINE result F(wrap_##name)(__VA_ARGS__) __asm__("gradalog_eigen_" #name "_" SCALAR);           \
  result F(wrap_##name)(__VA_ARGS__)

#include "eigen/storage.h"

#define TEMPLATE "../eigen/solvers_of_type.h"
#include "blas/each_type.h"

#include "eigen/each_scalar.h"
