// A struct result takes its seed after seven float arguments have used up the registers.
typedef struct { double x, y; } point;
typedef struct { double d[7]; } adjoints;
adjoints __enzyme_autodiff(void *, ...);

static point mix(double a, double b, double c, double d, double e, double f, double g) {
  return (point){a * b + c + d, e * f * g};
}

int main(void) {
  static const double want[7] = {2, 1, 1, 1, 420, 350, 300};
  adjoints got = __enzyme_autodiff((void *)mix, 1., 2., 3., 4., 5., 6., 7., 1., 10.);
  for (int i = 0; i < 7; i++)
    if (got.d[i] != want[i]) return 1;
}
