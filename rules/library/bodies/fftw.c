// FFTW in double precision.
#define PREFIX fftw
typedef double Real;
#include "fftw/substitutes.h"
