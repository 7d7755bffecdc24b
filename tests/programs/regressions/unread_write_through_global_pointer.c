// One global pointer is only written through, beside another that is read back. Function pointers
// and text are put in a struct that has a shadow.
#include <math.h>

double __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...);
double log_buffer[4], work_buffer[4], *log_at = log_buffer, *work_at = work_buffer;

typedef struct { const char *name; double (*shape)(double); double value; } report;

double square(double x, int n, report *out) {
  log_at[n] = x;
  work_at[1] = x * x;
  *out = (report){"square", sin, x};
  return work_at[n];
}

int main(int count, char **words) {
  report r, dr = {0};
  (void)words;
  return !(__enzyme_autodiff((void *)square, 3.0, count, &r, &dr) == 6 && r.shape == sin &&
           __enzyme_fwddiff((void *)square, 3.0, 1.0, count, &r, &dr) == 6 && dr.value == 1);
}
