// The Van der Pol oscillator by the classical Runge-Kutta method, from a start and with a
// stiffness that differ by lane.
#define COUNT 50

typedef struct { double x, v; } state;

static state slope(state s, double mu) { return (state){s.v, mu * (1 - s.x * s.x) * s.v - s.x}; }

static state moved(state s, state by, double h) { return (state){s.x + h * by.x, s.v + h * by.v}; }

static double kernel(double a, double b, int steps) {
  double mu = 0.5 + b, h = 2.0 / steps;
  state s = {1 + a, 0};
  for (int i = 0; i < steps; i++) {
    state k1 = slope(s, mu), k2 = slope(moved(s, k1, h / 2), mu);
    state k3 = slope(moved(s, k2, h / 2), mu), k4 = slope(moved(s, k3, h), mu);
    s = moved(moved(moved(moved(s, k1, h / 6), k2, h / 3), k3, h / 3), k4, h / 6);
  }
  return s.x;
}

#include "harness.h"
