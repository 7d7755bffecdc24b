// LAPACK for one type of element.
#include "../blas/matrix.h"
#include "blocks.h"
#include "primitives.h"
#include "reflectors.h"
#ifdef WITH_PRIMITIVES
#include "library.h"
#include "linear_maps.h"
#include "lu.h"
#include "cholesky.h"
#include "qr.h"
#include "eigen.h"
#include "eigen_slopes.h"
#include "svd.h"
#include "svd_slopes.h"
#endif
#include "routines.h"
#include SUBSTITUTES
