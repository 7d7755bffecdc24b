// The program's own transfers between two ranks.

enum {
  STANDARD, SYNCHRONOUS, BUFFERED, COPIED,  // how to send
  ALL = 0, ANY, SOME,                       // which requests to complete
  RELEASE = 0, CANCEL,                      // how to give one up
  MANNER = 3, POLLS = 4, FORTRAN = 8,
};

// The program's requests and statuses, as its language has them

static MPI_Request request_at(long mode, const void *requests, int index) {
  if (mode & FORTRAN) return MPI_Request_f2c(((const MPI_Fint *)requests)[index]);
  return ((const MPI_Request *)requests)[index];
}

static void set_request(long mode, void *requests, int index, MPI_Request request) {
  if (mode & FORTRAN) ((MPI_Fint *)requests)[index] = MPI_Request_c2f(request);
  else ((MPI_Request *)requests)[index] = request;
}

static void set_status(long mode, MPI_Status *statuses, int index, const MPI_Status *status) {
  if (statuses && mode & FORTRAN) check(MPI_Status_c2f(status, (MPI_Fint *)(statuses + index)));
  else if (statuses) statuses[index] = *status;
}

static MPI_Status empty_status(void) {
  MPI_Request none = MPI_REQUEST_NULL;
  MPI_Status status = {0};
  check(MPI_Wait(&none, &status));
  return status;
}

// A request that is never started gives a handle that no other has.
static Transfer *with_handle(long mode, Transfer transfer, void *request) {
  check(MPI_Recv_init(0, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &transfer.handle));
  set_request(mode, request, 0, transfer.handle);
  return memcpy(zeros(sizeof transfer), &transfer, sizeof transfer);
}

static Transfer *transfer_at(long mode, const void *requests, int index) {
  MPI_Request handle = request_at(mode, requests, index);
  if (handle == MPI_REQUEST_NULL) return 0;
  Transfer *each = traffic.transfers;
  while (each && each->handle != handle) each = each->next;
  STOP_IF(!each, "a differentiated function completes a request that was started outside it; start "
                 "and complete each transfer in the same differentiated call");
  return each;
}

static void retire(long mode, Transfer *transfer, void *requests, int index) {
  unlist(transfer);
  check(MPI_Request_free(&transfer->handle));
  set_request(mode, requests, index, MPI_REQUEST_NULL);
  free(transfer);
}

// Sending

static MPI_Request start_send(long mode, const void *buffer, int count, MPI_Datatype type,
                              int target, int tag, MPI_Comm comm) {
  MPI_Request request;
  switch (mode & MANNER) {
    case SYNCHRONOUS: check(MPI_Issend(buffer, count, type, target, tag, comm, &request)); break;
    case BUFFERED: check(MPI_Ibsend(buffer, count, type, target, tag, comm, &request)); break;
    default: check(MPI_Isend(buffer, count, type, target, tag, comm, &request));
  }
  return request;
}

// Without a `request` it blocks.
DEFINE("send", void send_message(long log, long mode, long span, const void *buffer, int count,
                                 Handle type, int target, int tag, Handle comm, long request_size,
                                 void *request)) {
  if (replays(log)) return remember(log, request, request_size);
  check_envelope(buffer, span, tag);
  char *copy = 0;
  if ((mode & MANNER) == COPIED) {
    int room, size = 0;
    check(MPI_Pack_size(count, TYPE(type), COMM(comm), &room));
    check(MPI_Pack(buffer, count, TYPE(type), copy = zeros(room), room, &size, COMM(comm)));
    buffer = copy, count = size, type = (Handle)MPI_PACKED;
  }
  MPI_Request started = start_send(mode, buffer, count, TYPE(type), target, tag, COMM(comm));
  lock(&traffic.lock);
  if (request) enlist(with_handle(mode, (Transfer){.request = started, .state = POSTED}, request));
  else if (copy) let_go(started, copy);
  else await(&started, MPI_STATUS_IGNORE);
  unlock(&traffic.lock);
  remember(log, request, request_size);
}

// Receiving

static void describe(const Transfer *receive, long *details) {
  const Layout *layout = layout_of(receive->type);
  MPI_Count size = 0;
  if (has_message(receive)) check(MPI_Get_elements_x(&receive->status, MPI_BYTE, &size));
  details[KIND] = layout->kind, details[DATATYPE] = receive->type;
  details[COUNT] = size ? (size + layout->size - 1) / layout->size : 0;
  details[SPAN] = span_of(details[COUNT], receive->type);
  details[REALS] = layout->kind > 0 ? size / layout->kind : 0;
  details[SOURCE] = receive->status.MPI_SOURCE, details[TAG] = receive->status.MPI_TAG;
  details[COMMUNICATOR] = receive->comm;
}

static Arrival **hand_over(Transfer *receive, Arrival **end) {
  Arrival *arrival = *end = receive->arrival;
  describe(receive, arrival->details);
  receive->arrival = 0;
  return &arrival->next;
}

// Derivatives with one source and tag are told apart by their order alone. So the receives that
// have matched earlier messages of that kind end first, though the program has yet to wait for
// them.
static Arrival **hand_over_earlier(Transfer *receive, Arrival **end) {
  const MPI_Status *own = &receive->status;
  for (Transfer *each = traffic.transfers; each != receive; each = each->next) {
    if (!each->arrival || each->state == DEFERRED || !matches(each, receive->comm, own)) continue;
    while (!is_done(each)) sched_yield();
    if (each->status.MPI_SOURCE == own->MPI_SOURCE && each->status.MPI_TAG == own->MPI_TAG &&
        has_message(each))
      end = hand_over(each, end);
  }
  return end;
}

#define RECEIVE \
  {.handle = MPI_REQUEST_NULL, .is_receive = 1, buffer, count, source, tag, type, comm}

// Gives the list of earlier arrivals. `matched` gets the floats, the source and the tag of its own.
DEFINE("receive", long receive_message(long log, long mode, long span, void *buffer, int count,
                                       Handle type, int source, int tag, Handle comm,
                                       long status_size, MPI_Status *status, long *matched)) {
  struct { Arrival *earlier; int count, source, tag; long reals; } got = {0};
  if (!replays(log)) {
    Transfer receive = RECEIVE;
    long details[DETAILS];
    check_envelope(buffer, span, tag);
    lock(&traffic.lock);
    for (enlist(&receive), post_matched(); !is_done(&receive);) rest();
    if (has_message(&receive)) hand_over_earlier(&receive, &got.earlier);
    unlist(&receive);
    unlock(&traffic.lock);
    describe(&receive, details);
    got.count = details[COUNT], got.reals = details[REALS];
    got.source = details[SOURCE], got.tag = details[TAG];
    set_status(mode, status, 0, &receive.status);
  }
  remember(log, &got, sizeof got), remember(log, status, status_size);
  remember_items(log, buffer, got.count, type);
  matched[0] = got.reals, matched[1] = got.source, matched[2] = got.tag;
  return (long)got.earlier;
}

// Gives its arrival.
DEFINE("start", long start_receive(long log, long mode, long span, void *buffer, int count,
                                   Handle type, int source, int tag, Handle comm, long request_size,
                                   void *request)) {
  Arrival *arrival;
  if (!replays(log)) {
    check_envelope(buffer, span, tag);
    Transfer *receive = with_handle(mode, (Transfer)RECEIVE, request);
    keep_arrival(log, receive->arrival = arrival = zeros(sizeof *arrival));
    lock(&traffic.lock), enlist(receive), unlock(&traffic.lock);
  }
  remember(log, &arrival, sizeof arrival), remember(log, request, request_size);
  return (long)arrival;
}

DEFINE("probe", void probe(long log, long mode, int source, int tag, Handle comm, long status_size,
                           MPI_Status *status, int *flag)) {
  if (!replays(log)) {
    MPI_Status found = {0};
    int is_found;
    lock(&traffic.lock);
    for (post_matched(); !(is_found = look(source, tag, comm, 0, &found)) && !(mode & POLLS);)
      rest();
    unlock(&traffic.lock);
    if (is_found) set_status(mode, status, 0, &found);
    if (flag) *flag = is_found;
  }
  remember(log, status, status_size), remember(log, flag, sizeof *flag);
}

// Completing

// The number of requests that are not null, and of those that have ended.
static int count_active(long mode, int count, const void *requests, int *ended) {
  int active = *ended = 0;
  for (int i = 0; i < count; i++) {
    Transfer *each = transfer_at(mode, requests, i);
    if (each) active++, *ended += is_done(each);
  }
  return active;
}

static Arrival *end_requests(long mode, int count, void *requests, MPI_Status *statuses, int *flag,
                             int *number, int *indices) {
  int manner = mode & MANNER, first = !!(mode & FORTRAN), active, ended, is_ready, taken = 0;
  Arrival *arrivals = 0, **end = &arrivals;
  for (post_matched();; rest()) {
    active = count_active(mode, count, requests, &ended);
    is_ready = manner == ALL || !active ? ended == active : ended > 0;
    if (is_ready || mode & POLLS) break;
  }
  MPI_Status empty = empty_status();
  if (flag) *flag = is_ready;
  if (number) *number = manner == SOME && active ? 0 : MPI_UNDEFINED;
  if (manner == ANY && !active) set_status(mode, statuses, 0, &empty);
  for (int i = 0; is_ready && i < count && !(manner == ANY && taken); i++) {
    Transfer *each = transfer_at(mode, requests, i);
    if (!each && manner == ALL) set_status(mode, statuses, i, &empty);
    if (!each || each->state != DONE) continue;
    if (each->arrival && has_message(each)) end = hand_over_earlier(each, end);
    if (each->arrival) end = hand_over(each, end);
    set_status(mode, statuses, manner == ALL ? i : taken, &each->status);
    if (indices) indices[taken] = i + first;
    taken++;
    if (number) *number = manner == ANY ? i + first : taken;
    retire(mode, each, requests, i);
  }
  return arrivals;
}

// All forms of MPI_Wait and MPI_Test. Gives the list of arrivals.
DEFINE("complete", long complete(long log, long mode, int count, long requests_size, void *requests,
                                 long statuses_size, MPI_Status *statuses, int *flag, int *number,
                                 int *indices)) {
  Arrival *arrivals;
  if (!replays(log)) {
    lock(&traffic.lock);
    arrivals = end_requests(mode, count, requests, statuses, flag, number, indices);
    unlock(&traffic.lock);
  }
  remember(log, &arrivals, sizeof arrivals), remember(log, requests, requests_size);
  remember(log, statuses, statuses_size), remember(log, indices, count * sizeof *indices);
  remember(log, flag, sizeof *flag), remember(log, number, sizeof *number);
  return (long)arrivals;
}

DEFINE("give_up", void give_up(long log, long mode, long request_size, void *request)) {
  if (replays(log)) return remember(log, request, request_size);
  lock(&traffic.lock);
  Transfer *transfer = transfer_at(mode, request, 0);
  check(transfer ? MPI_SUCCESS : MPI_ERR_REQUEST);
  if ((mode & MANNER) == RELEASE) {
    STOP_IF(transfer->is_receive,
            "no derivative follows a receive whose request is freed; wait for it");
    let_go(transfer->request, 0), retire(mode, transfer, request, 0);
  } else {
    STOP_IF(!transfer->is_receive,
            "the derivative of a send cannot be cancelled; receive the message");
    if (transfer->state == POSTED) check(MPI_Cancel(&transfer->request));
    if (transfer->state == DEFERRED) {
      transfer->state = DONE, transfer->status = empty_status(), traffic.deferred--;
      check(MPI_Status_set_cancelled(&transfer->status, 1));
    }
  }
  unlock(&traffic.lock);
  remember(log, request, request_size);
}
