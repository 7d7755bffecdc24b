// A blast wave in a cube of gas, by Lagrangian steps on hexahedra: velocities at the nodes, pressures
// in the cells. It is written as such codes are, with a class of fields, scratch that comes and goes in
// each step, a time step that adapts, and a report of its progress.
//
// With -DGIVEN the caller builds the mesh and its shadow; otherwise the differentiated function does.

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <vector>

#include "harness.h"

#ifndef SIDE
#define SIDE 12
#endif
#define APART __attribute__((noinline))  // as if it stood in another file

template <typename T> APART static void Allocate(T **array, size_t count) {
    *array = static_cast<T *>(malloc(count * sizeof(T)));
}

template <typename T> APART static void Release(T **array) {
    if (*array) free(*array);
    *array = nullptr;
}

static const double GAMMA = 1.4, COURANT = 0.25;

// Corner c of a cell lies at (c & 1, c >> 1 & 1, c >> 2). Each face goes anticlockwise, seen from outside.
static const int FACES[6][4] = {{0, 2, 3, 1}, {4, 5, 7, 6}, {0, 1, 5, 4},
                                {2, 6, 7, 3}, {0, 4, 6, 2}, {1, 3, 7, 5}};
static const double HOURGLASS[4][8] = {{1, -1, -1, 1, 1, -1, -1, 1}, {1, -1, 1, -1, -1, 1, -1, 1},
                                       {1, 1, -1, -1, -1, -1, 1, 1}, {-1, 1, 1, -1, 1, -1, -1, 1}};

// Gives each corner a quarter of the areas of its faces, and returns the volume.
static double corner_areas(const double x[8], const double y[8], const double z[8], double area[3][8]) {
    for (int c = 0; c < 8; c++) area[0][c] = area[1][c] = area[2][c] = 0;
    for (const int *f : FACES) {
        double ax = x[f[2]] - x[f[0]], ay = y[f[2]] - y[f[0]], az = z[f[2]] - z[f[0]];
        double bx = x[f[3]] - x[f[1]], by = y[f[3]] - y[f[1]], bz = z[f[3]] - z[f[1]];
        double nx = (ay * bz - az * by) / 8, ny = (az * bx - ax * bz) / 8, nz = (ax * by - ay * bx) / 8;
        for (int k = 0; k < 4; k++) area[0][f[k]] += nx, area[1][f[k]] += ny, area[2][f[k]] += nz;
    }
    double volume = 0;
    for (int c = 0; c < 8; c++) volume += area[0][c] * x[c] + area[1][c] * y[c] + area[2][c] * z[c];
    return volume / 3;
}

class Mesh {
  public:
    explicit Mesh(int side);
    void deposit(const double *heat);
    void run(double stop);
    double kinetic_energy() const;

    std::vector<double> x, y, z, u, v, w, fx, fy, fz, node_mass;
    std::vector<double> energy, pressure, viscosity, volume, sound, cell_mass;
    double time = 0, dt = 0;

  private:
    void gather(int cell, const std::vector<double> &field, double corner[8]) const {
        for (int c = 0; c < 8; c++) corner[c] = field[corners[8 * cell + c]];
    }
    void choose_step(double stop);
    void add_stresses();
    void damp_hourglass();
    void move_nodes();
    void measure_cells();
    void update_gas();
    void report() const;

    int cells, nodes, cycle = 0;
    std::vector<int> corners, wall_x, wall_y, wall_z;
    double *swelling = nullptr, *new_volume = nullptr;
    std::vector<double> new_energy;
};

APART Mesh::Mesh(int side) : cells(side * side * side), nodes((side + 1) * (side + 1) * (side + 1)) {
    for (auto *field : {&x, &y, &z}) field->resize(nodes);
    u.resize(nodes), v.resize(nodes), w.resize(nodes), node_mass.resize(nodes);
    fx.resize(nodes), fy.resize(nodes), fz.resize(nodes);
    energy.resize(cells), pressure.resize(cells), viscosity.resize(cells), sound.resize(cells);
    volume.assign(cells, 1.0), cell_mass.assign(cells, 1.0);
    int row = side + 1;
    for (int n = 0; n < nodes; n++) {
        int place[3] = {n % row, n / row % row, n / row / row};
        x[n] = place[0], y[n] = place[1], z[n] = place[2];
        if (place[0] % side == 0) wall_x.push_back(n);
        if (place[1] % side == 0) wall_y.push_back(n);
        if (place[2] % side == 0) wall_z.push_back(n);
        if (*std::max_element(place, place + 3) == side) continue;
        for (int c = 0; c < 8; c++) {
            corners.push_back(n + (c & 1) + (c >> 1 & 1) * row + (c >> 2) * row * row);
            node_mass[corners.back()] += 0.125;
        }
    }
}

APART void Mesh::deposit(const double *heat) {
    for (int cell = 0; cell < cells; cell++) {
        energy[cell] = (cell ? 1 : 30) + 0.01 * heat[cell];
        pressure[cell] = (GAMMA - 1) * energy[cell];
        sound[cell] = std::sqrt(GAMMA * pressure[cell]);
    }
}

APART void Mesh::choose_step(double stop) {
    double limit = cycle ? 1.1 * dt : 0.01;
    for (int cell = 0; cell < cells; cell++)
        limit = std::min(limit, COURANT * std::cbrt(volume[cell]) / sound[cell]);
    dt = std::min(limit, stop - time);
}

APART void Mesh::add_stresses() {
    double *stress;
    Allocate(&stress, cells);
    for (int cell = 0; cell < cells; cell++) stress[cell] = pressure[cell] + viscosity[cell];
    for (int n = 0; n < nodes; n++) fx[n] = fy[n] = fz[n] = 0;
    for (int cell = 0; cell < cells; cell++) {
        double cx[8], cy[8], cz[8], area[3][8];
        gather(cell, x, cx), gather(cell, y, cy), gather(cell, z, cz);
        corner_areas(cx, cy, cz, area);
        for (int c = 0; c < 8; c++) {
            int n = corners[8 * cell + c];
            fx[n] += stress[cell] * area[0][c];
            fy[n] += stress[cell] * area[1][c];
            fz[n] += stress[cell] * area[2][c];
        }
    }
    Release(&stress);
}

APART void Mesh::damp_hourglass() {
    std::vector<double> strength(cells);
    for (int cell = 0; cell < cells; cell++)
        strength[cell] = 0.01 * sound[cell] * cell_mass[cell] / std::cbrt(volume[cell]);
    for (int cell = 0; cell < cells; cell++) {
        double cu[8], cv[8], cw[8], push[3][8] = {};
        gather(cell, u, cu), gather(cell, v, cv), gather(cell, w, cw);
        for (const double *mode : HOURGLASS) {
            double hu = 0, hv = 0, hw = 0;
            for (int c = 0; c < 8; c++) hu += mode[c] * cu[c], hv += mode[c] * cv[c], hw += mode[c] * cw[c];
            for (int c = 0; c < 8; c++)
                push[0][c] += mode[c] * hu, push[1][c] += mode[c] * hv, push[2][c] += mode[c] * hw;
        }
        for (int c = 0; c < 8; c++) {
            int n = corners[8 * cell + c];
            fx[n] -= strength[cell] * push[0][c];
            fy[n] -= strength[cell] * push[1][c];
            fz[n] -= strength[cell] * push[2][c];
        }
    }
}

APART void Mesh::move_nodes() {
    for (int n : wall_x) fx[n] = 0;
    for (int n : wall_y) fy[n] = 0;
    for (int n : wall_z) fz[n] = 0;
    for (int n = 0; n < nodes; n++) {
        u[n] += dt * fx[n] / node_mass[n], v[n] += dt * fy[n] / node_mass[n];
        w[n] += dt * fz[n] / node_mass[n];
    }
    for (int n = 0; n < nodes; n++) x[n] += dt * u[n], y[n] += dt * v[n], z[n] += dt * w[n];
}

APART void Mesh::measure_cells() {
    for (int cell = 0; cell < cells; cell++) {
        double cx[8], cy[8], cz[8], cu[8], cv[8], cw[8], area[3][8], rate = 0;
        gather(cell, x, cx), gather(cell, y, cy), gather(cell, z, cz);
        gather(cell, u, cu), gather(cell, v, cv), gather(cell, w, cw);
        new_volume[cell] = corner_areas(cx, cy, cz, area);
        if (new_volume[cell] <= 0) {
            std::cerr << "cell " << cell << " is inside out" << std::endl;
            exit(3);
        }
        for (int c = 0; c < 8; c++) rate += area[0][c] * cu[c] + area[1][c] * cv[c] + area[2][c] * cw[c];
        swelling[cell] = rate / new_volume[cell];
    }
}

APART void Mesh::update_gas() {
    new_energy.clear();
    new_energy.resize(cells);
    for (int cell = 0; cell < cells; cell++) {
        double density = cell_mass[cell] / new_volume[cell], jump = swelling[cell] * std::cbrt(new_volume[cell]);
        double change = (new_volume[cell] - volume[cell]) / cell_mass[cell];
        viscosity[cell] = -0.3 * density * sound[cell] * jump;
        if (jump < 0) viscosity[cell] += 1.5 * density * jump * jump;
        new_energy[cell] = (energy[cell] - (0.5 * pressure[cell] + viscosity[cell]) * change) /
                           (1 + 0.5 * (GAMMA - 1) * density * change);
        pressure[cell] = (GAMMA - 1) * density * new_energy[cell];
        sound[cell] = std::sqrt(GAMMA * pressure[cell] / density);
        volume[cell] = new_volume[cell];
    }
    energy.swap(new_energy);
}

APART void Mesh::report() const {
    std::cout << "cycle " << std::setw(4) << cycle << "  time " << std::scientific << time << "  dt "
              << dt << std::endl;
}

APART void Mesh::run(double stop) {
    while (time < stop) {
        choose_step(stop);
        add_stresses();
        damp_hourglass();
        move_nodes();
        Allocate(&swelling, cells);
        Allocate(&new_volume, cells);
        measure_cells();
        update_gas();
        Release(&new_volume);
        Release(&swelling);
        time += dt;
        if (++cycle % 10 == 0) report();
    }
}

APART double Mesh::kinetic_energy() const {
    double total = 0;
    for (int n = 0; n < nodes; n++) total += node_mass[n] * (u[n] * u[n] + v[n] * v[n] + w[n] * w[n]) / 2;
    return total;
}

static double blast_in(Mesh &mesh, double stop, const double *heat) {
    mesh.deposit(heat);
    mesh.run(stop);
    return mesh.kinetic_energy();
}

static double blast(int side, double stop, const double *heat) {
    Mesh mesh(side);
    return blast_in(mesh, stop, heat);
}

static int side;
static double stop;
static Active heat;

static void set_up(void) {
    side = opaque(SIDE);
    stop = opaque(40);
    heat = active("heat", side * side * side, -1, 1);
}

static double function(void) {
    puts("function");
    return blast(side, stop, heat.value);
}

static void gradient(void) {
    puts("gradient");
#ifdef GIVEN
    Mesh mesh(side), shadow(side);
    for (auto *field : {&shadow.x, &shadow.y, &shadow.z, &shadow.node_mass, &shadow.volume, &shadow.cell_mass})
        std::fill(field->begin(), field->end(), 0.0);
    DIFFERENTIATE((void *)blast_in, enzyme_dup, &mesh, &shadow, enzyme_const, stop,
                  enzyme_dup, heat.value, heat.shadow);
#else
    DIFFERENTIATE((void *)blast, enzyme_const, side, enzyme_const, stop,
                  enzyme_dup, heat.value, heat.shadow);
#endif
}
