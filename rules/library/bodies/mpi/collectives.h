// The program's own collective calls.

// Each form stands beside its transpose.
enum {
  BROADCAST, REDUCE, GATHER, SCATTER, ALLGATHER, REDUCE_SCATTER,
  ALLREDUCE, ALLTOALL, SCAN, EXSCAN, COPY, BARRIER, FORM = 15,
  LISTED = 16,  // a count for each rank
  IN_PLACE = 32, TRANSPOSED = 64, REPLACES = 128,
};

// What a rank gives or gets: nothing, one block, a block for each rank, or its own among those.
enum { ABSENT, ONE, EACH, OWN };
typedef struct { char *at; long shape, count; Handle type; const int *counts, *places; } Side;

// A primitive takes a side in parts, with the extents that its summary needs.
#define TAKES_BLOCKS(s)                                                                    \
  long s##_shape, long s##_count, Handle s##_type, long s##_listed, const int *s##_counts, \
    const int *s##_places
#define BLOCKS(s) s##_shape, s##_count, s##_type, s##_listed, s##_counts, s##_places
#define SIDE(s, at) ((Side){(char *)(at), s##_shape, s##_count, s##_type, s##_counts, s##_places})

// One of a side's blocks, in items. A walk starts at zeros.
typedef struct { long index, place, count; } Block;

static int next_block(Side side, Handle comm, Block *block) {
  long blocks = side.shape < EACH ? side.shape : ranks_in(comm);
  while (block->index < blocks) {
    long index = block->index++;
    block->place = side.places ? side.places[index] : block->place + block->count;
    block->count = side.counts ? side.counts[index] : side.count;
    if (side.shape != OWN || index == rank_in(comm)) return 1;
  }
  return 0;
}

static char *start_of(Side side, Block block) {
  return side.at ? side.at + block.place * layout_of(side.type)->extent : 0;
}

// The bytes from the buffer's address to the end of the last block.
DEFINE("reach", long reach(TAKES_BLOCKS(s), Handle comm)) {
  long end = 0;
  for (Block block = {0}; next_block(SIDE(s, 0), comm, &block);) {
    if (block.count <= 0) continue;
    STOP_IF(block.place < 0,
            "a displacement is negative; pass the lowest address, and count up from that");
    long own = block.place * layout_of(s_type)->extent + span_of(block.count, s_type);
    if (own > end) end = own;
  }
  return end;
}

static int call_library(long form, Side x, Side y, MPI_Op op, int root, MPI_Comm comm) {
  int is_listed = form & LISTED, is_in_place = form & IN_PLACE;
  void *from = is_in_place ? MPI_IN_PLACE : x.at, *to = is_in_place ? MPI_IN_PLACE : y.at;
  MPI_Datatype sent = TYPE(x.type), got = TYPE(y.type);
  post_all();
  switch (form & FORM) {
    case BROADCAST: return MPI_Bcast(y.at, y.count, got, root, comm);
    case REDUCE: return MPI_Reduce(from, y.at, x.count, sent, op, root, comm);
    case ALLREDUCE: return MPI_Allreduce(from, y.at, x.count, sent, op, comm);
    case SCAN: return MPI_Scan(from, y.at, x.count, sent, op, comm);
    case EXSCAN: return MPI_Exscan(from, y.at, x.count, sent, op, comm);
    case REDUCE_SCATTER:
      return is_listed ? MPI_Reduce_scatter(from, y.at, x.counts, sent, op, comm)
                       : MPI_Reduce_scatter_block(from, y.at, x.count, sent, op, comm);
    case GATHER:
      return is_listed ? MPI_Gatherv(from, x.count, sent, y.at, y.counts, y.places, got, root, comm)
                       : MPI_Gather(from, x.count, sent, y.at, y.count, got, root, comm);
    case SCATTER:
      return is_listed ? MPI_Scatterv(x.at, x.counts, x.places, sent, to, y.count, got, root, comm)
                       : MPI_Scatter(x.at, x.count, sent, to, y.count, got, root, comm);
    case ALLGATHER:
      return is_listed ? MPI_Allgatherv(from, x.count, sent, y.at, y.counts, y.places, got, comm)
                       : MPI_Allgather(from, x.count, sent, y.at, y.count, got, comm);
    case ALLTOALL:
      return is_listed ? MPI_Alltoallv(from, x.counts, x.places, sent, y.at, y.counts, y.places,
                                       got, comm)
                       : MPI_Alltoall(from, x.count, sent, y.at, y.count, got, comm);
    case BARRIER: return MPI_Barrier(comm);
  }
  Block block = {0};
  if (y.shape != ABSENT && next_block(x, (Handle)comm, &block))
    memcpy(y.at, start_of(x, block), span_of(block.count, x.type));
  return MPI_SUCCESS;
}

static void check_communicator(Handle comm) {
  int is_between_groups;
  check(MPI_Comm_test_inter(COMM(comm), &is_between_groups));
  STOP_IF(is_between_groups,
          "no derivative follows a collective call on an intercommunicator; merge it");
}

#define TAKES_SIDES(Element)                                                          \
  long form, long x_span, const Element *x, long y_span, Element *y, TAKES_BLOCKS(x), \
    TAKES_BLOCKS(y),                                                                  \
      int root, Handle comm

DEFINE("collective", void collective(long log, TAKES_SIDES(void), Handle op)) {
  Side target = SIDE(y, y);
  if (!replays(log)) {
    if (form != BARRIER) check_communicator(comm);
    check_envelope(x, x_span, 0), check_envelope(y, y_span, 0);
    check(call_library(form, SIDE(x, x), target, (MPI_Op)op, root, COMM(comm)));
  }
  for (Block block = {0}; log && y && next_block(target, comm, &block);)
    remember_items(log, start_of(target, block), block.count, y_type);
}

enum { SUM, PRODUCT, MINIMUM, MAXIMUM };

// Of a reduction of floats.
DEFINE("operation", long operation_of(Handle handle)) {
  MPI_Op op = (MPI_Op)handle;
  STOP_IF(op != MPI_SUM && op != MPI_PROD && op != MPI_MIN && op != MPI_MAX,
          "floats are reduced by a user's operation, which has no derivative; use MPI_SUM, "
          "MPI_PROD, MPI_MIN or MPI_MAX, or gather them");
  return op == MPI_SUM ? SUM : op == MPI_PROD ? PRODUCT : op == MPI_MIN ? MINIMUM : MAXIMUM;
}

// An ALLREDUCE, a SCAN or an EXSCAN of floats that is no sum. `y` has `n` of them, or none.
static void fold(long log, long form, long operation, long n, const void *x, long outputs, void *y,
                 Handle type, Handle comm) {
  MPI_Op op = operation == PRODUCT ? MPI_PROD : operation == MINIMUM ? MPI_MIN : MPI_MAX;
  if (!replays(log)) {
    check_communicator(comm);
    STOP_IF(layout_of(type)->reals != 1,
            "a product of complex numbers over ranks has no derivative; gather and multiply them");
    Side from = {(char *)x, ONE, n, type}, to = {y, ONE, n, type};
    check(call_library(form | (x == y && n ? IN_PLACE : 0), from, to, op, 0, COMM(comm)));
  }
  remember_items(log, y, outputs, type);
}
