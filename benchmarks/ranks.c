// Counts what a function and its gradient send, through MPI's profiling interface, and the heap
// that the gradient holds as its reverse sweep starts. Each rank has a strip of the same size.
#include <malloc.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef STEPS
#define STEPS 50
#endif
enum { ROWS = 32, COLUMNS = 64, CELLS = ROWS * COLUMNS };

void __enzyme_autodiff(void *, ...);

static double messages, bytes, peak;

static size_t heap(void) {
  struct mallinfo2 now = mallinfo2();
  return now.uordblks + now.hblkhd;
}

static void count(int items, MPI_Datatype type) {
  int size;
  PMPI_Type_size(type, &size);
  messages++, bytes += (double)items * size, peak = fmax(peak, heap());
}

int MPI_Isend(const void *x, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request) {
  return count(n, type), PMPI_Isend(x, n, type, to, tag, comm, request);
}
int MPI_Allreduce(const void *x, void *y, int n, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  return count(n, type), PMPI_Allreduce(x, y, n, type, op, comm);
}
int MPI_Bcast(void *x, int n, MPI_Datatype type, int root, MPI_Comm comm) {
  return count(n, type), PMPI_Bcast(x, n, type, root, comm);
}
int MPI_Reduce(const void *x, void *y, int n, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm) {
  return count(n, type), PMPI_Reduce(x, y, n, type, op, root, comm);
}

static int rank, ranks;

// Nonlinear diffusion on a ring of strips, held to its mean in each step.
static void energy(const double *start, const double *rate, double *result) {
  double (*u)[COLUMNS] = calloc(ROWS + 2, sizeof *u),
    (*change)[COLUMNS] = calloc(ROWS + 2, sizeof *u);
  double own_rate = *rate;
  int above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;
  MPI_Bcast(&own_rate, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  for (int i = 0; i < CELLS; i++) u[1 + i / COLUMNS][i % COLUMNS] = start[i];
  for (int step = 0; step < STEPS; step++) {
    MPI_Request requests[4];
    double sum = 0;
    MPI_Irecv(u[0], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(u[ROWS + 1], COLUMNS, MPI_DOUBLE, below, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(u[ROWS], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(u[1], COLUMNS, MPI_DOUBLE, above, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int i = 1; i <= ROWS; i++)
      for (int j = 1; j < COLUMNS - 1; j++) {
        double around = u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1];
        sum += change[i][j] = own_rate * u[i][j] * (around - 4 * u[i][j]);
      }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 1; i <= ROWS; i++)
      for (int j = 0; j < COLUMNS; j++) u[i][j] += change[i][j] - sum / (ranks * CELLS);
  }
  double own = 0;
  for (int i = 0; i < CELLS; i++) own += pow(u[1 + i / COLUMNS][i % COLUMNS], 2);
  *result = 0;
  MPI_Reduce(&own, result, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  free(u), free(change);
}

int main(void) {
  static double start[CELLS], d_start[CELLS];
  double rate = 0.05, d_rate = 0, value, seed = 1, sides[2], figures[5];
  MPI_Init(0, 0), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int i = 0; i < CELLS; i++) start[i] = 1 + 0.3 * sin(0.1 * i + rank);
  for (int side = 0; side < 2; side++) {
    messages = bytes = 0;
    energy(start, &(double){rate + (side ? 1e-6 : -1e-6)}, &sides[side]);
  }
  figures[0] = messages, figures[1] = bytes;
  double before = heap();
  messages = bytes = peak = 0;
  __enzyme_autodiff((void *)energy, start, d_start, &rate, &d_rate, &value, &seed);
  figures[2] = messages, figures[3] = bytes, figures[4] = peak - before;
  PMPI_Allreduce(MPI_IN_PLACE, figures, 5, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  for (int i = 0; i < 5 && !rank; i++) printf("%.0f ", figures[i]);
  double slope = (sides[1] - sides[0]) / 2e-6;
  MPI_Finalize();
  return !(fabs(d_rate - slope) <= 1e-6 * fabs(slope));
}
