// CBLAS with 64-bit integers under OpenBLAS's names, as in `cblas_dgemm64_`.
#define BLAS_FILE "cblas64"
#define SYMBOL(name) "cblas_" name "64_"
#define CALLS "cblas_calls.h"
#define SUBSTITUTES "cblas_substitutes.h"
#include "blas/all.h"
