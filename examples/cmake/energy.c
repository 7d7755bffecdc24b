/* The energy of n masses in a row, joined by springs of rest length 1. */
double energy(const double *position, int n) {
  double sum = 0;
  for (int i = 1; i < n; i++) {
    double stretch = position[i] - position[i - 1] - 1;
    sum += stretch * stretch / 2;
  }
  return sum;
}
