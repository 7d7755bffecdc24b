// The light that leaves a layered atmosphere. Each layer's opacity is looked up in a table of
// temperature and pressure: by bisection and linearly in pressure, by a cubic B-spline in temperature.

#include "../harness.h"

enum { TEMPERATURES = 12, PRESSURES = 24, BANDS = 8 };

static int bracket(int n, const double *grid, double x) {
    int low = 0, high = n - 1;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (grid[middle] > x) high = middle;
        else low = middle;
    }
    return low;
}

static double radiance(int columns, int layers, const double *table, const double *temperature,
                       const double *pressure, const double *grid) {
    double total = 0;
    for (int c = 0; c < columns; c++) {
        double light[BANDS] = {0};
        for (int l = 0; l < layers; l++) {
            double t = temperature[c * layers + l], p = pressure[c * layers + l];
            int ip = bracket(PRESSURES, grid, p), it = (int)t;
            double v = (p - grid[ip]) / (grid[ip + 1] - grid[ip]), u = t - it, w = 1 - u;
            double spline[4] = {w * w * w / 6, (3 * u * u * u - 6 * u * u + 4) / 6,
                                (3 * w * w * w - 6 * w * w + 4) / 6, u * u * u / 6};
            for (int b = 0; b < BANDS; b++) {
                double opacity = 0;
                for (int k = 0; k < 4; k++) {
                    const double *entry = table + ((it - 1 + k) * PRESSURES + ip) * BANDS + b;
                    opacity += spline[k] * ((1 - v) * entry[0] + v * entry[BANDS]);
                }
                double passes = exp(-0.1 * opacity * p);
                light[b] = light[b] * passes + (1 - passes) * t * t / (b + 1);
            }
        }
        for (int b = 0; b < BANDS; b++) total += light[b];
    }
    return total / columns;
}

static int columns, layers;
static Active table, temperature;
static double *pressure, grid[PRESSURES];

static void set_up(void) {
    columns = opaque(500);
    layers = opaque(40);
    table = active("table", TEMPERATURES * PRESSURES * BANDS, 0.5, 1.5);
    temperature = active("temperature", columns * layers, 1.1, TEMPERATURES - 2.1);
    pressure = zeros(columns * layers);
    for (int i = 0; i < columns * layers; i++) pressure[i] = exp(-0.1 * (i % layers + uniform(0, 1)));
    for (int i = 0; i < PRESSURES; i++) grid[i] = exp(0.2 * (i + 1 - PRESSURES));
}

static double function(void) {
    return radiance(columns, layers, table.value, temperature.value, pressure, grid);
}

static void gradient(void) {
    DIFFERENTIATE((void *)radiance,
                  enzyme_const, columns, enzyme_const, layers,
                  enzyme_dup, table.value, table.shadow,
                  enzyme_dup, temperature.value, temperature.shadow,
                  enzyme_const, pressure, enzyme_const, grid);
}
