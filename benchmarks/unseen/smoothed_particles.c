// The internal energy of a gas of smoothed particles, whose densities come from a list of neighbours.

#include "../harness.h"

typedef struct {
    double x, y, mass, reach;
} Particle;

// Wendland's C4 function in two dimensions.
static double weight(double r, double reach) {
    double q = r / reach;
    if (q >= 1) return 0;
    double s = (1 - q) * (1 - q);
    return 9 / (M_PI * reach * reach) * s * s * s * (1 + 6 * q + 35.0 / 3 * q * q);
}

static double energy(int n, const Particle *particle, const int *first, const int *neighbour) {
    double *density = malloc(n * sizeof(double));
    for (int i = 0; i < n; i++) density[i] = particle[i].mass * weight(0, particle[i].reach);
    for (int i = 0; i < n; i++) {
        const Particle *a = &particle[i];
        for (int k = first[i]; k < first[i + 1]; k++) {
            const Particle *b = &particle[neighbour[k]];
            double dx = a->x - b->x, dy = a->y - b->y;
            double w = weight(sqrt(dx * dx + dy * dy), 0.5 * (a->reach + b->reach));
            density[i] += b->mass * w;
            density[neighbour[k]] += a->mass * w;
        }
    }
    double total = 0;
    for (int i = 0; i < n; i++) total += particle[i].mass * pow(density[i], 0.4) / 0.4;
    free(density);
    return total;
}

static int n, *first, *neighbour;
static Active particles;

static void set_up(void) {
    int side = opaque(120), count = 0;
    n = side * side;
    particles = active("particles", 4 * n, -0.3, 0.3);
    Particle *particle = (Particle *)particles.value;
    for (int i = 0; i < n; i++) {
        particle[i].x += i / side, particle[i].y += i % side;
        particle[i].mass += 1, particle[i].reach += 2.4;
    }
    first = allocate(n + 1, sizeof(int));
    neighbour = allocate(24 * n, sizeof(int));
    for (int i = 0; i < n; i++) {
        for (int row = i / side; row <= i / side + 3 && row < side; row++)
            for (int column = i % side - 3; column <= i % side + 3; column++) {
                int j = row * side + column;
                if (column < 0 || column >= side || j <= i) continue;
                if (hypot(particle[i].x - particle[j].x, particle[i].y - particle[j].y) < 2.8)
                    neighbour[count++] = j;
            }
        first[i + 1] = count;
    }
}

static double function(void) { return energy(n, (Particle *)particles.value, first, neighbour); }

static void gradient(void) {
    DIFFERENTIATE((void *)energy,
                  enzyme_const, n,
                  enzyme_dup, particles.value, particles.shadow,
                  enzyme_const, first, enzyme_const, neighbour);
}
