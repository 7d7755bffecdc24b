// Steps of Eigen's that skip their work at a zero. With an argument, one of them meets that.
#include <Eigen/Eigenvalues>
#include <Eigen/Jacobi>
#include <cstdio>

double __enzyme_fwddiff(void *, ...);
extern int enzyme_const;
using Complex = std::complex<double>;

static double step(int which, double x) {
  Eigen::JacobiRotation<Complex> rotation;
  if (which == 0) rotation.makeGivens(Complex(2, 1), Complex(x, x));
  if (which == 1) rotation.makeJacobi(1.0, Complex(x, x), 3.0);
  if (which < 2) return rotation.s().real();
  Eigen::Matrix2d reduced, identity = Eigen::Matrix2d::Identity();
  reduced << 1, 2, x, 4;
  return Eigen::RealSchur<Eigen::Matrix2d>().computeFromHessenberg(reduced, identity, false).matrixT()(0, 0);
}

int main(int count, char **words) {
  for (int which = 0; which < 3; which++) {
    double x = count > 1 && which == *words[1] - '0' ? 0 : 0.5;
    double slope = __enzyme_fwddiff((void *)step, enzyme_const, which, x, 1.0);
    if (!(std::abs(slope - (step(which, x + 1e-6) - step(which, x - 1e-6)) / 2e-6) < 1e-6)) return 1;
  }
}
