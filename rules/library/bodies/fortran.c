// Bodies that stand in for flang's runtime where it assigns, allocates and handles derived types.
#define HOME "fortran"

// Each builds on those before it.
#include "fortran/descriptors.h"
#include "fortran/elements.h"
#include "fortran/unread.h"
#include "fortran/derived_types.h"
#include "fortran/assignment.h"
#include "fortran/allocation.h"
