// Doubles are loaded as four ints, to be spread by an integer shuffle, as Eigen does.
// modes: forward
typedef int ints __attribute__((vector_size(16), aligned(8), may_alias));
typedef double pair __attribute__((vector_size(16)));

void kernel(const double *x, double *y) {
  ints both = *(const ints *)x;
  pair low = (pair)__builtin_shufflevector(both, both, 0, 1, 0, 1);
  pair high = (pair)__builtin_shufflevector(both, both, 2, 3, 2, 3);
  pair product = low * (pair){x[2], x[3]} + high * high;
  y[0] = product[0], y[1] = product[1], y[2] = low[1] * x[4], y[3] = high[0] * x[5];
}
