// Moves derivatives between ranks. They travel packed, in buffers of their own.
//
// A send never blocks. An adjoint is sent where its message had arrived, and is received where that
// had started out. So the reverse sweep waits only along the function's own dependences, backwards.

static MPI_Datatype real_type(long kind) { return kind == DOUBLES ? MPI_DOUBLE : MPI_FLOAT; }

// `count` items, of which at most `most` floats take part.
#define TAKES_MESSAGE long count, long most, Handle type, int peer, int tag, Handle comm
#define MESSAGE count, most, type, peer, tag, comm

static long reals_in(TAKES_MESSAGE) {
  long all = peer == MPI_PROC_NULL ? 0 : count * layout_of(type)->reals;
  return all < most ? all : most;
}

static void send_derivative(const void *x, TAKES_MESSAGE) {
  const Layout *layout = layout_of(type);
  long reals = reals_in(MESSAGE);
  if (reals <= 0) return;
  char *packed = zeros(reals * layout->kind);
  MPI_Request request;
  move(PACKS, layout, reals, (char *)x, packed);
  check(MPI_Isend(packed, as_count(reals), real_type(layout->kind), peer, mirrored(tag), COMM(comm),
                  &request));
  lock(&traffic.lock), let_go(request, packed), unlock(&traffic.lock);
}

static void take(void *packed, int reals, MPI_Datatype real, int source, int tag, Handle comm) {
  MPI_Request request;
  MPI_Status status;
  lock(&traffic.lock);
  Held **link = &traffic.held, *held;
  while ((held = *link) && (held->comm != comm || held->source != source || held->tag != tag))
    link = &held->next;
  check(held ? MPI_Imrecv(packed, reals, real, &held->message, &request)
             : MPI_Irecv(packed, reals, real, source, tag, COMM(comm), &request));
  if (held) *link = held->next, free(held);
  await(&request, &status);
  unlock(&traffic.lock);
  int got;
  check(MPI_Get_count(&status, real, &got));
  STOP_IF(got != reals,
          "a derivative does not fit its message; both ends must be in a derivative of "
          "one mode and width, and use the same type of float");
}

// It CLEARS the buffer, ADDS a message to it, or does both.
static void receive_derivative(long how, void *y, TAKES_MESSAGE) {
  const Layout *layout = layout_of(type);
  long reals = reals_in(MESSAGE);
  if (reals <= 0) return;
  char *packed = zeros(how & ADDS ? reals * layout->kind : 0);
  if (how & ADDS) take(packed, as_count(reals), real_type(layout->kind), peer, mirrored(tag), comm);
  move(how, layout, reals, y, packed);
  free(packed);
}

// Collective calls

static int forget_reversed(MPI_Comm comm, int key, void *kept, void *state) {
  MPI_Comm reversed = COMM((Handle)kept);
  return MPI_Comm_free(&reversed);
}

struct { char lock; int has_key, key; } SHARED(reversals);

// The same ranks in the opposite order, for the transpose of a scan.
static Handle reversed(Handle comm) {
  lock(&reversals.lock);
  if (!reversals.has_key)
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_reversed, &reversals.key, 0));
  reversals.has_key = 1;
  unlock(&reversals.lock);
  void *kept;
  int is_known;
  check(MPI_Comm_get_attr(COMM(comm), reversals.key, &kept, &is_known));
  if (is_known) return (Handle)kept;
  MPI_Comm made;
  post_all();
  check(MPI_Comm_split(COMM(comm), 0, ranks_in(comm) - rank_in(comm), &made));
  check(MPI_Comm_set_attr(COMM(comm), reversals.key, (void *)(Handle)made));
  return (Handle)made;
}

static long reals_of(Side side, Handle comm) {
  long reals = 0;
  for (Block block = {0}; next_block(side, comm, &block);)
    reals += block.count * layout_of(side.type)->reals;
  return reals;
}

static void move_side(long how, Side side, Handle comm, char *packed) {
  for (Block block = {0}; next_block(side, comm, &block);) {
    const Layout *layout = layout_of(side.type);
    move(how, layout, block.count * layout->reals, start_of(side, block), packed);
    packed += block.count * layout->reals * layout->kind;
  }
}

// The side as it is when packed. Its buffer has room for `room` floats, and its lists come after.
static Side packed_side(Side side, long kind, long room, int is_listed, Handle comm) {
  long ranks = side.shape == EACH ? ranks_in(comm) : 1;
  Side packed = {zeros(room * kind + 2 * ranks * sizeof(int)), side.shape == EACH ? EACH : ONE,
                 as_count(reals_of(side, comm)) / ranks, (Handle)real_type(kind)};
  if (side.shape != EACH || !is_listed) return packed;
  int *counts = (int *)(packed.at + room * kind), *places = counts + ranks, rank = 0;
  for (Block block = {0}; next_block(side, comm, &block); rank++) {
    counts[rank] = block.count * layout_of(side.type)->reals;
    places[rank] = rank ? places[rank - 1] + counts[rank - 1] : 0;
  }
  packed.counts = counts, packed.places = places;
  return packed;
}

// Adds to `y` what the collective call makes of `x`, with a sum for its operation. If it REPLACES,
// that part of `y` is cleared first; a BARRIER only clears.
static void exchange_derivative(long kind, long form, Side x, Side y, int root, Handle comm) {
  long own = form & FORM, inputs = reals_of(x, comm), outputs = reals_of(y, comm);
  long room = inputs > outputs ? inputs : outputs;
  if (form & TRANSPOSED && own < ALLREDUCE) own ^= 1;
  Side from = packed_side(x, kind, room, form & LISTED, comm);
  Side to = packed_side(y, kind, room, form & LISTED, comm);
  move_side(PACKS, x, comm, from.at);
  if (own <= REDUCE || own == SCAN || own == EXSCAN) from.count = to.count = room;
  if (own == BROADCAST || own == COPY) memcpy(to.at, from.at, room * kind);
  Handle group = form & TRANSPOSED && (own == SCAN || own == EXSCAN) ? reversed(comm) : comm;
  if (own != COPY && own != BARRIER)
    check(call_library(own | form & LISTED, from, to, MPI_SUM, root, COMM(group)));
  if (own == EXSCAN && !rank_in(group)) memset(to.at, 0, room * kind);
  move_side(form & REPLACES ? CLEARS | ADDS : ADDS, y, comm, to.at);
  free(from.at), free(to.at);
}
