// Fortran's interface to LAPACK with 64-bit integers, as in `dgesv_64_`.
#define BLAS_FILE "blas64"
#define LAPACK_FILE "lapack64"
#define SYMBOL(name) "" name "_64_"
#define WITH_PRIMITIVES
#define SUBSTITUTES "fortran_substitutes.h"
#include "lapack/all.h"
