// Eigen's decompositions at matrices whose zeros let them skip steps. No output depends on the sign
// of a vector. With an argument, it uses the vectors of the identity.
#define STEP 1e-4
#define TOLERANCE 1e-8
#define VALUES_WITHIN 1e-12
#define FORWARD
#define REVERSE
#include "../simd/check.h"
#include <Eigen/Eigenvalues>

using namespace Eigen;

static const double matrices[][9] = {
    {3, 0, 0, 0, 2, 0, 0, 0, 1},           {1, 0, 0, 0.5, -3, 0, 0.7, 0.2, 2},
    {2, 1, 0, 1, 2, 0, 0, 0, 5},           {4, 0, 0, 0, 1, 2, 0, -1, 1.5},
    {2, -1, 0, -1, 2, -1, 0, -1, 2},       {1.3, 0.4, -0.8, 0.2, 2.1, 0.6, 0.9, -0.5, 0.7},
    {1, 0, 0, 0, 1, 0, 0, 0, 1}};
static int which;

static int kernel(const double *x, double *y) {
  Matrix3d a;
  for (int i = 0; i < 9; i++) a(i) = matrices[which][i] + (x[i] - point[i]);
  int count = 0;
  auto put = [&](const Vector3d &values, const Matrix3d &left, const Matrix3d &right) {
    for (int j = 0; j < 3; j++) y[count++] = 10 + values(j);
    for (int i = 0; i < 9; i++) y[count++] = 10 + left(i) * right((i + 1) % 3, i / 3);
  };
  JacobiSVD<Matrix3d> svd(a, ComputeFullU | ComputeFullV);
  put(svd.singularValues(), svd.matrixU(), svd.matrixV());
  SelfAdjointEigenSolver<Matrix3d> symmetric(a);
  put(symmetric.eigenvalues(), symmetric.eigenvectors(), symmetric.eigenvectors());

  Vector3d column = a.col(0);
  Vector2d essential;
  double tau, beta;
  column.makeHouseholder(essential, tau, beta);
  for (int i = 0; i < 2; i++) y[count++] = 10 + tau * essential(i);
  JacobiRotation<double> rotation;
  rotation.makeGivens(a(0, 0), a(1, 0));
  a.applyOnTheRight(0, 1, rotation);
  for (int i = 0; i < 6; i++) y[count++] = 10 + a(i);
  return count;
}

// The rotation of a polar decomposition and a symmetric function have slopes at the identity too.
static double at_rest(const Matrix3d &a) {
  JacobiSVD<Matrix3d> svd(a, ComputeFullU | ComputeFullV);
  Matrix3d u = svd.matrixU();
  return (u * svd.matrixV().transpose())(0, 1) + SelfAdjointEigenSolver<Matrix3d>(a).eigenvalues().prod();
}

int main(int count, char **) {
  if (count > 1) return which = 6, check();
  for (which = 0; which < 6; which++) check();
  Matrix3d identity = Matrix3d::Identity(), gradient = Matrix3d::Zero();
  __enzyme_autodiff((void *)at_rest, enzyme_dup, &identity, &gradient);
  const double wanted[9] = {1, -0.5, 0, 0.5, 1, 0, 0, 0, 1};
  for (int i = 0; i < 9; i++) expect("slope at rest", 0, i, gradient(i), wanted[i]);
  return failures != 0;
}
