// Fortran's interface to LAPACK, as in `dgesv_`. Its integers may have 32 or 64 bits.
#define BLAS_FILE "blas"
#define LAPACK_FILE "lapack"
#define SYMBOL(name) "" name "_"
#define WITH_PRIMITIVES
#define SUBSTITUTES "fortran_substitutes.h"
#include "lapack/all.h"
