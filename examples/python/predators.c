// Lotka and Volterra's hares and lynxes, by the classical Runge-Kutta method.
// p has the four rates, and then the two populations at time 0.

#include <stdlib.h>

static void slope(const double *p, const double *y, double *dy) {
  dy[0] = p[0] * y[0] - p[1] * y[0] * y[1];
  dy[1] = p[2] * y[0] * y[1] - p[3] * y[1];
}

static void step(const double *p, double *y, double h) {
  double k[4][2], z[2];
  slope(p, y, k[0]);
  for (int s = 1; s < 4; s++) {
    for (int i = 0; i < 2; i++) z[i] = y[i] + (s < 3 ? h / 2 : h) * k[s - 1][i];
    slope(p, z, k[s]);
  }
  for (int i = 0; i < 2; i++) y[i] += h / 6 * (k[0][i] + 2 * k[1][i] + 2 * k[2][i] + k[3][i]);
}

void simulate(const double p[6], const double *times, int n, double *path) {
  double y[2] = {p[4], p[5]}, now = 0;
  for (int i = 0; i < n; now = times[i++]) {
    for (int s = 0; s < 20; s++) step(p, y, (times[i] - now) / 20);
    path[2 * i] = y[0], path[2 * i + 1] = y[1];
  }
}

double misfit(const double p[6], const double *times, int n, const double *counts) {
  double *path = malloc(2 * n * sizeof *path), sum = 0;
  simulate(p, times, n, path);
  for (int i = 0; i < 2 * n; i++) sum += (path[i] - counts[i]) * (path[i] - counts[i]);
  free(path);
  return sum / 2;
}
