// What the substitutes of both languages come down to. All of it is inlined and differentiated, so
// a datatype that is known when compiling leaves one marker, and no branch.

#define KNOWN(condition) (__builtin_constant_p(condition) && (condition))
#define WITH_KIND(kind, name, ...)                                                \
  do {                                                                            \
    if (kind == DOUBLES) { enum { SIZE = DOUBLES }; double_##name(__VA_ARGS__); } \
    if (kind == FLOATS) { enum { SIZE = FLOATS }; float_##name(__VA_ARGS__); }    \
  } while (0)

// `size` is that of an item if the type is known to have no gaps, or else 0.
typedef struct { Handle handle; long kind, size; int is_known; } Type;

static INLINE Type described(MPI_Datatype type) {
  Handle handle = (Handle)type;
  int is_double = (type == MPI_DOUBLE) | (type == MPI_DOUBLE_PRECISION);
  int is_byte = (type == MPI_BYTE) | (type == MPI_CHAR) | (type == MPI_UNSIGNED_CHAR) |
                (type == MPI_CHARACTER) | (type == MPI_PACKED);
  int is_pair = (type == MPI_DOUBLE_INT) | (type == MPI_FLOAT_INT) | (type == MPI_LONG_DOUBLE) |
                (type == MPI_2DOUBLE_PRECISION);
  int is_integer = IS_INTEGER(type);
  if (KNOWN(is_double)) return (Type){handle, DOUBLES, DOUBLES, 1};
  if (KNOWN((type == MPI_FLOAT) | (type == MPI_REAL))) return (Type){handle, FLOATS, FLOATS, 1};
  if (KNOWN((type == MPI_INT) | (type == MPI_INTEGER))) return (Type){handle, INTEGERS, 4, 1};
  if (KNOWN(is_integer)) return (Type){handle, INTEGERS, 0, 1};
  if (KNOWN(is_byte)) return (Type){handle, BYTES, 1, 1};
  if (KNOWN(is_pair)) return (Type){handle, BYTES, 0, 1};
  return (Type){handle, kind_of(handle), 0, 0};
}

static INLINE long span_in(long count, Type type) {
  return type.size ? count * type.size : span_of(count, type.handle);
}

DEFINE("untyped", void untyped(long span, const void *buffer, long is_certain)) {}

// Tells the rules what a buffer holds, before it is sent or received.
static INLINE void declare(const void *buffer, long span, Type type) {
  if (type.is_known) WITH_KIND(type.kind, holds, buffer, span);
  if (type.kind == BYTES) untyped(span, buffer, type.is_known);
}

static INLINE long request_size(long mode) {
  return mode & FORTRAN ? sizeof(MPI_Fint) : sizeof(MPI_Request);
}

// Between two ranks. A status that is to be ignored is null here.

static INLINE void send_from(long mode, const void *buffer, int count, Type type, int target,
                             int tag, Handle comm, void *request) {
  long span = span_in(count, type);
  declare(buffer, span, type);
  send_message(0, mode, span, buffer, count, type.handle, target, tag, comm, request_size(mode),
               request);
  WITH_KIND(type.kind, sent, span / SIZE, buffer, count, LONG_MAX, type.handle, target, tag, comm);
}

// A buffer is deposited once for its data, and once for the derivatives of its kind of float.
enum { DATA_SLOT, FLOATS_SLOT, DOUBLES_SLOT };

static INLINE void deliver(long arrival) {
  for (; arrival; arrival = next_arrival(arrival)) {
    long kind = detail(arrival, KIND), span = detail(arrival, SPAN);
    land(0, arrival, span, withdraw(arrival, DATA_SLOT));
    WITH_KIND(kind, received, CLEARS | ADDS, span / SIZE, withdraw(arrival, SIZE / FLOATS), INT_MAX,
              detail(arrival, REALS), detail(arrival, DATATYPE), detail(arrival, SOURCE),
              detail(arrival, TAG), detail(arrival, COMMUNICATOR));
  }
}

static INLINE void receive_into(long mode, void *buffer, int count, Type type, int source, int tag,
                                Handle comm, MPI_Status *status) {
  long span = span_in(count, type), matched[3];
  declare(buffer, span, type);
  deliver(receive_message(0, mode, span, buffer, count, type.handle, source, tag, comm,
                          sizeof *status, status, matched));
  WITH_KIND(type.kind, received, CLEARS | ADDS, span / SIZE, buffer, count, matched[0], type.handle,
            matched[1], tag == MPI_ANY_TAG ? matched[2] : tag, comm);
}

static INLINE void start_into(long mode, void *buffer, int count, Type type, int source, int tag,
                              Handle comm, void *request) {
  long span = span_in(count, type);
  declare(buffer, span, type);
  long arrival = start_receive(0, mode, span, buffer, count, type.handle, source, tag, comm,
                               request_size(mode), request);
  deposit(arrival, DATA_SLOT, buffer);
  if (type.kind == FLOATS) deposit(arrival, FLOATS_SLOT, buffer);
  if (type.kind == DOUBLES) deposit(arrival, DOUBLES_SLOT, buffer);
}

static INLINE void wait_for(long mode, int count, void *requests, MPI_Status *statuses, int *flag,
                            int *number, int *indices) {
  long size = ((mode & MANNER) == ANY ? 1 : count) * sizeof *statuses;
  deliver(complete(0, mode, count, count * request_size(mode), requests, size, statuses, flag,
                   number, indices));
}

static INLINE void send_and_receive(long mode, const void *x, int x_count, Type x_type, int target,
                                    int x_tag, void *y, int y_count, Type y_type, int source,
                                    int y_tag, Handle comm, MPI_Status *status) {
  MPI_Request request;
  send_from(STANDARD, x, x_count, x_type, target, x_tag, comm, &request);
  receive_into(mode, y, y_count, y_type, source, y_tag, comm, status);
  complete(0, ALL, 1, sizeof request, &request, 0, 0, 0, 0, 0);
}

static INLINE void replace(long mode, void *buffer, int count, Type type, int target, int x_tag,
                           int source, int y_tag, Handle comm, MPI_Status *status) {
  send_from(COPIED, buffer, count, type, target, x_tag, comm, 0);
  receive_into(mode, buffer, count, type, source, y_tag, comm, status);
}

// Collective calls. A side that does not count on this rank may have any datatype, or none.

typedef struct {
  const void *at;
  long shape, count;
  MPI_Datatype type;
  const int *counts, *places;
} Part;

static INLINE Part only_if(int counts, Part part) {
  if (!counts) part.shape = ABSENT, part.counts = part.places = 0;
  return part;
}

#define PARTS(s, listed) s.shape, s.count, (Handle)s.type, listed, s.counts, s.places

static INLINE long reach_of(Part part, int is_single, Type type, long listed, Handle comm) {
  if (is_single && KNOWN((Handle)part.type == type.handle) && type.size)
    return part.shape == ABSENT ? 0 : part.count * type.size;
  return reach(PARTS(part, listed), comm);
}

// `type` is one that counts on this rank. All that do have the same kind.
static INLINE void exchange(long form, Part x, Part y, Type type, Handle op, int root,
                            Handle comm) {
  long own = form & FORM, listed = form & LISTED ? ranks_in(comm) : 0;
  int is_single = own <= REDUCE || own == ALLREDUCE || own == SCAN || own == EXSCAN;
  long x_span = reach_of(x, is_single, type, listed, comm);
  long y_span = y.at ? reach_of(y, is_single, type, listed, comm) : 0;
  declare(x.at, x_span, type), declare(y.at, y_span, type);
  collective(0, form, x_span, x.at, y_span, (void *)y.at, PARTS(x, listed), PARTS(y, listed), root,
             comm, op);
  WITH_KIND(type.kind, exchanged, form & ~IN_PLACE | REPLACES, x_span / SIZE, x.at, y_span / SIZE,
            (void *)y.at, PARTS(x, listed), PARTS(y, listed), root, comm);
}

static INLINE void barrier(Handle comm) {
  collective(0, BARRIER, 0, 0, 0, 0, NO_BLOCKS, NO_BLOCKS, 0, comm, 0);
}

static INLINE void broadcast(void *buffer, int count, MPI_Datatype type, int root, Handle comm) {
  Part both = {buffer, ONE, count, type};
  int is_root = rank_in(comm) == root;
  exchange(BROADCAST, only_if(is_root, both), only_if(!is_root, both), described(type), 0, root,
           comm);
}

// A GATHER, an ALLGATHER or an ALLTOALL.
static INLINE void gather(long form, int is_in_place, Part x, Part y, int root, Handle comm) {
  if (is_in_place) x = y, x.shape = (form & FORM) == ALLTOALL ? EACH : OWN, form |= IN_PLACE;
  if ((form & FORM) == GATHER) y = only_if(rank_in(comm) == root, y);
  exchange(form, x, y, described(x.type), 0, root, comm);
}

static INLINE void scatter(long form, int is_in_place, Part x, Part y, int root, Handle comm) {
  if (is_in_place) y = x, y.at = 0, y.shape = OWN, form |= IN_PLACE;
  exchange(form, only_if(rank_in(comm) == root, x), y, described(y.type), 0, root, comm);
}

static INLINE long operation_in(MPI_Op op, Type type) {
  if (KNOWN(op == MPI_SUM)) return SUM;
  if (KNOWN(op == MPI_MAX)) return type.kind > 0 ? MAXIMUM : SUM;
  if (KNOWN(op == MPI_MIN)) return type.kind > 0 ? MINIMUM : SUM;
  if (KNOWN(op == MPI_PROD)) return type.kind > 0 ? PRODUCT : SUM;
  return type.kind > 0 ? operation_of((Handle)op) : SUM;
}

// Any reduction. Where some ranks would not learn a result that is no sum, all get it in a buffer.
static INLINE void reduce(long form, int is_in_place, const void *from, void *to, int count,
                          const int *counts, MPI_Datatype handle, MPI_Op op, int root,
                          Handle comm) {
  Type type = described(handle);
  long own = form & FORM, operation = operation_in(op, type);
  Part x = {is_in_place ? to : from, own == REDUCE_SCATTER ? EACH : ONE, count, handle, counts};
  Part y = {to, ONE, form & LISTED ? counts[rank_in(comm)] : count, handle};
  if (own == REDUCE) y = only_if(rank_in(comm) == root, y);
  if (own == EXSCAN) y = only_if(rank_in(comm) > 0, y);
  if (operation == SUM)
    return exchange(is_in_place ? form | IN_PLACE : form, x, y, type, (Handle)op, root, comm);
  long span = reach_of(x, own != REDUCE_SCATTER, type, form & LISTED ? ranks_in(comm) : 0, comm);
  declare(x.at, span, type);
  if (own != REDUCE && own != REDUCE_SCATTER) {
    declare(to, span, type);
    WITH_KIND(type.kind, fold, 0, own, operation, span / SIZE, x.at,
              y.shape == ONE ? span / SIZE : 0, to,
              type.handle, comm);
    return;
  }
  void *all = allocate_buffer(span);
  WITH_KIND(type.kind, fold, 0, ALLREDUCE, operation, span / SIZE, x.at, span / SIZE, all,
            type.handle, comm);
  x.at = all, x.shape = own == REDUCE ? y.shape : OWN;
  exchange(COPY | form & LISTED, x, y, type, 0, root, comm);
  free_buffer(all);
}
