// The substitutes of Fortran's subroutines, as `mpif.h` and the module `mpi` name them.

typedef const MPI_Fint *In;
typedef MPI_Fint *Out;

// Where a handle is a number in C too, converting it is a cast.
#ifdef MPI_Comm_f2c
#define CONVERTER(name, ...) static INLINE __VA_ARGS__
#else
#define CONVERTER DEFINE
#endif
CONVERTER("from_fortran.comm", Handle comm_from(MPI_Fint comm)) {
  return (Handle)MPI_Comm_f2c(comm);
}
CONVERTER("from_fortran.type", Handle type_from(MPI_Fint type)) {
  return (Handle)MPI_Type_f2c(type);
}
CONVERTER("from_fortran.op", Handle op_from(MPI_Fint op)) { return (Handle)MPI_Op_f2c(op); }
CONVERTER("from_fortran.null", MPI_Fint null_handle(long is_type)) {
  return is_type ? MPI_Type_c2f(MPI_DATATYPE_NULL) : MPI_Comm_c2f(MPI_COMM_NULL);
}

// Open MPI's `mpi.h` lacks the numbers that Fortran has for its handles, which its ABI fixes.
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION <= 5
#define NUMBERED(handle, number, known) if (KNOWN(*handle == number)) return known
#else
#define NUMBERED(handle, number, known)
#endif

static INLINE MPI_Datatype datatype(In type) {
  NUMBERED(type, 17, MPI_DOUBLE_PRECISION); NUMBERED(type, 13, MPI_REAL);
  NUMBERED(type, 7, MPI_INTEGER); NUMBERED(type, 6, MPI_LOGICAL);
  NUMBERED(type, 1, MPI_BYTE); NUMBERED(type, 5, MPI_CHARACTER);
  return TYPE(type_from(*type));
}

static INLINE MPI_Op operation(In op) {
  NUMBERED(op, 1, MPI_MAX); NUMBERED(op, 2, MPI_MIN);
  NUMBERED(op, 3, MPI_SUM); NUMBERED(op, 4, MPI_PROD);
  return (MPI_Op)op_from(*op);
}

// MPI_IN_PLACE and its kin are variables in common blocks. Comparing with their symbols lets the
// optimiser see that they are never read or written.
#define COMMON(name) extern MPI_Fint name[] __attribute__((weak))
#ifdef OPEN_MPI
COMMON(mpi_fortran_in_place_); COMMON(mpi_fortran_status_ignore_);
COMMON(mpi_fortran_statuses_ignore_);
#define IN_PLACE_BLOCK mpi_fortran_in_place_
#define IS_IGNORED(status) \
  (status == mpi_fortran_status_ignore_) | (status == mpi_fortran_statuses_ignore_)
static void *in_place_address(void) { return IN_PLACE_BLOCK; }
#else
COMMON(mpipriv1_); COMMON(mpipriv2_);
extern void *MPIR_F_MPI_IN_PLACE __attribute__((weak));
#define IN_PLACE_BLOCK (mpipriv1_ + 1)
#define IS_IGNORED(status) (status == mpipriv1_ + 2) | (status == mpipriv2_)
static void *in_place_address(void) {
  return &MPIR_F_MPI_IN_PLACE && MPIR_F_MPI_IN_PLACE ? MPIR_F_MPI_IN_PLACE : IN_PLACE_BLOCK;
}
#endif

DEFINE("from_fortran.in_place", int means_in_place(const void *buffer)) {
  return buffer && buffer == in_place_address();
}
DEFINE("from_fortran.ignored", int means_ignored(In status)) {
  return IS_IGNORED(status) | (status == MPI_F_STATUS_IGNORE) | (status == MPI_F_STATUSES_IGNORE);
}

// An address that is not known when compiling is asked about.
static INLINE int is_in_place(const void *buffer) {
  int is_block = buffer == IN_PLACE_BLOCK;
  return KNOWN(is_block) || means_in_place(buffer);
}
static INLINE MPI_Status *status_of(Out status) {
  int is_block = IS_IGNORED(status);
  return KNOWN(is_block) || means_ignored(status) ? 0 : (MPI_Status *)status;
}

#define UNPACKED(...) __VA_ARGS__
#define SUBSTITUTE(name, parameters, ...)                            \
  INLINE void gradalog_mpi_##name##_(UNPACKED parameters, Out error) \
    { __VA_ARGS__, *error = MPI_SUCCESS; }
#define BUFFER(x) void *x, In x##_count, In x##_type
#define LISTS(x) void *x, In x##_counts, In x##_places, In x##_type
#define ITEMS(x) x, *x##_count, described(datatype(x##_type))
#define PART(x, shape) ((Part){x, shape, *x##_count, datatype(x##_type)})
#define LISTED_PART(x) ((Part){x, EACH, 0, datatype(x##_type), x##_counts, x##_places})
#define GROUP comm_from(*comm)

#define SENDS(blocking, started, mode)                                      \
  SUBSTITUTE(blocking, (BUFFER(x), In target, In tag, In comm),             \
             send_from(FORTRAN | mode, ITEMS(x), *target, *tag, GROUP, 0))  \
  SUBSTITUTE(started, (BUFFER(x), In target, In tag, In comm, Out request), \
             send_from(FORTRAN | mode, ITEMS(x), *target, *tag, GROUP, request))
SENDS(send, isend, STANDARD) SENDS(rsend, irsend, STANDARD)
SENDS(ssend, issend, SYNCHRONOUS) SENDS(bsend, ibsend, BUFFERED)

SUBSTITUTE(recv, (BUFFER(y), In source, In tag, In comm, Out status),
           receive_into(FORTRAN, ITEMS(y), *source, *tag, GROUP, status_of(status)))
SUBSTITUTE(irecv, (BUFFER(y), In source, In tag, In comm, Out request),
           start_into(FORTRAN, ITEMS(y), *source, *tag, GROUP, request))
SUBSTITUTE(sendrecv,
           (BUFFER(x), In target, In x_tag, BUFFER(y), In source, In y_tag, In comm, Out status),
           send_and_receive(FORTRAN, ITEMS(x), *target, *x_tag, ITEMS(y), *source, *y_tag, GROUP,
                            status_of(status)))
SUBSTITUTE(sendrecv_replace,
           (BUFFER(x), In target, In x_tag, In source, In y_tag, In comm, Out status),
           replace(FORTRAN, ITEMS(x), *target, *x_tag, *source, *y_tag, GROUP, status_of(status)))
SUBSTITUTE(probe, (In source, In tag, In comm, Out status),
           probe(0, FORTRAN, *source, *tag, GROUP, sizeof(MPI_Status), status_of(status), 0))
SUBSTITUTE(iprobe, (In source, In tag, In comm, Out flag, Out status),
           probe(0, FORTRAN | POLLS, *source, *tag, GROUP, sizeof(MPI_Status), status_of(status),
                 flag))

SUBSTITUTE(wait, (Out request, Out status),
           wait_for(FORTRAN | ALL, 1, request, status_of(status), 0, 0, 0))
SUBSTITUTE(test, (Out request, Out flag, Out status),
           wait_for(FORTRAN | ALL | POLLS, 1, request, status_of(status), flag, 0, 0))
SUBSTITUTE(waitall, (In count, Out requests, Out statuses),
           wait_for(FORTRAN | ALL, *count, requests, status_of(statuses), 0, 0, 0))
SUBSTITUTE(testall, (In count, Out requests, Out flag, Out statuses),
           wait_for(FORTRAN | ALL | POLLS, *count, requests, status_of(statuses), flag, 0, 0))
SUBSTITUTE(waitany, (In count, Out requests, Out index, Out status),
           wait_for(FORTRAN | ANY, *count, requests, status_of(status), 0, index, 0))
SUBSTITUTE(testany, (In count, Out requests, Out index, Out flag, Out status),
           wait_for(FORTRAN | ANY | POLLS, *count, requests, status_of(status), flag, index, 0))
SUBSTITUTE(waitsome, (In count, Out requests, Out ended, Out indices, Out statuses),
           wait_for(FORTRAN | SOME, *count, requests, status_of(statuses), 0, ended, indices))
SUBSTITUTE(testsome, (In count, Out requests, Out ended, Out indices, Out statuses),
           wait_for(FORTRAN | SOME | POLLS, *count, requests, status_of(statuses), 0, ended,
                    indices))
SUBSTITUTE(request_free, (Out request), give_up(0, FORTRAN | RELEASE, sizeof *request, request))
SUBSTITUTE(cancel, (Out request), give_up(0, FORTRAN | CANCEL, sizeof *request, request))

SUBSTITUTE(barrier, (In comm), barrier(GROUP))
SUBSTITUTE(bcast, (BUFFER(x), In root, In comm),
           broadcast(x, *x_count, datatype(x_type), *root, GROUP))
SUBSTITUTE(gather, (BUFFER(x), BUFFER(y), In root, In comm),
           gather(GATHER, is_in_place(x), PART(x, ONE), PART(y, EACH), *root, GROUP))
SUBSTITUTE(gatherv, (BUFFER(x), LISTS(y), In root, In comm),
           gather(GATHER | LISTED, is_in_place(x), PART(x, ONE), LISTED_PART(y), *root, GROUP))
SUBSTITUTE(allgather, (BUFFER(x), BUFFER(y), In comm),
           gather(ALLGATHER, is_in_place(x), PART(x, ONE), PART(y, EACH), 0, GROUP))
SUBSTITUTE(allgatherv, (BUFFER(x), LISTS(y), In comm),
           gather(ALLGATHER | LISTED, is_in_place(x), PART(x, ONE), LISTED_PART(y), 0, GROUP))
SUBSTITUTE(alltoall, (BUFFER(x), BUFFER(y), In comm),
           gather(ALLTOALL, is_in_place(x), PART(x, EACH), PART(y, EACH), 0, GROUP))
SUBSTITUTE(alltoallv, (LISTS(x), LISTS(y), In comm),
           gather(ALLTOALL | LISTED, is_in_place(x), LISTED_PART(x), LISTED_PART(y), 0, GROUP))
SUBSTITUTE(scatter, (BUFFER(x), BUFFER(y), In root, In comm),
           scatter(SCATTER, is_in_place(y), PART(x, EACH), PART(y, ONE), *root, GROUP))
SUBSTITUTE(scatterv, (LISTS(x), BUFFER(y), In root, In comm),
           scatter(SCATTER | LISTED, is_in_place(y), LISTED_PART(x), PART(y, ONE), *root, GROUP))

#define REDUCTION(name, form)                                             \
  SUBSTITUTE(name, (void *x, void *y, In count, In type, In op, In comm), \
             reduce(form, is_in_place(x), x, y, *count, 0, datatype(type), operation(op), 0, GROUP))
REDUCTION(allreduce, ALLREDUCE) REDUCTION(scan, SCAN) REDUCTION(exscan, EXSCAN)
REDUCTION(reduce_scatter_block, REDUCE_SCATTER)
SUBSTITUTE(reduce, (void *x, void *y, In count, In type, In op, In root, In comm),
           reduce(REDUCE, is_in_place(x), x, y, *count, 0, datatype(type), operation(op), *root,
                  GROUP))
SUBSTITUTE(reduce_scatter, (void *x, void *y, In counts, In type, In op, In comm),
           reduce(REDUCE_SCATTER | LISTED, is_in_place(x), x, y, 0, counts, datatype(type),
                  operation(op), 0, GROUP))

SUBSTITUTE(comm_free, (Out comm), free_handle(0, GROUP), *comm = null_handle(0))
SUBSTITUTE(type_free, (Out type), free_handle(1, type_from(*type)), *type = null_handle(1))
