// The squared error of a network with one hidden layer. Each sample makes a std::vector of its own.

#include <vector>

#include "../harness.h"

static double loss(int width, int samples, const double *weights, const double *readout,
                   const double *inputs) {
    double total = 0;
    for (int s = 0; s < samples; s++) {
        const double *input = inputs + s * width;
        std::vector<double> hidden(width);
        for (int i = 0; i < width; i++) {
            double sum = 0;
            for (int j = 0; j < width; j++) sum += weights[i * width + j] * input[j];
            hidden[i] = sum / sqrt(1 + sum * sum);
        }
        double error = -input[0];
        for (int i = 0; i < width; i++) error += readout[i] * hidden[i];
        total += error * error;
    }
    return total / samples;
}

static int width, samples;
static Active weights, readout;
static double *inputs;

static void set_up(void) {
    width = opaque(32);
    samples = opaque(5000);
    weights = active("weights", width * width, -0.3, 0.3);
    readout = active("readout", width, -0.5, 0.5);
    inputs = random_array(samples * width, -1, 1);
}

static double function(void) { return loss(width, samples, weights.value, readout.value, inputs); }

static void gradient(void) {
    DIFFERENTIATE((void *)loss,
                  enzyme_const, width, enzyme_const, samples,
                  enzyme_dup, weights.value, weights.shadow,
                  enzyme_dup, readout.value, readout.shadow,
                  enzyme_const, inputs);
}
