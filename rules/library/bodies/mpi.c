// MPI, from C and Fortran. mpi.dl describes the primitives.
//
// A substitute makes the program's own transfer, and then calls a marker that does nothing. The
// marker's bodies move the derivatives. Both ends see from the datatype alone whether there are any.
// header: mpi.h
#include "mpi/common.h"

#include "mpi/layouts.h"
#include "mpi/log.h"
#include "mpi/matching.h"
#include "mpi/requests.h"
#include "mpi/collectives.h"
#include "mpi/derivatives.h"
#include "mpi/lifetimes.h"

#define Real double
#include "mpi/one_type.h"
#undef Real
#define Real float
#include "mpi/one_type.h"
#undef Real

#include "mpi/operations.h"
#include "mpi/substitutes.h"
#include "mpi/fortran.h"
