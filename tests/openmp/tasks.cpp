// Tasks with dependences, reductions and private objects.
// flags: -fopenmp
#include <cmath>
#include <vector>

extern "C" void kernel(const double *x, double *y) {
  double a = 0, b = 0, sum = 0, last = 0, group = x[0];
  std::vector<double> factors(x, x + 4), cells(30);
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : a) firstprivate(factors)
    a = factors[0] * factors[3];
#pragma omp task depend(in : a) depend(out : b) untied
    {
      b = std::sin(a);
#pragma omp taskyield
      b *= x[4];
    }
#pragma omp task depend(in : b) if (x[0] > 1)
    y[0] = a * b;
#pragma omp taskloop reduction(+ : sum) lastprivate(last) shared(cells)
    for (int i = 0; i < 30; i++) sum += last = cells[i] = std::cos(x[i % 8] * i / 10);
#pragma omp taskgroup task_reduction(* : group)
    for (int i = 1; i < 4; i++) {
#pragma omp task in_reduction(* : group)
      group *= x[i];
    }
  }
  y[1] = sum * last, y[2] = group, y[3] = cells[7];
}
