// Fortran's interface to BLAS with 64-bit integers, as in `dgemm_64_`.
#define BLAS_FILE "blas64"
#define SYMBOL(name) "" name "_64_"
#define CALLS "fortran_calls.h"
#define SUBSTITUTES "fortran_substitutes.h"
#include "blas/all.h"
