// A small derivative that is called a million times: the area of each triangle of a strip.

#include "../harness.h"

static double area(const double *corners) {
    double u[3], v[3], squares = 0;
    for (int k = 0; k < 3; k++) {
        u[k] = corners[3 + k] - corners[k];
        v[k] = corners[6 + k] - corners[k];
    }
    for (int k = 0; k < 3; k++) {
        double normal = u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3];
        squares += normal * normal;
    }
    return 0.5 * sqrt(squares + 0.1);
}

static int n, rounds;
static Active points;

static void set_up(void) {
    n = opaque(1000);
    rounds = opaque(1000);
    points = active("points", 9 * n, -1, 1);
}

static double function(void) {
    double total = 0;
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < n; i++) total += area(points.value + 9 * i);
    return total;
}

static void gradient(void) {
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < n; i++)
            DIFFERENTIATE((void *)area, enzyme_dup, points.value + 9 * i, points.shadow + 9 * i);
}
