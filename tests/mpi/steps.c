// Time loops, which have checkpoints under a budget.
#include "check.h"

enum { STEPS = 12 };

static __attribute__((noinline)) void exchange(double *u) {
  MPI_Request requests[4];
  MPI_Irecv(u, 1, MPI_DOUBLE, left(), MPI_ANY_TAG, WORLD, &requests[0]);
  MPI_Irecv(u + N + 1, 1, MPI_DOUBLE, right(), 0, WORLD, &requests[1]);
  MPI_Isend(u + N, 1, MPI_DOUBLE, right(), 0, WORLD, &requests[2]);
  MPI_Isend(u + 1, 1, MPI_DOUBLE, left(), 0, WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

// The buffers are swapped, and the step's length is the least that any rank asks for.
CASE diffusion(const double *x) {
  double first[N + 2], second[N + 2], *u = first, *next = second, total = 0;
  memcpy(u + 1, x, N * sizeof *x);
  for (int step = 0; step < STEPS; step++) {
    double length = 0.1 / (1 + u[2] * u[2]), *old = u;
    exchange(u);
    MPI_Allreduce(MPI_IN_PLACE, &length, 1, MPI_DOUBLE, MPI_MIN, WORLD);
    for (int i = 1; i <= N; i++) next[i] = u[i] + length * u[i] * (u[i - 1] - 2 * u[i] + u[i + 1]);
    u = next, next = old;
  }
  for (int i = 1; i <= N; i++) total += (i + rank()) * u[i] * u[i];
  return total;
}

// Each receive ends one step after it starts. Rank 0 takes more steps than the others, and reports
// by a blocking send what they receive only after their loops.
CASE pipeline(const double *x) {
  double state = x[0], got[2], report = x[1];
  MPI_Request request;
  MPI_Irecv(got, 1, MPI_DOUBLE, left(), 1, WORLD, &request);
  MPI_Send(x + 2, 1, MPI_DOUBLE, right(), 1, WORLD);
  for (int step = 0; step < STEPS + 3 * !rank(); step++) {
    if (step < STEPS) {
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      MPI_Irecv(got + (step + 1) % 2, 1, MPI_DOUBLE, left(), 1, WORLD, &request);
      state = sin(state + got[step % 2]) + 0.3 * x[step % N];
      MPI_Send(&state, 1, MPI_DOUBLE, right(), 1, WORLD);
    }
    state *= 1 + 0.1 * cos(state);
    if (!rank() && step + 1 < ranks()) MPI_Send(&state, 1, MPI_DOUBLE, step + 1, 2, WORLD);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank()) MPI_Recv(&report, 1, MPI_DOUBLE, 0, 2, WORLD, MPI_STATUS_IGNORE);
  return state * got[STEPS % 2] * report;
}

#ifdef _OPENMP
// The steps are inside a parallel region, and any one thread may communicate.
CASE hybrid(const double *x) {
  double u[N + 2], next[N + 2];
  memcpy(u + 1, x, N * sizeof *x);
#pragma omp parallel num_threads(3)
  for (int step = 0; step < STEPS; step++) {
#pragma omp single
    {
      MPI_Sendrecv(u + N, 1, MPI_DOUBLE, right(), 0, u, 1, MPI_DOUBLE, left(), 0, WORLD, MPI_STATUS_IGNORE);
      u[N + 1] = u[N];
    }
#pragma omp for
    for (int i = 1; i <= N; i++) next[i] = u[i] + 0.1 * sin(u[i - 1] - 2 * u[i] + u[i + 1]);
#pragma omp for
    for (int i = 1; i <= N; i++) u[i] = next[i];
  }
  return u[1] * u[N];
}
#define diffusion hybrid
#endif

static double objective(int which, const double *x) { return which ? pipeline(x) : diffusion(x); }

int main(void) { return MPI_Init(0, 0), check(2); }
