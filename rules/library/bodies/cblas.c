// CBLAS, as in `cblas_dgemm`. Its integers may have 32 or 64 bits.
#define BLAS_FILE "cblas"
#define SYMBOL(name) "cblas_" name ""
#define CALLS "cblas_calls.h"
#define SUBSTITUTES "cblas_substitutes.h"
#include "blas/all.h"
