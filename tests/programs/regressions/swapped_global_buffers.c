// Two global pointers trade their buffers at the end of every call.
// modes: forward,reverse,forward_over_reverse
double first[4], second[4], *now = first, *next = second;

void kernel(const double *x, double *y) {
  for (int i = 0; i < 4; i++) first[i] = second[i] = x[i] * x[i + 4];
  for (int k = 0; k < 4; k++) y[k] = now[k] * next[3 - k];
  double *old = now;
  now = next, next = old;
}
