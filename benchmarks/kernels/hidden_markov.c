// The log likelihood of a sequence of symbols under a hidden Markov model, by the scaled forward pass.

#include "../harness.h"

static void softmax_rows(int rows, int columns, const double *logit, double *chance) {
    for (int i = 0; i < rows; i++) {
        double sum = 0;
        for (int j = 0; j < columns; j++) sum += chance[i * columns + j] = exp(logit[i * columns + j]);
        for (int j = 0; j < columns; j++) chance[i * columns + j] /= sum;
    }
}

static double likelihood(int states, int symbols, int length, const double *move_logit,
                         const double *emit_logit, const int *seen) {
    double *move = malloc(states * states * sizeof(double));
    double *emit = malloc(states * symbols * sizeof(double));
    double *alpha = malloc(states * sizeof(double)), *next = malloc(states * sizeof(double));
    softmax_rows(states, states, move_logit, move);
    softmax_rows(states, symbols, emit_logit, emit);
    for (int i = 0; i < states; i++) alpha[i] = 1.0 / states;
    double total = 0;
    for (int t = 0; t < length; t++) {
        double scale = 0;
        for (int j = 0; j < states; j++) {
            double arriving = 0;
            for (int i = 0; i < states; i++) arriving += alpha[i] * move[i * states + j];
            next[j] = arriving * emit[j * symbols + seen[t]];
            scale += next[j];
        }
        for (int j = 0; j < states; j++) alpha[j] = next[j] / scale;
        total += log(scale);
    }
    free(next), free(alpha), free(emit), free(move);
    return total;
}

static int states, symbols, length, *seen;
static Active moves, emissions;

static void set_up(void) {
    states = opaque(16);
    symbols = opaque(20);
    length = opaque(10000);
    moves = active("moves", states * states, -1, 1);
    emissions = active("emissions", states * symbols, -1, 1);
    seen = allocate(length, sizeof(int));
    for (int t = 0; t < length; t++) seen[t] = (int)uniform(0, symbols);
}

static double function(void) {
    return likelihood(states, symbols, length, moves.value, emissions.value, seen);
}

static void gradient(void) {
    DIFFERENTIATE((void *)likelihood,
                  enzyme_const, states, enzyme_const, symbols, enzyme_const, length,
                  enzyme_dup, moves.value, moves.shadow,
                  enzyme_dup, emissions.value, emissions.shadow,
                  enzyme_const, seen);
}
