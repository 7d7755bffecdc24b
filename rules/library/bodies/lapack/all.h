// All of LAPACK for one interface. The file that includes this defines:
//
//   BLAS_FILE, LAPACK_FILE  the files that have the primitives
//   WITH_PRIMITIVES         if it is LAPACK_FILE itself
//   SYMBOL(name)            the library's symbol for a routine, as a string
//   SUBSTITUTES             the header with the functions that stand in for the library's
#include "common.h"

#define TEMPLATE "../lapack/one_type.h"
#include "../blas/each_type.h"
