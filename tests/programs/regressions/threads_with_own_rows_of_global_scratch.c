// Threads that each use their own row of a global array do not race, and neither do their gradients.
// The second array's shadow is larger than a thread's stack, and its time loop has checkpoints.
// flags: -pthread --tape-budget 4K
#include <pthread.h>

#include "../expect.h"

double __enzyme_autodiff(void *, ...);

static double scratch[4][64], state[4][1 << 19];

__attribute__((noinline)) static void squares(const double *x, int id) {
    for (int i = 0; i < 64; i++) scratch[id][i] = x[i] * x[i];
}
static double energy(const double *x, int id) {
    squares(x, id);
    double sum = 0;
    for (int i = 0; i < 64; i++) sum += scratch[id][i] * scratch[id][63 - i];
    return sum;
}

static double decay(double k, int id, int steps) {
    for (int i = 0; i < 64; i++) state[id][i] = 1 + id;
    for (int step = 0; step < steps; step++)
        for (int i = 0; i < 64; i++) state[id][i] *= k;
    return state[id][5];
}

static void *work(void *argument) {
    int id = (long)argument;
    double x[64];
    for (int i = 0; i < 64; i++) x[i] = 1 + id + 0.01 * i;
    for (int k = 0; k < 100000; k++) {
        double dx[64] = {0};
        __enzyme_autodiff(energy, x, dx, id);
        EXPECT(dx[3], 4 * x[3] * x[60] * x[60]);
    }
    for (int k = 0; k < 10; k++)
        EXPECT(__enzyme_autodiff(decay, 0.999, id, 2000), (1 + id) * 2000 * pow(0.999, 1999));
    return 0;
}

int main(void) {
    pthread_t threads[4];
    for (long id = 0; id < 4; id++) EXPECT(pthread_create(&threads[id], 0, work, (void *)id), 0);
    for (int id = 0; id < 4; id++) pthread_join(threads[id], 0);
}
