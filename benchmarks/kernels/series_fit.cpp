// The misfit of a discounted series. Each block leaves its sum in a vector, and those are added up.

#include <vector>

#include "../harness.h"

enum { SIZE = 12000, TERMS = 100, INPUTS = TERMS, DATA = SIZE };

static volatile int terms_at_run_time = TERMS, blocks_at_run_time = 1;

static double objective(int n, const double *__restrict x, const double *__restrict data) {
    int terms = terms_at_run_time, blocks = blocks_at_run_time;
    std::vector<double> partial(blocks);
    for (int block = 0; block < blocks; block++) {
        double sum = 0;
        for (int i = block; i < n; i += blocks) {
            double gap = data[i], discount = 1, rate = 0.5 + 0.5 * i / n;
            for (int j = 0; j < terms; j++) gap -= x[j] * discount, discount *= rate;
            sum += gap * gap;
        }
        partial[block] = sum;
    }
    double total = 0;
    for (double sum : partial) total += sum;
    return total / n;
}

static int n;
static Active x;
static double *data;

static void set_up(void) {
    n = opaque(SIZE);
    x = active("x", INPUTS, 0, 1);
    data = random_array(DATA, 0, 1);
}

static double function(void) { return objective(n, x.value, data); }

static void gradient(void) {
    DIFFERENTIATE((void *)objective,
                  enzyme_const, n, enzyme_dup, x.value, x.shadow, enzyme_const, data);
}
