// What a loop with checkpoints has received. When the reverse sweep runs it again, it reads this
// and does not communicate. So each rank may choose its own checkpoints, or none.

// A receive that has been started, and what its derivative needs to know when it has ended.
enum { KIND, SPAN, COUNT, REALS, DATATYPE, SOURCE, TAG, COMMUNICATOR, DETAILS };
typedef struct Arrival {
  long details[DETAILS];
  struct Arrival *next;   // of those that one call has completed
  struct Arrival *older;  // of those that a log owns
  int is_logged, slots;
  void **pointers;  // the buffer and its shadows
} Arrival;

typedef struct {
  size_t cursor;  // It comes first, and is a part of the loop's state.
  size_t room;
  char *bytes;
  Arrival *arrivals;
  int is_replayed;
} Log;

static void free_arrival(Arrival *arrival) { free(arrival->pointers), free(arrival); }

DEFINE("open_log", Log *open_log(void)) { return zeros(sizeof(Log)); }
DEFINE("replay_log", void replay_log(Log *log)) { log->is_replayed = 1; }
DEFINE("close_log", void close_log(Log *log, void *unused)) {
  for (Arrival *arrival; (arrival = log->arrivals); free_arrival(arrival))
    log->arrivals = arrival->older;
  free(log->bytes), free(log);
}

// Primitives take a log as a number, which is 0 outside such a loop.
static int replays(long log) { return log && ((Log *)log)->is_replayed; }

static char *place_in(Log *log, size_t size) {
  if (!log->is_replayed && log->cursor + size > log->room)
    log->bytes = obtained(realloc(log->bytes, log->room = 2 * (log->cursor + size)));
  STOP_IF(log->cursor + size > log->room,
          "a loop that was run again did not communicate as it first had");
  return log->bytes + log->cursor;
}

// Notes what a call has written, or writes that again.
static void remember(long log, void *output, size_t size) {
  if (!log || !output || !size) return;
  char *place = place_in((Log *)log, size);
  if (replays(log)) memcpy(output, place, size);
  else memcpy(place, output, size);
  ((Log *)log)->cursor += size;
}

// The same for a buffer, without its gaps.
static void remember_items(long log, void *buffer, int count, Handle type) {
  if (!log || count <= 0) return;
  int room, position = 0;
  check(MPI_Pack_size(count, TYPE(type), MPI_COMM_SELF, &room));
  if (!room) return;
  char *place = place_in((Log *)log, room);
  check(replays(log) ? MPI_Unpack(place, room, &position, buffer, count, TYPE(type), MPI_COMM_SELF)
                     : MPI_Pack(buffer, count, TYPE(type), place, room, &position, MPI_COMM_SELF));
  ((Log *)log)->cursor += position;
}

static void keep_arrival(long log, Arrival *arrival) {
  if (!log || arrival->is_logged) return;
  arrival->is_logged = 1, arrival->older = ((Log *)log)->arrivals;
  ((Log *)log)->arrivals = arrival;
}

DEFINE("detail", long detail(long arrival, long which)) {
  return ((Arrival *)arrival)->details[which];
}

DEFINE("deposit", void deposit(long number, long slot, void *pointer)) {
  Arrival *arrival = (Arrival *)number;
  if (slot >= arrival->slots) {
    arrival->pointers = obtained(realloc(arrival->pointers, (slot + 8) * sizeof(void *)));
    while (arrival->slots < slot + 8) arrival->pointers[arrival->slots++] = 0;
  }
  arrival->pointers[slot] = pointer;
}

DEFINE("withdraw", void *withdraw(long number, long slot)) {
  Arrival *arrival = (Arrival *)number;
  return slot < arrival->slots ? arrival->pointers[slot] : 0;
}

// The data is in the buffer from here on.
DEFINE("land", void land(long log, long arrival, long span, void *buffer)) {
  keep_arrival(log, (Arrival *)arrival);
  remember_items(log, buffer, detail(arrival, COUNT), detail(arrival, DATATYPE));
}

DEFINE("next", long next_arrival(long number)) {
  Arrival *arrival = (Arrival *)number, *next = arrival->next;
  if (!arrival->is_logged) free_arrival(arrival);
  return (long)next;
}
