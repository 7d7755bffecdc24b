// Times one kernel and its reverse-mode gradient, and checks the gradient.
//
// A kernel includes this file and defines set_up, function and gradient. The program then takes
//
//     PROGRAM [CALLS]    the best of CALLS timings of each
//     PROGRAM --check    only as many calls as the check needs
//
// It prints one line of JSON, and exits with 1 if the gradient is wrong. Built with -DFORWARD, it
// times and checks one directional derivative instead. It is also valid C++.

#ifndef BENCHMARKS_HARNESS_H
#define BENCHMARKS_HARNESS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

extern int enzyme_const, enzyme_dup;
#ifdef FORWARD
double __enzyme_fwddiff(void *function, ...);
static double tangent;
#define DIFFERENTIATE(...) (tangent += __enzyme_fwddiff(__VA_ARGS__))
#else
void __enzyme_autodiff(void *function, ...);
#define DIFFERENTIATE __enzyme_autodiff
#endif

// Chooses the sizes and creates the inputs.
static void set_up(void);
// Evaluates the kernel, leaving its inputs as they were.
static double function(void);
// Adds the gradient of `function` to the shadows of the active inputs, by DIFFERENTIATE.
static void gradient(void);

// ---- Inputs ----

// An array with respect to which the kernel is differentiated.
typedef struct {
    const char *name;
    int size;
    double *value, *shadow;
} Active;

enum { MAX_ACTIVES = 8 };
static Active actives[MAX_ACTIVES];
static int active_count;

static void give_up(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    exit(2);
}

static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) give_up("out of memory");
    return memory;
}

static double *zeros(int count) { return (double *)allocate(count, sizeof(double)); }

// Hides a size from the optimiser, as if it had been read from a file.
static inline int opaque(int size) {
    volatile int hidden = size;
    return hidden;
}

// The same sequence on every platform, unlike rand.
static double uniform(double low, double high) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return low + (high - low) * ((double)(state >> 11) * 0x1p-53);
}

static double *random_array(int size, double low, double high) {
    double *array = zeros(size);
    for (int i = 0; i < size; i++) array[i] = uniform(low, high);
    return array;
}

// The check takes steps of one size, so an active input should vary on a scale of about one.
static Active active(const char *name, int size, double low, double high) {
    if (active_count == MAX_ACTIVES) give_up("too many active inputs");
    Active input = {name, size, random_array(size, low, high), zeros(size)};
    return actives[active_count++] = input;
}

// ---- Measurement ----

// Calls through these cannot be inlined, merged, dropped or moved past the clock.
static double (*volatile call_function)(void) = function;
static void (*volatile call_gradient)(void) = gradient;

// The thread's own time, which other work on the machine disturbs less than the clock's.
// Only the clock tells what a team gains.
static double now(void) {
    struct timespec time;
#ifdef BY_THE_CLOCK
    clock_gettime(CLOCK_MONOTONIC, &time);
#else
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
#endif
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double time_function(int calls) {
    double best = INFINITY;
    for (int call = 0; call < calls; call++) {
        double start = now();
        call_function();
        best = fmin(best, now() - start);
    }
    return best;
}

// In forward mode the shadows are the direction.
static void reset_shadows(void) {
    for (int a = 0; a < active_count; a++)
        for (int i = 0; i < actives[a].size; i++) {
#ifdef FORWARD
            actives[a].shadow[i] = 0.5 + 0.1 * ((i + a) % 5);
            tangent = 0;
#else
            actives[a].shadow[i] = 0;
#endif
        }
}

// Leaves the last gradient in the shadows.
static double time_gradient(int calls) {
    double best = INFINITY;
    for (int call = 0; call < calls; call++) {
        reset_shadows();
        double start = now();
        call_gradient();
        best = fmin(best, now() - start);
    }
    return best;
}

// On Linux, ru_maxrss starts from the peak of the parent process; VmHWM starts afresh at exec.
static long peak_resident_kib(void) {
    long peak = -1;
    FILE *status = fopen("/proc/self/status", "r");
    if (status) {
        char line[256];
        while (peak < 0 && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
        fclose(status);
    }
    if (peak >= 0) return peak;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
    return usage.ru_maxrss / 1024;
#else
    return usage.ru_maxrss;
#endif
}

// ---- The check ----

enum { DIRECTIONS = 3 };
static const double STEP = 0x1p-10;
static const double TOLERANCE = 1e-6;

// The slope of the function as `input` moves along `direction`, by sixth-order central differences.
// The high order allows a step long enough that rounding in a long sum does not matter.
static double finite_difference(Active input, const double *direction) {
    static const double weights[] = {45.0 / 60, -9.0 / 60, 1.0 / 60};
    double *origin = zeros(input.size);
    memcpy(origin, input.value, input.size * sizeof(double));
    double slope = 0;
    for (int k = 1; k <= 3; k++) {
        for (int i = 0; i < input.size; i++) input.value[i] = origin[i] + k * STEP * direction[i];
        double ahead = call_function();
        for (int i = 0; i < input.size; i++) input.value[i] = origin[i] - k * STEP * direction[i];
        slope += weights[k - 1] * (ahead - call_function()) / STEP;
    }
    memcpy(input.value, origin, input.size * sizeof(double));
    free(origin);
    return slope;
}

#ifdef FORWARD
static bool gradient_is_right(void) {
    double expected = 0, size = 0;
    for (int a = 0; a < active_count; a++) {
        double slope = finite_difference(actives[a], actives[a].shadow);
        expected += slope;
        size += fabs(slope);
    }
    bool agrees = fabs(tangent - expected) <= TOLERANCE * size;
    if (!agrees) fprintf(stderr, "wrong tangent: %.12g, not %.12g\n", tangent, expected);
    return agrees;
}
#else
// Compares the shadow with finite differences along one random direction. No component of the
// direction is small, so every entry counts. The error is relative to the norm of the terms,
// because their sum can cancel.
static bool agrees_along_a_direction(Active input) {
    double *direction = random_array(input.size, -0.5, 0.5);
    double slope = 0, squares = 0;
    for (int i = 0; i < input.size; i++) {
        direction[i] += copysign(0.5, direction[i]);
        double term = input.shadow[i] * direction[i];
        slope += term;
        squares += term * term;
    }
    double expected = finite_difference(input, direction);
    free(direction);
    bool agrees = isfinite(squares) && fabs(slope - expected) <= TOLERANCE * sqrt(squares);
    if (!agrees)
        fprintf(stderr, "wrong gradient for %s: slope %.12g, finite differences give %.12g\n",
                input.name, slope, expected);
    return agrees;
}

// Each input is moved alone, so that a large gradient cannot hide an error in a small one.
static bool gradient_is_right(void) {
    for (int a = 0; a < active_count; a++)
        for (int d = 0; d < DIRECTIONS; d++)
            if (!agrees_along_a_direction(actives[a])) return false;
    return true;
}
#endif

int main(int argc, char **argv) {
    // Two calls even for a check: the second meets whatever the first left in reused memory.
    int calls = argc < 2 ? 5 : strcmp(argv[1], "--check") == 0 ? 2 : atoi(argv[1]);
    if (argc > 2 || calls < 1) give_up("expected a positive number of calls, or --check");

    set_up();
    double function_seconds = time_function(calls);
    double gradient_seconds = time_gradient(calls);
    long peak_kib = peak_resident_kib();  // before the check allocates
    bool right = gradient_is_right();
    printf("{\"function_seconds\": %.9f, \"gradient_seconds\": %.9f, \"peak_kib\": %ld, "
           "\"right\": %s}\n",
           function_seconds, gradient_seconds, peak_kib, right ? "true" : "false");
    return right ? 0 : 1;
}

#endif
