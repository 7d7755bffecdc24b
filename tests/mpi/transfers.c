// Messages between two ranks.
#include "check.h"

// Two receives with one source and tag end in the wrong order, and a blocking one overtakes both.
CASE overtaken(const double *x) {
  double got[3];
  MPI_Request requests[5];
  MPI_Irecv(got, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
  MPI_Irecv(got + 1, 1, MPI_DOUBLE, left(), 1, WORLD, &requests[1]);
  MPI_Issend(x, 1, MPI_DOUBLE, right(), 1, WORLD, &requests[2]);
  MPI_Isend(x + 1, 1, MPI_DOUBLE, right(), 1, WORLD, &requests[3]);
  MPI_Isend(x + 2, 1, MPI_DOUBLE, right(), 1, WORLD, &requests[4]);
  MPI_Recv(got + 2, 1, MPI_DOUBLE, left(), 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  double result = got[1] * got[2] * got[2] * x[3];
  for (int is_done = 0; !is_done;) MPI_Testall(5, requests, &is_done, MPI_STATUSES_IGNORE);
  return result + sin(got[0]);
}

// Receives of any tag must not take derivatives, which workers send while rank 0 still listens.
CASE any_tag(const double *x) {
  double result = x[0], got[2 * MOST][2];
  MPI_Request requests[2 * MOST];
  MPI_Status status;
  MPI_Barrier(WORLD);
  if (rank()) {
    MPI_Recv(got[0], 2, MPI_DOUBLE, 0, MPI_ANY_TAG, WORLD, &status);
    double reply[2] = {got[0][0] * x[1], status.MPI_TAG * x[2]};
    MPI_Ssend(reply, 2, MPI_DOUBLE, 0, 20, WORLD);
    MPI_Send(x + 3, 2, MPI_DOUBLE, 0, 21, WORLD);
    return reply[0];
  }
  int count = 2 * (ranks() - 1), index;
  for (int i = 0; i < count; i++)
    MPI_Irecv(got[i], 2, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
  for (int r = 1; r < ranks(); r++) MPI_Send(x + r, 1, MPI_DOUBLE, r, 10 + r, WORLD);
  while (MPI_Waitany(count, requests, &index, &status), index != MPI_UNDEFINED)
    result += (status.MPI_SOURCE + status.MPI_TAG) * got[index][0] * cos(got[index][1]);
  return result;
}

// The length is probed for. One message is a constant, and one is never used.
CASE probed(const double *x) {
  static const double fixed[3] = {1, 2, 3};
  double unused[N], result = 0;
  MPI_Request requests[2];
  MPI_Status status;
  int count;
  MPI_Barrier(WORLD);
  MPI_Isend(rank() == 1 ? fixed : x, 2 + rank() % 2, MPI_DOUBLE, right(), 2, WORLD, &requests[0]);
  MPI_Request_free(&requests[0]);
  MPI_Probe(left(), MPI_ANY_TAG, WORLD, &status);
  MPI_Get_count(&status, MPI_DOUBLE, &count);
  double *got = (double *)malloc(count * sizeof *got);
  MPI_Recv(got, count, MPI_DOUBLE, status.MPI_SOURCE, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < count; i++) result += got[i] * got[i] * x[i];
  free(got);
  MPI_Sendrecv(x, N, MPI_DOUBLE, left(), 3, unused, N, MPI_DOUBLE, right(), 3, WORLD,
               MPI_STATUS_IGNORE);
  MPI_Irecv(unused, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 99, WORLD, &requests[1]);
  MPI_Cancel(&requests[1]), MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  return result;
}

// A column goes into a row, and a short message leaves the rest of its buffer. The type and the
// communicator are freed before the reverse sweep.
CASE columns(const double *x) {
  double grid[3][3], row[4] = {0, 0, 0, x[5]};
  MPI_Datatype column;
  MPI_Comm ring;
  for (int i = 0; i < 9; i++) grid[i / 3][i % 3] = x[i % N] * (1 + i);
  MPI_Comm_dup(WORLD, &ring);
  MPI_Type_vector(3, 1, 3, MPI_DOUBLE, &column), MPI_Type_commit(&column);
  MPI_Sendrecv(&grid[0][1], 1, column, right(), 4, row, 4, MPI_DOUBLE, left(), 4, ring,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(&grid[0][2], 1, column, left(), 5, right(), 5, ring, MPI_STATUS_IGNORE);
  MPI_Sendrecv(row, 2, MPI_DOUBLE, rank() ? left() : MPI_PROC_NULL, 6, grid, 1, column,
               right() ? right() : MPI_PROC_NULL, 6, ring, MPI_STATUS_IGNORE);
  MPI_Type_free(&column), MPI_Comm_free(&ring);
  double result = row[3] * row[2];
  for (int i = 0; i < 9; i++) result += sin(grid[i / 3][i % 3] + row[i % 4]);
  return result + (column != MPI_DATATYPE_NULL);
}

// Large messages do not leave before they are received. The buffers have no shadows.
enum { LONG = 20000 };
static double *outgoing, *incoming;
CASE large(const double *x) {
  int steps = rank() + 1, got, ended, indices[4];
  MPI_Request requests[4];
  for (int i = 0; i < LONG; i++) outgoing[i] = x[i % N];
  MPI_Irecv(incoming, LONG, MPI_DOUBLE, left(), 7, WORLD, &requests[0]);
  MPI_Irecv(&got, 1, MPI_INT, left(), 8, WORLD, &requests[1]);
  MPI_Barrier(WORLD);
  MPI_Irsend(&steps, 1, MPI_INT, right(), 8, WORLD, &requests[2]);
  MPI_Ibsend(x, 1, MPI_DOUBLE, right(), 9, WORLD, &requests[3]);
  MPI_Send(outgoing, LONG, MPI_DOUBLE, right(), 7, WORLD);
  do MPI_Waitsome(4, requests, &ended, indices, MPI_STATUSES_IGNORE);
  while (ended != MPI_UNDEFINED);
  MPI_Recv(outgoing, 1, MPI_DOUBLE, left(), 9, WORLD, MPI_STATUS_IGNORE);
  return got * incoming[LONG - 1] * incoming[3] * outgoing[0] * x[2];
}

// Finite differences cannot see through a float, so only a small term goes through one.
CASE single(const double *x) {
  float own[2] = {(float)x[0], (float)x[1]}, got[2];
  MPI_Request request;
  MPI_Irecv(got, 2, MPI_FLOAT, left(), 12, WORLD, &request);
  MPI_Send(own, 2, MPI_FLOAT, right(), 12, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, got, 2, MPI_FLOAT, MPI_SUM, WORLD);
  return 2e-6 * got[0] * got[1];
}

static double objective(int which, const double *x) {
  switch (which) {
    case 0: return overtaken(x);
    case 1: return any_tag(x);
    case 2: return probed(x);
    case 3: return columns(x);
    case 4: return large(x);
    default: return single(x);
  }
}

int main(void) {
  static char room[4096];
  MPI_Init(0, 0), MPI_Buffer_attach(room, sizeof room);
  outgoing = (double *)calloc(LONG, 8), incoming = (double *)calloc(LONG, 8);
  return check(6);
}
