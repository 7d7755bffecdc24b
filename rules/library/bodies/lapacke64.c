// LAPACKE with 64-bit integers under OpenBLAS's names, as in `LAPACKE_dgesv64_`.
#define BLAS_FILE "blas64"
#define LAPACK_FILE "lapack64"
#define LAPACKE_FILE "lapacke64"
#define SYMBOL(name) "LAPACKE_" name "64_"
#define SUBSTITUTES "lapacke_substitutes.h"
#include "lapack/all.h"
