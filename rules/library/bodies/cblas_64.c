// CBLAS with 64-bit integers under the reference's names, as in `cblas_dgemm_64`.
#define BLAS_FILE "cblas_64"
#define SYMBOL(name) "cblas_" name "_64"
#define CALLS "cblas_calls.h"
#define SUBSTITUTES "cblas_substitutes.h"
#include "blas/all.h"
