// Bodies that stand in for flang's runtime where it rearranges arrays.
#define HOME "fortran_arrays"

#include "fortran/descriptors.h"
#include "fortran/elements.h"
#include "fortran/lines.h"
#include "fortran/transformations.h"
