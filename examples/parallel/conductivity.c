// Finds a plate's conductivity from its temperature at a later time. Each rank has a strip of the
// plate, and its threads share the rows. See docs/guide/mpi.md.
//
//   OMPI_CC=gradalog-cc mpicc -O2 -fopenmp conductivity.c -o conductivity -lm
//   mpirun -n 2 ./conductivity
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 24, STEPS = 20, ROUNDS = 40 };
typedef double Row[SIDE];

extern int enzyme_const;
void __enzyme_autodiff(void *, ...);

// A strip has the rows from 1 to `rows`, and a copy of each neighbour's nearest.
static int first, rows, above, below;

static Row *new_strip(void) { return calloc(rows + 2, sizeof(Row)); }

static void exchange(Row *strip) {
  MPI_Request requests[4];
  MPI_Irecv(strip[0], SIDE, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(strip[rows + 1], SIDE, MPI_DOUBLE, below, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(strip[rows], SIDE, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(strip[1], SIDE, MPI_DOUBLE, above, 1, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

// Gives the last temperatures in a new strip. The plate's edges are joined, as on a torus.
static Row *simulate(const Row *conductivity) {
  Row *k = new_strip(), *u = new_strip(), *next = new_strip();
  for (int i = 1; i <= rows; i++)
    for (int j = 0; j < SIDE; j++) {
      k[i][j] = conductivity[i][j];
      u[i][j] = sin(4 * M_PI * (first + i) / SIDE) + cos(4 * M_PI * j / SIDE);
    }
  exchange(k);
  for (int step = 0; step < STEPS; step++) {
    exchange(u);
#pragma omp parallel for
    for (int i = 1; i <= rows; i++)
      for (int j = 0; j < SIDE; j++) {
        int left = (j + SIDE - 1) % SIDE, right = (j + 1) % SIDE;
        double own = u[i][j], flow = (k[i][j] + k[i - 1][j]) * (u[i - 1][j] - own);
        flow += (k[i][j] + k[i + 1][j]) * (u[i + 1][j] - own);
        flow += (k[i][j] + k[i][left]) * (u[i][left] - own);
        flow += (k[i][j] + k[i][right]) * (u[i][right] - own);
        next[i][j] = own + 0.05 * flow;
      }
    Row *old = u;
    u = next, next = old;
  }
  free(k), free(next);
  return u;
}

static void misfit(const Row *conductivity, const Row *measured, double *total) {
  Row *u = simulate(conductivity);
  double own = 0;
#pragma omp parallel for reduction(+ : own)
  for (int i = 1; i <= rows; i++)
    for (int j = 0; j < SIDE; j++) own += pow(u[i][j] - measured[i][j], 2);
  MPI_Allreduce(&own, total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  free(u);
}

int main(void) {
  int rank, ranks, support;
  MPI_Init_thread(0, 0, MPI_THREAD_FUNNELED, &support);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  first = SIDE * rank / ranks, rows = SIDE * (rank + 1) / ranks - first;
  above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;

  Row *truth = new_strip(), *guess = new_strip(), *slope = new_strip();
  for (int i = 1; i <= rows; i++)
    for (int j = 0; j < SIDE; j++) {
      truth[i][j] = 1 + 0.5 * exp(-(pow(first + i - 12, 2) + pow(j - 10, 2)) / 20);
      guess[i][j] = 1;
    }
  Row *measured = simulate(truth);

  for (int round = 0; round <= ROUNDS; round++) {
    // Every rank gets the same total, so one seed is enough. Each then has its own strip's slopes.
    double total, seed = rank == 0;
    __enzyme_autodiff((void *)misfit, guess, slope, enzyme_const, measured, &total, &seed);
    for (int i = 1; i <= rows; i++)
      for (int j = 0; j < SIDE; j++) guess[i][j] -= 2 * slope[i][j], slope[i][j] = 0;
    if (rank == 0 && round % 10 == 0) printf("round %2d: misfit %.6f\n", round, total);
  }
  free(truth), free(guess), free(slope), free(measured);
  return MPI_Finalize();
}
