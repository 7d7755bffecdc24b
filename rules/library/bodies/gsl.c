// GSL's special functions. gsl_special.dl has their slopes.
#include "gsl/common.h"
#include "lock.h"

#include "gsl/error_forms.h"
#include "gsl/neighbours.h"
#include "gsl/quiet.h"

INLINE double with_slope(double value, double carrier) { return value; }
