// What only the run can tell. The argument chooses a case.
#include <mpi.h>
#include <stdlib.h>

extern int enzyme_const;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);

static MPI_Request outer;
static MPI_Datatype type;
static MPI_Op operation = MPI_SUM;
static int tag;

static void add(void *in, void *out, int *count, MPI_Datatype *type) {}

static double f(int is_waiting, double x) {
  double y = x;
  MPI_Request request;
  MPI_Irecv(&y, 1, type, 0, tag, MPI_COMM_WORLD, &request);
  MPI_Send(&x, 1, type, 0, tag, MPI_COMM_WORLD);
  if (is_waiting) MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Wait(&outer, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &y, 1, MPI_DOUBLE, operation, MPI_COMM_WORLD);
  return y * y;
}

// The second receive takes the tangent of the first one's message.
static double exposed(double x) {
  double y[2];
  MPI_Request requests[2];
  for (int i = 0; i < 2; i++)
    MPI_Irecv(y + i, 1, MPI_DOUBLE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, requests + i);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 2; i++) {
    MPI_Send(&x, 1, MPI_DOUBLE, 0, i, MPI_COMM_WORLD);
    MPI_Wait(requests + i, MPI_STATUS_IGNORE);
  }
  return y[0] * y[1];
}

int main(int count, char **words) {
  int which = atoi(words[1]), one = 1, *last, is_set;
  MPI_Aint zero = 0;
  MPI_Datatype member = MPI_DOUBLE;
  MPI_Init(0, 0);
  outer = MPI_REQUEST_NULL, type = which == 1 ? MPI_BYTE : which == 2 ? MPI_FLOAT : MPI_DOUBLE;
  if (which == 3) MPI_Type_create_struct(1, &one, &zero, &member, &type), MPI_Type_commit(&type);
  if (which == 4) MPI_Op_create(add, 1, &operation);
  if (which == 5) MPI_Irecv(&one, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &outer);
  if (which == 6) MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &last, &is_set), tag = *last;
  if (which == 8) __enzyme_fwddiff((void *)exposed, 3.0, 1.0);
  double slope = __enzyme_autodiff((void *)f, enzyme_const, which != 7, 3.0);
  return MPI_Finalize() || slope != 6;
}
