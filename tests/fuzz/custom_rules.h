/* Registered rules for three functions of library.c. A shadow may be null. */
struct dual { double value, tangent; };
struct taped { void *tape; double value; };

struct dual cube_forward(double v, double dv) { return (struct dual){v * v * v, 3 * v * v * dv}; }
double cube_augment(double v) { return v * v * v; }
double cube_reverse(double v, double seed) { return 3 * v * v * seed; }
void *__enzyme_register_derivative_cube[] = {lib_cube, cube_forward};
void *__enzyme_register_gradient_cube[] = {lib_cube, cube_augment, cube_reverse};

/* This reverse rule reads its argument again. */
struct dual norm_forward(const double *v, const double *dv, int n) {
  struct dual result = {lib_norm(v, n), 0};
  for (int i = 0; dv && i < n; i++) result.tangent += v[i] * dv[i] / result.value;
  return result;
}
struct taped norm_augment(const double *v, double *dv, int n) {
  return (struct taped){0, lib_norm(v, n)};
}
void norm_reverse(const double *v, double *dv, int n, double seed, void *tape) {
  double sum = 1;
  for (int i = 0; i < n; i++) sum += v[i] * v[i];
  for (int i = 0; dv && i < n; i++) dv[i] += seed * v[i] / sqrt(sum);
}
void *__enzyme_register_derivative_norm[] = {lib_norm, norm_forward};
void *__enzyme_register_gradient_norm[] = {lib_norm, norm_augment, norm_reverse};

/* This one tapes what it needs, and allows `out` and `in` to overlap. */
void squares_forward(double *out, double *dout, const double *in, const double *din, int n) {
  for (int i = 0; i < n; i++) {
    if (dout) dout[i] = din ? 2 * in[i] * cos(in[i] * in[i]) * din[i] : 0;
    out[i] = sin(in[i] * in[i]);
  }
}
void *squares_augment(double *out, double *dout, const double *in, double *din, int n) {
  double *slopes = malloc(n * sizeof *slopes);
  for (int i = 0; i < n; i++) {
    slopes[i] = 2 * in[i] * cos(in[i] * in[i]);
    out[i] = sin(in[i] * in[i]);
  }
  return slopes;
}
void squares_reverse(double *out, double *dout, const double *in, double *din, int n, void *tape) {
  for (int i = n - 1; dout && i >= 0; i--) {
    double adjoint = dout[i];
    dout[i] = 0;
    if (din) din[i] += ((double *)tape)[i] * adjoint;
  }
  free(tape);
}
void *__enzyme_register_derivative_squares[] = {lib_squares, squares_forward};
void *__enzyme_register_gradient_squares[] = {lib_squares, squares_augment, squares_reverse};
