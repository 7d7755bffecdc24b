// The rest of vendor.c, with the bodies that vendor.dl names.
struct gain;
void apply(int n, const double *a, int distance, const double *x, double *y);
double report(double x), amplify(const struct gain *gain, double x);
void set_gain(struct gain *gain, double factor);
double consume(const double *x, double *work);
void exchange(int n, int step, double *x, double *y);
void multiply(unsigned char n, const double *x, double *y);

void apply_adjoint(int n, const double *a, double *d_a, int distance, const double *x, double *d_x,
                   const double *y, double *d_y) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      if (d_a) d_a[i + j * distance] += d_y[i] * x[j];
      if (d_x) d_x[j] += d_y[i] * a[i + j * distance];
    }
}

void report_tangent(double x, double *d_x, double y, double *d_y) { *d_y = 2 * *d_x; }

void amplify_tangent(const struct gain *gain, double x, double *d_x, double y, double *d_y) {
  *d_y = amplify(gain, 1) * *d_x;
}

void multiply_adjoint(unsigned char n, const double *x, double *d_x, const double *y, double *d_y) {
  for (int i = 0; i < n; i++) {
    if (d_x) d_x[i] += d_y[i] * y[i];
    d_y[i] *= x[i];
  }
}

void exchange_adjoint(int n, int step, const double *x, double *d_x, const double *y, double *d_y) {
  exchange(n, step, d_x, d_y);
}

void consume_tangent(const double *x, double *d_x, double *work, double y, double *d_y) {
  if (d_x) *d_y = 2 * *x * *d_x;
}
