// The derivatives of the linear solve in emit/runtime/root.c, which are such solves again.
#include "prelude.h"

typedef enum { OF_ZERO, NOW, TRANSPOSED, LATER } Solve;

void solve(size_t root, Solve how, size_t n, double *v) __asm__("gradalog.root.solve");
void tangent(size_t, Solve, size_t, double *, double *) __asm__("gradalog.roots.tangent");
void adjoint(size_t, Solve, size_t, double *, double *) __asm__("gradalog.roots.adjoint");

void tangent(size_t root, Solve how, size_t n, double *v, double *d_v) {
  solve(root, how == OF_ZERO ? NOW : how, n, d_v);
}

void adjoint(size_t root, Solve how, size_t n, double *v, double *d_v) {
  solve(root, how == TRANSPOSED ? LATER : TRANSPOSED, n, d_v);
}
