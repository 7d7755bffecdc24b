// What differentiated code calls in place of the functions of C. An error stops the program, so
// each of them succeeds.

#define SUBSTITUTE(name, parameters, ...) \
  INLINE int gradalog_MPI_##name parameters { return __VA_ARGS__, MPI_SUCCESS; }
#define BUFFER(x) const void *x, int x##_count, MPI_Datatype x##_type
#define LISTS(x) const void *x, const int *x##_counts, const int *x##_places, MPI_Datatype x##_type
#define ITEMS(x) (void *)x, x##_count, described(x##_type)
#define PART(x, shape) ((Part){x, shape, x##_count, x##_type})
#define LISTED_PART(x) ((Part){x, EACH, 0, x##_type, x##_counts, x##_places})
#define GROUP (Handle)comm

static INLINE MPI_Status *wanted(MPI_Status *status) {
  return status == MPI_STATUS_IGNORE || status == MPI_STATUSES_IGNORE ? 0 : status;
}

// A ready send becomes a standard one, since its receive may not be posted yet.
#define SENDS(blocking, started, mode)                                                       \
  SUBSTITUTE(blocking, (BUFFER(x), int target, int tag, MPI_Comm comm),                      \
             send_from(mode, ITEMS(x), target, tag, GROUP, 0))                               \
  SUBSTITUTE(started, (BUFFER(x), int target, int tag, MPI_Comm comm, MPI_Request *request), \
             send_from(mode, ITEMS(x), target, tag, GROUP, request))
SENDS(Send, Isend, STANDARD) SENDS(Rsend, Irsend, STANDARD)
SENDS(Ssend, Issend, SYNCHRONOUS) SENDS(Bsend, Ibsend, BUFFERED)

SUBSTITUTE(Recv, (BUFFER(y), int source, int tag, MPI_Comm comm, MPI_Status *status),
           receive_into(0, ITEMS(y), source, tag, GROUP, wanted(status)))
SUBSTITUTE(Irecv, (BUFFER(y), int source, int tag, MPI_Comm comm, MPI_Request *request),
           start_into(0, ITEMS(y), source, tag, GROUP, request))
SUBSTITUTE(Sendrecv,
           (BUFFER(x), int target, int x_tag, BUFFER(y), int source, int y_tag, MPI_Comm comm,
                      MPI_Status *status),
           send_and_receive(0, ITEMS(x), target, x_tag, ITEMS(y), source, y_tag, GROUP,
                            wanted(status)))
SUBSTITUTE(Sendrecv_replace,
           (BUFFER(x), int target, int x_tag, int source, int y_tag, MPI_Comm comm,
                              MPI_Status *status),
           replace(0, ITEMS(x), target, x_tag, source, y_tag, GROUP, wanted(status)))
SUBSTITUTE(Probe, (int source, int tag, MPI_Comm comm, MPI_Status *status),
           probe(0, 0, source, tag, GROUP, sizeof *status, wanted(status), 0))
SUBSTITUTE(Iprobe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
           probe(0, POLLS, source, tag, GROUP, sizeof *status, wanted(status), flag))

#define REQUESTS int count, MPI_Request *requests
SUBSTITUTE(Wait, (MPI_Request *request, MPI_Status *status),
           wait_for(ALL, 1, request, wanted(status), 0, 0, 0))
SUBSTITUTE(Test, (MPI_Request *request, int *flag, MPI_Status *status),
           wait_for(ALL | POLLS, 1, request, wanted(status), flag, 0, 0))
SUBSTITUTE(Waitall, (REQUESTS, MPI_Status *statuses),
           wait_for(ALL, count, requests, wanted(statuses), 0, 0, 0))
SUBSTITUTE(Testall, (REQUESTS, int *flag, MPI_Status *statuses),
           wait_for(ALL | POLLS, count, requests, wanted(statuses), flag, 0, 0))
SUBSTITUTE(Waitany, (REQUESTS, int *index, MPI_Status *status),
           wait_for(ANY, count, requests, wanted(status), 0, index, 0))
SUBSTITUTE(Testany, (REQUESTS, int *index, int *flag, MPI_Status *status),
           wait_for(ANY | POLLS, count, requests, wanted(status), flag, index, 0))
SUBSTITUTE(Waitsome, (REQUESTS, int *ended, int *indices, MPI_Status *statuses),
           wait_for(SOME, count, requests, wanted(statuses), 0, ended, indices))
SUBSTITUTE(Testsome, (REQUESTS, int *ended, int *indices, MPI_Status *statuses),
           wait_for(SOME | POLLS, count, requests, wanted(statuses), 0, ended, indices))
SUBSTITUTE(Request_free, (MPI_Request *request), give_up(0, RELEASE, sizeof *request, request))
SUBSTITUTE(Cancel, (MPI_Request *request), give_up(0, CANCEL, sizeof *request, request))

SUBSTITUTE(Barrier, (MPI_Comm comm), barrier(GROUP))
SUBSTITUTE(Bcast, (BUFFER(x), int root, MPI_Comm comm),
           broadcast((void *)x, x_count, x_type, root, GROUP))
SUBSTITUTE(Gather, (BUFFER(x), BUFFER(y), int root, MPI_Comm comm),
           gather(GATHER, x == MPI_IN_PLACE, PART(x, ONE), PART(y, EACH), root, GROUP))
SUBSTITUTE(Gatherv, (BUFFER(x), LISTS(y), int root, MPI_Comm comm),
           gather(GATHER | LISTED, x == MPI_IN_PLACE, PART(x, ONE), LISTED_PART(y), root, GROUP))
SUBSTITUTE(Allgather, (BUFFER(x), BUFFER(y), MPI_Comm comm),
           gather(ALLGATHER, x == MPI_IN_PLACE, PART(x, ONE), PART(y, EACH), 0, GROUP))
SUBSTITUTE(Allgatherv, (BUFFER(x), LISTS(y), MPI_Comm comm),
           gather(ALLGATHER | LISTED, x == MPI_IN_PLACE, PART(x, ONE), LISTED_PART(y), 0, GROUP))
SUBSTITUTE(Alltoall, (BUFFER(x), BUFFER(y), MPI_Comm comm),
           gather(ALLTOALL, x == MPI_IN_PLACE, PART(x, EACH), PART(y, EACH), 0, GROUP))
SUBSTITUTE(Alltoallv, (LISTS(x), LISTS(y), MPI_Comm comm),
           gather(ALLTOALL | LISTED, x == MPI_IN_PLACE, LISTED_PART(x), LISTED_PART(y), 0, GROUP))
SUBSTITUTE(Scatter, (BUFFER(x), BUFFER(y), int root, MPI_Comm comm),
           scatter(SCATTER, y == MPI_IN_PLACE, PART(x, EACH), PART(y, ONE), root, GROUP))
SUBSTITUTE(Scatterv, (LISTS(x), BUFFER(y), int root, MPI_Comm comm),
           scatter(SCATTER | LISTED, y == MPI_IN_PLACE, LISTED_PART(x), PART(y, ONE), root, GROUP))

#define REDUCTION(name, form)                                                        \
  SUBSTITUTE(name, (const void *x, void *y, int count, MPI_Datatype type, MPI_Op op, \
                    MPI_Comm comm),                                                  \
             reduce(form, x == MPI_IN_PLACE, x, y, count, 0, type, op, 0, GROUP))
REDUCTION(Allreduce, ALLREDUCE) REDUCTION(Scan, SCAN) REDUCTION(Exscan, EXSCAN)
REDUCTION(Reduce_scatter_block, REDUCE_SCATTER)
SUBSTITUTE(Reduce, (const void *x, void *y, int count, MPI_Datatype type, MPI_Op op, int root,
                    MPI_Comm comm),
           reduce(REDUCE, x == MPI_IN_PLACE, x, y, count, 0, type, op, root, GROUP))
SUBSTITUTE(Reduce_scatter, (const void *x, void *y, const int *counts, MPI_Datatype type, MPI_Op op,
                            MPI_Comm comm),
           reduce(REDUCE_SCATTER | LISTED, x == MPI_IN_PLACE, x, y, 0, counts, type, op, 0, GROUP))

SUBSTITUTE(Comm_free, (MPI_Comm *comm), free_handle(0, (Handle)*comm), *comm = MPI_COMM_NULL)
SUBSTITUTE(Type_free, (MPI_Datatype *type), free_handle(1, (Handle)*type),
           *type = MPI_DATATYPE_NULL)

#undef SUBSTITUTE
#undef BUFFER
#undef LISTS
#undef ITEMS
#undef PART
#undef LISTED_PART
#undef GROUP
#undef SENDS
#undef REQUESTS
#undef REDUCTION
