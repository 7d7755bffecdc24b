// An inactive method may fill one member while another has derivatives.
#include <cmath>
#include <vector>

#include "../expect.h"

void __enzyme_autodiff(void *, ...);

struct Simulation {
    std::vector<double> state, history;
    __attribute__((annotate("enzyme_inactive"))) void record() { history.push_back(state[0]); }
};

static double power(const double *x) {
    Simulation simulation;
    simulation.state.assign(x, x + 2);
    for (int step = 0; step < 3; step++) {
        for (int i = 0; i < 2; i++) simulation.state[i] *= x[i];
        simulation.record();
    }
    return simulation.state[0] + simulation.state[1];
}

int main() {
    double x[2] = {2, 3}, dx[2] = {0, 0};
    __enzyme_autodiff((void *)power, x, dx);
    EXPECT(dx[0], 32);
    EXPECT(dx[1], 108);
}
