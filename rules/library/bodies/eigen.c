// What stands in for Eigen's kernels. It needs no library: the primitives run on code of our own.
#define BLAS_FILE "eigen"
#include "blas/common.h"

// Eigen's constants, which the substitutes get as template arguments. A storage order is 1 for rows.
enum { EIGEN_LOWER = 1, EIGEN_UPPER = 2, EIGEN_UNIT = 4, EIGEN_STRICT = 8 };
enum { ON_THE_LEFT = 1 };

#define KERNEL(result, name, ...)                                                                  \
  INLINE result F(name)(__VA_ARGS__) __asm__("gradalog_eigen_" TYPED(#name));                      \
  result F(name)(__VA_ARGS__)

#define TEMPLATE "../eigen/one_type.h"
#include "blas/each_type.h"
