// The squared error of a stacked LSTM that predicts the next vector of a sequence.
//
// Every layer has `width` inputs and `width` units. Its four gates (input, forget, output,
// candidate) are one dense map of the layer's input and its previous hidden state.

#include "../harness.h"

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static double dot(int n, const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

static void advance_layer(int width, const double *weights, const double *biases,
                          const double *input, double *hidden, double *cell, double *gates) {
    for (int g = 0; g < 4 * width; g++) {
        const double *row = weights + g * 2 * width;
        gates[g] = biases[g] + dot(width, row, input) + dot(width, row + width, hidden);
    }
    for (int i = 0; i < width; i++) {
        double admit = sigmoid(gates[i]);
        double keep = sigmoid(gates[width + i]);
        double emit = sigmoid(gates[2 * width + i]);
        cell[i] = keep * cell[i] + admit * tanh(gates[3 * width + i]);
        hidden[i] = emit * tanh(cell[i]);
    }
}

static double loss(int layers, int width, int length, const double *weights, const double *biases,
                   const double *readout, const double *sequence) {
    double *hidden = calloc(layers * width, sizeof(double));
    double *cell = calloc(layers * width, sizeof(double));
    double *gates = malloc(4 * width * sizeof(double));

    double total = 0;
    for (int t = 0; t + 1 < length; t++) {
        const double *input = sequence + t * width;
        for (int l = 0; l < layers; l++) {
            advance_layer(width, weights + l * 8 * width * width, biases + l * 4 * width, input,
                          hidden + l * width, cell + l * width, gates);
            input = hidden + l * width;
        }
        for (int i = 0; i < width; i++) {
            double error = dot(width, readout + i * width, input) - sequence[(t + 1) * width + i];
            total += error * error;
        }
    }

    free(gates);
    free(cell);
    free(hidden);
    return total / (length - 1);
}

static int layers, width, length;
static Active weights, biases, readout;
static double *sequence;

static void set_up(void) {
    layers = opaque(2);
    width = opaque(32);
    length = opaque(256);
    weights = active("weights", layers * 8 * width * width, -0.3, 0.3);
    biases = active("biases", layers * 4 * width, -0.5, 0.5);
    readout = active("readout", width * width, -0.5, 0.5);
    sequence = random_array(length * width, -1, 1);
}

static double function(void) {
    return loss(layers, width, length, weights.value, biases.value, readout.value, sequence);
}

static void gradient(void) {
    DIFFERENTIATE((void *)loss,
                  enzyme_const, layers, enzyme_const, width, enzyme_const, length,
                  enzyme_dup, weights.value, weights.shadow,
                  enzyme_dup, biases.value, biases.shadow,
                  enzyme_dup, readout.value, readout.shadow,
                  enzyme_const, sequence);
}
