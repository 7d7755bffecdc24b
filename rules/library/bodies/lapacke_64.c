// LAPACKE with 64-bit integers under the reference's names, as in `LAPACKE_dgesv_64`.
#define BLAS_FILE "blas64"
#define LAPACK_FILE "lapack64"
#define LAPACKE_FILE "lapacke_64"
#define SYMBOL(name) "LAPACKE_" name "_64"
#define SUBSTITUTES "lapacke_substitutes.h"
#include "lapack/all.h"
