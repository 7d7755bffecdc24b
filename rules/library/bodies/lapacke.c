// LAPACKE, as in `LAPACKE_dgesv`. Its integers may have 32 or 64 bits.
#define BLAS_FILE "blas"
#define LAPACK_FILE "lapack"
#define LAPACKE_FILE "lapacke"
#define SYMBOL(name) "LAPACKE_" name ""
#define SUBSTITUTES "lapacke_substitutes.h"
#include "lapack/all.h"
