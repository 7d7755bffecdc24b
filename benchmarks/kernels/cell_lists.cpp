// The energy of soft spheres in a periodic box. Linked cells find the pairs within the cutoff.

#include <cmath>
#include <vector>

#include "../harness.h"

struct Vec3 {
    double x, y, z;
};

static const double CUTOFF = 1.5;

static double nearest_image(double d, double box) { return d - box * std::rint(d / box); }

static int cell_of(double coordinate, double box, int cells) {
    int cell = static_cast<int>(std::floor(coordinate / box * cells));
    return (cell + cells) % cells;
}

// A screened repulsion, switched off smoothly at the cutoff.
static double pair_energy(double r2, double charges) {
    double r = std::sqrt(r2 + 0.25), s = 1 - r2 / (CUTOFF * CUTOFF);
    return charges * std::exp(-r) / r * (s * s) * (s * s);
}

static double energy(int n, double box, const Vec3 *position, const double *charge) {
    int cells = static_cast<int>(box / CUTOFF);
    std::vector<int> head(cells * cells * cells, -1), next(n);
    double total = 0;
    for (int i = 0; i < n; i++) {
        const Vec3 &p = position[i];
        int cx = cell_of(p.x, box, cells), cy = cell_of(p.y, box, cells), cz = cell_of(p.z, box, cells);
        for (int ix = cx - 1; ix <= cx + 1; ix++)
            for (int iy = cy - 1; iy <= cy + 1; iy++)
                for (int iz = cz - 1; iz <= cz + 1; iz++) {
                    int cell = (((ix + cells) % cells) * cells + (iy + cells) % cells) * cells +
                               (iz + cells) % cells;
                    for (int j = head[cell]; j >= 0; j = next[j]) {
                        double dx = nearest_image(position[j].x - p.x, box);
                        double dy = nearest_image(position[j].y - p.y, box);
                        double dz = nearest_image(position[j].z - p.z, box);
                        double r2 = dx * dx + dy * dy + dz * dz;
                        if (r2 < CUTOFF * CUTOFF) total += pair_energy(r2, charge[i] * charge[j]);
                    }
                }
        int own = (cx * cells + cy) * cells + cz;
        next[i] = head[own];
        head[own] = i;
    }
    return total;
}

static int n;
static double box;
static Active position, charge;

static void set_up(void) {
    n = opaque(3400);
    box = opaque(15);
    position = active("position", 3 * n, 0, box);
    charge = active("charge", n, 0.5, 1.5);
}

static double function(void) { return energy(n, box, (const Vec3 *)position.value, charge.value); }

static void gradient(void) {
    DIFFERENTIATE((void *)energy,
                  enzyme_const, n, enzyme_const, box,
                  enzyme_dup, position.value, position.shadow,
                  enzyme_dup, charge.value, charge.shadow);
}
