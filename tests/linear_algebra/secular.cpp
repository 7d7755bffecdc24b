// The step of BDCSVD that searches for roots, alone: the whole takes minutes to build.
#define STEP 1e-4
#define TOLERANCE 1e-7
#define VALUES_WITHIN 1e-14
#define FORWARD
#define REVERSE
#include "../simd/check.h"
#include <complex>
#include <sstream>
#define private public
#define protected public
#include <Eigen/SVD>

using namespace Eigen;
static BDCSVD<MatrixXd> svd(8, 8);

static int kernel(const double *x, double *y) {
  int count = 0;
  for (double weight : {1e-5, 0.03, 0.4, 5.0}) {
    ArrayXd column(8), diagonal(8), shifts(8), mus(8);
    VectorXd values(8);
    for (int i = 0; i < 8; i++) {
      column[i] = i == 5 ? 0 : x[i] * (i % 3 ? weight : 1);
      diagonal[i] = i ? diagonal[i - 1] + x[8 + i] * x[8 + i] : 0;
    }
    Array<Index, 1, Dynamic> kept(7);
    kept << 0, 1, 2, 3, 4, 6, 7;
    svd.computeSingVals(column, diagonal, kept, values, shifts, mus);
    for (int i = 0; i < 8; i++) y[count++] = values[i], y[count++] = shifts[i] + mus[i];
  }
  return count;
}

int main() { return check(); }
