// BLAS for one type of element.
#include "matrix.h"
#include CALLS
#include "library.h"
#include "views.h"
#include "product.h"
#include "product_bodies.h"
#if !IS_COMPLEX
#include "solve.h"
#include "solve_bodies.h"
#include "norm.h"
#include "rotations.h"
#endif
#include "routines.h"
#include SUBSTITUTES
