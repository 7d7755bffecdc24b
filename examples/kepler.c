#include <math.h>

// Kepler's equation. Its root is the eccentric anomaly of a body in orbit.
double kepler(double anomaly, double mean, double eccentricity) {
  return anomaly - eccentricity * sin(anomaly) - mean;
}

double bisect(double mean, double eccentricity) {
  double low = 0, high = M_PI;
  for (int i = 0; i < 60; i++) {
    double middle = (low + high) / 2;
    if (kepler(middle, mean, eccentricity) < 0) low = middle;
    else high = middle;
  }
  return low;
}
