/* Heat flows along a rod that is held at 1 on the left and at 0 on the right, and radiates on
   the way. How far are its final temperatures from the measured ones? */
#include <math.h>
#include <stdlib.h>

/* The heat that crosses one face. A hot material conducts better. */
static double flux(double conductivity, double left, double right) {
    return conductivity * sqrt(1 + (left + right) / 2) * (left - right);
}

double misfit(const double *conductivity, double cooling, const double *measured, int cells,
              int steps) {
    const double dt = 0.02;
    double *now = calloc(cells, sizeof *now), *next = malloc(cells * sizeof *next);

    for (int step = 0; step < steps; step++) {
        double inflow = flux(1, 1, now[0]);
        for (int i = 0; i < cells; i++) {
            double outflow = flux(conductivity[i], now[i], i + 1 < cells ? now[i + 1] : 0);
            next[i] = now[i] + dt * (inflow - outflow - cooling * pow(now[i], 4));
            inflow = outflow;
        }
        double *old = now;
        now = next;
        next = old;
    }

    double sum = 0;
    for (int i = 0; i < cells; i++)
        sum += (now[i] - measured[i]) * (now[i] - measured[i]);
    free(now);
    free(next);
    return sum;
}
