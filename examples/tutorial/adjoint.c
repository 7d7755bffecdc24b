void smooth_adjoint(int n, double rate, double *d_rate, const double *x, double *d_x,
                    const double *y, double *d_y) {
    for (int i = n - 1; i > 0; i--) {
        *d_rate += d_y[i] * (x[i] - y[i - 1]);
        d_x[i] += d_y[i] * rate;
        d_y[i - 1] += d_y[i] * (1 - rate);
    }
    if (n > 0) d_x[0] += d_y[0];
}
