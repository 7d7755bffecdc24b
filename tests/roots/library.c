// It is compiled apart, so gradalog sees no body.
double library_root(double high, double b, double a) {
  double low = 0;
  for (int i = 0; i < 80; i++) {
    double middle = (low + high) / 2;
    *(middle * middle * middle < a * b ? &low : &high) = middle;
  }
  return low;
}
