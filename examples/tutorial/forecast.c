void smooth(int n, double rate, const double *x, double *y);

/* How badly the smoothed series predicts each next value. */
double misfit(const double *series, double rate, int n) {
    double level[n], total = 0;
    smooth(n, rate, series, level);
    for (int i = 1; i < n; i++) total += (series[i] - level[i - 1]) * (series[i] - level[i - 1]);
    return total;
}
