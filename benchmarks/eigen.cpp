// The gradients of Eigen's products and decompositions, against the functions, in CPU time:
//
//   gradalog cc -O2 -I/usr/include/eigen3 -DKERNEL=product benchmarks/eigen.cpp && ./a.out
//
// With -DEigen=Plain the kernels have other symbols, and so are differentiated from their bodies.
#include <sys/resource.h>

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <Eigen/LU>
#include <cstdio>
#include <ctime>

using namespace Eigen;
using Square = Map<const MatrixXd>;
using Column = Map<const VectorXd>;

extern "C" void __enzyme_autodiff(void *, ...);
extern int enzyme_const;

inline double product(const double *a, const double *b, long n) {
    MatrixXd c = Square(a, n, n) * Square(b, n, n);
    return c.squaredNorm();
}

inline double image(const double *a, const double *b, long n) {
    VectorXd y = Square(a, n, n) * Column(b, n);
    return y.squaredNorm();
}

inline double cholesky(const double *a, const double *b, long n) {
    LLT<MatrixXd> factors(Square(a, n, n));
    VectorXd y = Column(b, n), x = factors.solve(y);
    return y.dot(x) + factors.matrixLLT().diagonal().array().log().sum();
}

inline double lu(const double *a, const double *b, long n) {
    PartialPivLU<MatrixXd> factors(Square(a, n, n));
    VectorXd y = Column(b, n), x = factors.solve(y);
    return x.squaredNorm();
}

static double now() {
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

template <class Work> static double best_microseconds(long n, Work work) {
    const int calls = n > 100 ? 1 : n > 20 ? 20 : 200;
    double best = INFINITY;
    for (int run = 0; run < 7; run++) {
        const double start = now();
        for (int call = 0; call < calls; call++) work();
        best = std::min(best, 1e6 * (now() - start) / calls);
    }
    return best;
}

int main() {
    double (*volatile function)(const double *, const double *, long) = KERNEL;
    for (long n : {4, 8, 16, 32, 64, 256}) {
        MatrixXd a = MatrixXd::Random(n, n), b = MatrixXd::Random(n, n), da = 0 * a, db = da;
        a.diagonal().array() += n;
        const double plain = best_microseconds(n, [&] { function(a.data(), b.data(), n); });
        const double gradient = best_microseconds(n, [&] {
            __enzyme_autodiff((void *)KERNEL, a.data(), da.data(), b.data(), db.data(), enzyme_const, n);
        });
        rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        std::printf("n = %3ld: function %8.2f us, gradient %8.2f us, ratio %.1f, peak %ld MiB\n", n, plain,
                    gradient, gradient / plain, usage.ru_maxrss / 1024);
    }
}
