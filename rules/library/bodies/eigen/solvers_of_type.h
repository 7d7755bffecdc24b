// The solvers for one type of real element. They share their derivatives with LAPACK's.
#include "../blas/matrix.h"
#include "../lapack/blocks.h"
#include "../lapack/primitives.h"
#include "../lapack/linear_maps.h"
#include "../lapack/eigen_slopes.h"
#include "../lapack/svd_slopes.h"
#include "jacobi.h"

#if IS_SINGLE
#define SCALAR "float"
#else
#define SCALAR "double"
#endif

static INLINE Matrix F(view)(Shape shape, void *matrix) {
  Stored a = stored(shape, sizeof(T), matrix);
  return F(matrix)(a.is_in_rows ? TRANSPOSED : GENERAL, a.rows, a.columns, a.data,
                   a.is_in_rows ? a.columns : a.rows);
}

// Its values without their slopes, in a buffer.
static INLINE Matrix F(constant_copy)(Matrix a) {
  Matrix copy = F(fresh)(GENERAL, F(height)(a), F(width)(a));
  FOR_EACH(copy, i, j) AT(copy, i, j) = constant(AT(a, i, j));
  return copy;
}

#include "symmetric.h"
#include "singular.h"
#include "schur.h"
#undef SCALAR
