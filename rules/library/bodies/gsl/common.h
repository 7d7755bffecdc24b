// What the bodies for GSL share.
#include "../prelude.h"

#define PI 3.14159265358979323846
#define IN_GSL(name) __asm__("gradalog.gsl." name) __attribute__((nothrow))

// It is `value`, with the derivatives of `carrier`.
double with_slope(double value, double carrier) IN_GSL("with_slope") __attribute__((const));

// Between these two, an error of GSL's on this thread is counted, and reaches no handler.
void begin_quiet(void) IN_GSL("begin_quiet"), end_quiet(void) IN_GSL("end_quiet");
long errors_so_far(void) IN_GSL("errors_so_far");
