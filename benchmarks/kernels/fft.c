// The squared distance of a signal's power spectrum from a target, by an in-place radix-2 FFT.

#include "../harness.h"

typedef struct {
    double re, im;
} Complex;

static Complex multiply(Complex a, Complex b) {
    return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static void reverse_bits(int n, Complex *z) {
    for (int i = 1, j = 0; i < n; i++) {
        int bit = n / 2;
        for (; j & bit; bit /= 2) j ^= bit;
        j ^= bit;
        if (i < j) {
            Complex held = z[i];
            z[i] = z[j];
            z[j] = held;
        }
    }
}

// n is a power of two.
static void fft(int n, Complex *z) {
    reverse_bits(n, z);
    for (int half = 1; half < n; half *= 2) {
        Complex root = {cos(M_PI / half), -sin(M_PI / half)};
        for (int start = 0; start < n; start += 2 * half) {
            Complex twiddle = {1, 0};
            for (int i = start; i < start + half; i++) {
                Complex even = z[i], odd = multiply(twiddle, z[i + half]);
                z[i] = (Complex){even.re + odd.re, even.im + odd.im};
                z[i + half] = (Complex){even.re - odd.re, even.im - odd.im};
                twiddle = multiply(twiddle, root);
            }
        }
    }
}

static double spectral_loss(int n, const double *signal, const double *target) {
    Complex *z = malloc(n * sizeof(Complex));
    for (int i = 0; i < n; i++) z[i] = (Complex){signal[i], 0};
    fft(n, z);
    double total = 0;
    for (int i = 0; i < n; i++) {
        double error = (z[i].re * z[i].re + z[i].im * z[i].im) / n - target[i];
        total += error * error;
    }
    free(z);
    return total;
}

static int n;
static Active samples;
static double *target;

static void set_up(void) {
    n = opaque(1 << 17);
    samples = active("samples", n, -1, 1);
    target = random_array(n, 0, 1);
}

static double function(void) { return spectral_loss(n, samples.value, target); }

static void gradient(void) {
    DIFFERENTIATE((void *)spectral_loss,
                  enzyme_const, n,
                  enzyme_dup, samples.value, samples.shadow,
                  enzyme_const, target);
}
