// The energy of particles that each have a list of neighbours, in one parallel loop.

#include "../harness.h"

enum { NEIGHBOURS = 24 };

static double energy(int count, const int *lists, const double *x) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < count; i++)
        for (int k = 0; k < NEIGHBOURS; k++) {
            const double *other = x + 3 * lists[i * NEIGHBOURS + k], *own = x + 3 * i;
            double dx = other[0] - own[0], dy = other[1] - own[1], dz = other[2] - own[2];
            double distance = sqrt(dx * dx + dy * dy + dz * dz + 0.1);
            sum += exp(-distance) / distance;
        }
    return sum;
}

static int count, *lists;
static Active places;

static void set_up(void) {
    count = opaque(20000);
    places = active("places", 3 * count, -1, 1);
    lists = (int *)allocate(count * NEIGHBOURS, sizeof *lists);
    for (int i = 0; i < count * NEIGHBOURS; i++)
        lists[i] = (i / NEIGHBOURS + (int)uniform(1, 500)) % count;
}

static double function(void) { return energy(count, lists, places.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)energy, enzyme_const, count, enzyme_const, lists, enzyme_dup, places.value,
                  places.shadow);
}
