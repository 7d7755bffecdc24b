// Each of Eigen's kernels that has a substitute, in both storage orders. Reverse and forward mode
// are held to Eigen's own code: to its values, and to central differences of them.
#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <Eigen/LU>
#include <cstdio>
#include <vector>

using namespace Eigen;
using namespace Eigen::internal;

#ifndef REAL
#define REAL double
#endif
using T = REAL;

extern int enzyme_const;
extern "C" void __enzyme_autodiff(void *, ...);
extern "C" void __enzyme_fwddiff(void *, ...);

// Eigen's expressions take long to compile, so most kernels are called as those would call them.
enum { KERNELS = 22, COL = ColMajor, ROW = RowMajor };

template <int Order> using Mapper = const_blas_data_mapper<T, Index, Order>;

template <int Order, int UpLo> static void cholesky(Index n, const T *a, Index ld, T *c) {
  Matrix<T, Dynamic, Dynamic, Order> factor(n, n);
  for (Index i = 0; i < n * n; i++) factor.data()[i] = a[i % n + i / n * ld];
  llt_inplace<T, UpLo>::blocked(factor);
  for (Index i = 0; i < n * n; i++) c[i] = factor.data()[i];
}

template <int Order> static void lu(Index n, T *c, Index ld) {
  int pivots[256], exchanges;
  partial_lu_impl<T, Order, int>::blocked_lu(n, n, c, ld, pivots, exchanges);
  for (Index i = 0; i < n; i++) c[i] *= pivots[i] + exchanges % 2;
}

// A, B and C are squares of `ld` lines, and the last number of the input is alpha.
static void kernel(int which, Index m, Index n, Index k, Index ld, const T *in, T *c) {
  const T *a = in, *b = in + ld * ld, alpha = in[3 * ld * ld];
  for (Index i = 0; i < ld * ld; i++) c[i] = in[2 * ld * ld + i];
  gemm_blocking_space<COL, T, T, Dynamic, Dynamic, Dynamic, 4> blocks(ld, ld, ld, 1, false);
#define FACTORS a, ld, b, ld, c, 1, ld, alpha, blocks
#define GEMM(x, y) general_matrix_matrix_product<Index, T, x, false, T, y, false, COL, 1>::run
#define GEMMT(x, y, mode) general_matrix_matrix_triangular_product<Index, T, x, false, T, y, false, COL, 1, mode>::run
#define TRMM(mode, left, x, y) product_triangular_matrix_matrix<T, Index, mode, left, x, false, y, false, COL, 1>::run
#define SYMM(left, x, y) product_selfadjoint_matrix<T, Index, x, left, false, y, !left, false, COL, 1>::run
#define TRSM(side, mode, x) triangular_solve_matrix<T, Index, side, mode, false, x, COL, 1>::run
#define GEMV(x, y) general_matrix_vector_product<Index, T, Mapper<x>, x, false, T, Mapper<y>, false>::run
#define TRMV(mode, x) triangular_matrix_vector_product<Index, mode, T, false, T, false, x>::run
#define SYMV(x, mode) selfadjoint_matrix_vector_product<T, Index, x, mode, false, false>::run
#define TRSV(mode, x) triangular_solve_vector<T, T, Index, OnTheLeft, mode, false, x>::run
  switch (which) {
  case 0: return GEMM(COL, ROW)(m, n, k, FACTORS);
  case 1: return GEMM(ROW, COL)(m, n, k, a + (m - 1) * ld, -ld, b, 1, c, 1, ld, alpha, blocks);
  case 2: return GEMMT(COL, ROW, Lower)(m, k, FACTORS);
  case 3: return GEMMT(ROW, COL, Upper)(m, k, FACTORS);
  case 4: return TRMM(UnitLower, true, ROW, COL)(m, n, k, FACTORS);
  case 5: return TRMM(StrictlyUpper, false, COL, COL)(m, n, k, FACTORS);
  case 6: return SYMM(true, ROW, COL)(m, n, FACTORS);
  case 7: return SYMM(false, COL, COL)(m, n, FACTORS);
  case 8: return TRSM(OnTheLeft, UnitLower, COL)(m, n, a, ld, c, 1, ld, blocks);
  case 9: return TRSM(OnTheRight, Upper, ROW)(m, n, a, ld, c, 1, ld, blocks);
  case 10: return GEMV(COL, ROW)(m, n, {a, ld}, {b, 2}, c, 1, alpha);
  case 11: return GEMV(COL, COL)(m, n, {a, ld}, {b, 1}, c, 1, alpha);
  case 12: return TRMV(UnitUpper, COL)(m, n, a, ld, b, 2, c, 1, alpha);
  case 13: return TRMV(Lower, ROW)(m, n, a, ld, b, 1, c, 2, alpha);
  case 14: return SYMV(COL, Lower)(m, a, ld, b, c, alpha);
  case 15: return SYMV(ROW, Lower)(m, a, ld, b, c, alpha);
  case 16: return TRSV(Lower, COL)(m, a, ld, c);
  case 17: return TRSV(UnitUpper, ROW)(m, a, ld, c);
  case 18: return cholesky<COL, Lower>(m, a, ld, c);
  case 19: return cholesky<COL, Upper>(m, a, ld, c);
  case 20: return lu<COL>(m, c, ld);
  case 21: return lu<ROW>(m, c, ld);
  }
}

using Numbers = std::vector<T>;

static Numbers random_numbers(Index count, T scale) {
  Numbers numbers(count);
  for (T &each : numbers) each = scale * (2 * drand48() - 1);
  return numbers;
}

static double dot(const Numbers &x, const Numbers &y) {
  double sum = 0;
  for (size_t i = 0; i < x.size(); i++) sum += double(x[i]) * y[i];
  return sum;
}

static int failures;

static void check(int which, Index m, Index n, Index k) {
  const bool is_double = sizeof(T) == 8;
  const Index ld = std::max({m, n, k}) + 2;
  Numbers in = random_numbers(3 * ld * ld + 1, 1.0 / ld), direction = random_numbers(in.size(), 1.0 / ld);
  Numbers weights = random_numbers(ld * ld, 1), out(ld * ld), tangent(ld * ld), gradient(in.size());
  // A is far from singular, and C has its pivots off the diagonal.
  for (Index i = 0; i < m; i++) in[i + i * ld] += 2, in[2 * ld * ld + (i + 3) % m + i * ld] += 2;
  in[2 * ld * ld] = 0, in.back() = 1.3;  // Eigen skips this zero in a solve, but it has a slope.

  auto moved = [&](T step) {
    Numbers point = in, result(ld * ld);
    for (size_t i = 0; i < in.size(); i++) point[i] += step * direction[i];
    kernel(which, m, n, k, ld, point.data(), result.data());
    return dot(result, weights);
  };
  auto expect = [&](const char *what, double got, double want) {
    if (std::abs(got - want) <= (is_double ? 1e-7 : 2e-2) * (1 + std::abs(want))) return;
    std::printf("kernel %d, %ld %ld %ld: %s is %.9g, want %.9g\n", which, m, n, k, what, got, want);
    failures++;
  };
  const T step = is_double ? 1e-4 : 3e-2;
  const double value = moved(0), slope = (moved(step) - moved(-step)) / (2 * step);

#define ARGUMENTS enzyme_const, which, enzyme_const, m, enzyme_const, n, enzyme_const, k, enzyme_const, ld, in.data()
  __enzyme_fwddiff((void *)kernel, ARGUMENTS, direction.data(), out.data(), tangent.data());
  expect("the value", dot(out, weights), value);
  expect("the tangent", dot(tangent, weights), slope);
  Numbers seed = weights;
  __enzyme_autodiff((void *)kernel, ARGUMENTS, gradient.data(), out.data(), seed.data());
  expect("the gradient", dot(gradient, direction), slope);
}

int main() {
  const Index shapes[][3] = {{2, 1, 1}, {5, 7, 3}, {9, 11, 13}, {29, 13, 37}, {141, 101, 133}};
  for (int which = 0; which < KERNELS; which++)
    for (auto [m, n, k] : shapes) check(which, m, n, k);
  return failures != 0;
}
