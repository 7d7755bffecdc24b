// Each collective call, with and without MPI_IN_PLACE.
#include "check.h"

static double weighed(int n, const double *y) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += sin(y[i] + i + rank());
  return sum;
}

// The operation is known only at run time. One product has a zero among its factors.
CASE reductions(const double *x, MPI_Op op) {
  double own[2] = {x[0], rank() == 1 && op == MPI_PROD ? x[1] - (1 + 0.6 * sin(4.4)) : x[1]};
  double y[12] = {x[2], x[3], 0, 0, 0, 0, x[4], x[5]}, all[2 * MOST];
  int counts[MOST];
  for (int r = 0; r < ranks(); r++)
    counts[r] = 1 + r % 2, all[2 * r] = x[r % N], all[2 * r + 1] = own[0] + r;
  MPI_Allreduce(MPI_IN_PLACE, y, 2, MPI_DOUBLE, op, WORLD);
  MPI_Reduce(own, rank() == ranks() - 1 ? y + 2 : 0, 2, MPI_DOUBLE, op, ranks() - 1, WORLD);
  MPI_Scan(own, y + 4, 2, MPI_DOUBLE, op, WORLD);
  MPI_Exscan(MPI_IN_PLACE, y + 6, 2, MPI_DOUBLE, op, WORLD);
  if (!rank()) y[6] = y[7] = 0;
  MPI_Reduce_scatter(all, y + 8, counts, MPI_DOUBLE, op, WORLD);
  MPI_Reduce_scatter_block(MPI_IN_PLACE, all, 2, MPI_DOUBLE, op, WORLD);
  return weighed(10, y) + weighed(2, all);
}

CASE movements(const double *x) {
  double y[2] = {x[0], x[1]}, all[2 * MOST], back[2 * MOST];
  int root = ranks() / 2;
  MPI_Bcast(y, 2, MPI_DOUBLE, root, WORLD);
  all[2 * root] = y[0] * x[2], all[2 * root + 1] = x[3];
  MPI_Gather(rank() == root ? MPI_IN_PLACE : all + 2 * root, 2, MPI_DOUBLE, all, 2, MPI_DOUBLE,
             root, WORLD);
  for (int i = 1; rank() == root && i < 2 * ranks(); i++) all[i] *= all[i - 1];
  MPI_Scatter(all, 1, MPI_DOUBLE, y, 1, MPI_DOUBLE, root, WORLD);
  MPI_Allgather(y, 2, MPI_DOUBLE, back, 2, MPI_DOUBLE, WORLD);
  for (int i = 0; i < 2 * ranks(); i++) back[i] *= x[i % N];
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, back, 2, MPI_DOUBLE, WORLD);
  return weighed(2 * ranks(), back);
}

// The blocks are of several lengths, in the opposite order, and have gaps between them.
CASE lists(const double *x) {
  double all[3 * MOST], back[3 * MOST], own[2] = {x[0], x[1]};
  int counts[MOST], places[MOST], mine[MOST], count = 1 + rank() % 2, size = 3 * ranks();
  MPI_Allgather(&count, 1, MPI_INT, counts, 1, MPI_INT, WORLD);
  for (int r = 0; r < ranks(); r++) places[r] = size - 3 - 3 * r, mine[r] = count;
  for (int i = 0; i < size; i++) all[i] = x[i % N] * x[2], back[i] = x[5];
  MPI_Gatherv(own, count, MPI_DOUBLE, all, counts, places, MPI_DOUBLE, 0, WORLD);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, counts, places, MPI_DOUBLE, WORLD);
  for (int i = 0; i < size; i++) all[i] *= x[(i + 1) % N];
  MPI_Alltoallv(all, counts, places, MPI_DOUBLE, back, mine, places, MPI_DOUBLE, WORLD);
  MPI_Scatterv(back, counts, places, MPI_DOUBLE, rank() ? own : MPI_IN_PLACE, count, MPI_DOUBLE, 0,
               WORLD);
  counts[0] = places[0] = -1;
  return weighed(size, back) + weighed(2, own);
}

// Each half of the ranks gathers the columns of a matrix. All ranks tie for the maximum.
CASE halves(const double *x) {
  double matrix[2 * MOST], tied = x[0];
  MPI_Datatype strided, column;
  MPI_Comm half;
  int size;
  MPI_Comm_split(WORLD, rank() % 2, -rank(), &half), MPI_Comm_size(half, &size);
  MPI_Type_vector(2, 1, size, MPI_DOUBLE, &strided);
  MPI_Type_create_resized(strided, 0, sizeof(double), &column), MPI_Type_commit(&column);
  MPI_Allgather(x, 2, MPI_DOUBLE, matrix, 1, column, half);
  MPI_Type_free(&strided), MPI_Type_free(&column), MPI_Comm_free(&half);
  MPI_Bcast(&tied, 1, MPI_DOUBLE, 0, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &tied, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  return weighed(2 * size, matrix) * tied;
}

static double objective(int which, const double *x) {
  MPI_Op operations[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
  if (which < 4) return reductions(x, operations[which]);
  return which == 4 ? movements(x) : which == 5 ? lists(x) : halves(x);
}

int main(void) { return MPI_Init(0, 0), check(7); }
