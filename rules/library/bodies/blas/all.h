// All of BLAS for one interface. The file that includes this defines:
//
//   BLAS_FILE     its own name, by which its primitives are found
//   SYMBOL(name)  the library's symbol for a routine, as a string
//   CALLS         the header that says how the library takes its arguments
//   SUBSTITUTES   the header with the functions that stand in for the library's
#include "common.h"

#define TEMPLATE "one_type.h"
#define WITH_COMPLEX
#include "each_type.h"
