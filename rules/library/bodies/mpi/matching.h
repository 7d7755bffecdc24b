// Keeps the program's messages apart from those of derivatives, and in their order.
//
// A communicator of our own would take a collective call, in which not all ranks need take part. So
// a derivative travels on its message's communicator, with the tag mirrored into the upper half of
// the range. A receive of any tag could take it, and is therefore posted only when a probe has
// found its message. Those behind it wait in the same way, so that none overtakes it.

enum { DEFERRED, POSTED, DONE };

typedef struct Transfer {
  struct Transfer *next;
  MPI_Request handle;  // the program's, which only stands for this record
  MPI_Request request;
  int state, is_receive;
  void *buffer;
  int count, source, tag;
  Handle type, comm;
  MPI_Status status;
  Arrival *arrival;  // of a non-blocking receive, until it is given out
} Transfer;

// A derivative that a probe has taken out of the way.
typedef struct Held { struct Held *next; MPI_Message message; int source, tag; Handle comm; } Held;

// A send that nothing waits for until the derivative ends.
typedef struct Loose { struct Loose *next; MPI_Request request; void *buffer; } Loose;

struct {
  char lock;
  Transfer *transfers;  // in the order in which they were started
  long deferred;
  Held *held;
  Loose *loose;
  long loose_count, loose_limit;
  int last_tag;
} SHARED(traffic);

static int mirrored(int tag) {
  int last = __atomic_load_n(&traffic.last_tag, __ATOMIC_RELAXED), *found, is_set;
  if (!last) {
    check(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &found, &is_set));
    __atomic_store_n(&traffic.last_tag, last = *found, __ATOMIC_RELAXED);
  }
  return last - tag;
}

static int is_derivative(int tag) { return tag >= 0 && tag >= mirrored(tag); }

static void check_envelope(const void *buffer, long span, int tag) {
  STOP_IF(is_derivative(tag),
          "derivatives use the tags from half of MPI_TAG_UB on; use a lower tag");
  STOP_IF(span && buffer == MPI_BOTTOM,
          "no derivative follows a message at MPI_BOTTOM; pass its buffer");
}

// These are called with the lock held

static int matches(const Transfer *receive, Handle comm, const MPI_Status *message) {
  return receive->comm == comm &&
         (receive->tag == MPI_ANY_TAG || receive->tag == message->MPI_TAG) &&
         (receive->source == MPI_ANY_SOURCE || receive->source == message->MPI_SOURCE);
}

// Probes for a message of the program's that no receive before `own` is waiting for.
static int look(int source, int tag, Handle comm, const Transfer *own, MPI_Status *status) {
  for (int is_found;;) {
    check(MPI_Iprobe(source, tag, COMM(comm), &is_found, status));
    if (!is_found) return 0;
    if (source == MPI_PROC_NULL) return 1;
    if (!is_derivative(status->MPI_TAG)) break;
    Held **end = &traffic.held;
    while (*end) end = &(*end)->next;
    Held *held = *end = zeros(sizeof *held);
    held->source = status->MPI_SOURCE, held->tag = status->MPI_TAG, held->comm = comm;
    check(MPI_Mprobe(held->source, held->tag, COMM(comm), &held->message, MPI_STATUS_IGNORE));
  }
  for (Transfer *each = traffic.transfers; each != own; each = each->next)
    if (each->state == DEFERRED && matches(each, comm, status)) return 0;
  return 1;
}

static void post(Transfer *receive) {
  check(MPI_Irecv(receive->buffer, receive->count, TYPE(receive->type), receive->source,
                  receive->tag, COMM(receive->comm), &receive->request));
  receive->state = POSTED, traffic.deferred--;
}

static void post_matched(void) {
  MPI_Status status;
  for (Transfer *each = traffic.transfers; each && traffic.deferred; each = each->next)
    if (each->state == DEFERRED && look(each->source, each->tag, each->comm, each, &status))
      each->source = status.MPI_SOURCE, each->tag = status.MPI_TAG, post(each);
}

static void enlist(Transfer *transfer) {
  Transfer **end = &traffic.transfers;
  while (*end) end = &(*end)->next;
  *end = transfer;
  if (!transfer->is_receive) return;
  int may_post = transfer->tag != MPI_ANY_TAG && !traffic.deferred;
  traffic.deferred++;
  if (may_post || transfer->source == MPI_PROC_NULL) post(transfer);
}

static void unlist(Transfer *transfer) {
  Transfer **link = &traffic.transfers;
  while (*link != transfer) link = &(*link)->next;
  *link = transfer->next;
}

static int has_message(const Transfer *receive) {
  int is_cancelled;
  check(MPI_Test_cancelled(&receive->status, &is_cancelled));
  return !is_cancelled && receive->source != MPI_PROC_NULL;
}

static int is_done(Transfer *transfer) {
  int has_ended = 0;
  if (transfer->state == POSTED) check(MPI_Test(&transfer->request, &has_ended, &transfer->status));
  if (has_ended) transfer->state = DONE;
  STOP_IF(has_ended && transfer->tag == MPI_ANY_TAG && has_message(transfer) &&
              is_derivative(transfer->status.MPI_TAG),
          "a receive of MPI_ANY_TAG was pending during a collective call, and has taken a "
          "derivative for its message; name the tag");
  return transfer->state == DONE;
}

// Between two polls. Other threads get the lock, and other ranks the core.
static void rest(void) {
  unlock(&traffic.lock), sched_yield(), lock(&traffic.lock);
  post_matched();
  // One that `post_all` has posted may have taken the derivative that is being waited for.
  for (Transfer *each = traffic.transfers; each; each = each->next)
    if (each->tag == MPI_ANY_TAG) is_done(each);
}

static void await(MPI_Request *request, MPI_Status *status) {
  for (int has_ended;; rest()) {
    check(MPI_Test(request, &has_ended, status));
    if (has_ended) return;
  }
}

static void free_ended_sends(void) {
  for (Loose **link = &traffic.loose, *each; (each = *link);) {
    int has_ended;
    check(MPI_Test(&each->request, &has_ended, MPI_STATUS_IGNORE));
    if (has_ended) *link = each->next, traffic.loose_count--, free(each->buffer), free(each);
    else link = &each->next;
  }
  traffic.loose_limit = 2 * traffic.loose_count + 4;
}

static void let_go(MPI_Request request, void *buffer) {
  Loose *loose = zeros(sizeof *loose);
  *loose = (Loose){traffic.loose, request, buffer};
  traffic.loose = loose;
  if (++traffic.loose_count > traffic.loose_limit) free_ended_sends();
}

// Before a call that blocks inside the library. A sender may be waiting for one of these.
DEFINE("post_all", void post_all(void)) {
  lock(&traffic.lock);
  post_matched();
  for (Transfer *each = traffic.transfers; each && traffic.deferred; each = each->next)
    if (each->state == DEFERRED) post(each);
  unlock(&traffic.lock);
}
