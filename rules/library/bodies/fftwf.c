// FFTW in single precision.
#define PREFIX fftwf
typedef float Real;
#include "fftw/substitutes.h"
