// Fortran's interface to BLAS, as in `dgemm_`. Its integers may have 32 or 64 bits.
#define BLAS_FILE "blas"
#define SYMBOL(name) "" name "_"
#define CALLS "fortran_calls.h"
#define SUBSTITUTES "fortran_substitutes.h"
#include "blas/all.h"
