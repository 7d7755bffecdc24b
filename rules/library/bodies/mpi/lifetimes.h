// What starts and ends with a derivative, and the handles that must last until its reverse sweep.

typedef struct Freed { struct Freed *next; int is_type; Handle handle; } Freed;

struct {
  long running;  // derivatives, or their halves
  long owed;     // reverse sweeps that are yet to end
  Freed *freed;
} SHARED(calls);

static void free_unused_handles(void) {
  for (Freed *each; !calls.owed && !traffic.transfers && (each = calls.freed); free(each)) {
    MPI_Datatype type = TYPE(each->handle);
    MPI_Comm comm = COMM(each->handle);
    check(each->is_type ? MPI_Type_free(&type) : MPI_Comm_free(&comm));
    calls.freed = each->next;
  }
}

DEFINE("free", void free_handle(long is_type, Handle handle)) {
  Freed *freed = zeros(sizeof *freed);
  lock(&traffic.lock);
  *freed = (Freed){calls.freed, is_type, handle};
  calls.freed = freed;
  free_unused_handles();
  unlock(&traffic.lock);
}

DEFINE("enter", void enter(long sweeps_owed)) {
  lock(&traffic.lock), calls.running++, calls.owed += sweeps_owed, unlock(&traffic.lock);
}

// The function has returned. While another derivative is running, a transfer may be that one's.
DEFINE("turn", void turn(void)) {
  lock(&traffic.lock);
  STOP_IF(calls.running == 1 && traffic.transfers,
          "a differentiated function has returned with a request of MPI's pending; start and "
          "complete each transfer in the same differentiated call");
  unlock(&traffic.lock);
}

DEFINE("leave", void leave(long sweeps_done)) {
  turn();
  lock(&traffic.lock);
  for (free_ended_sends(); traffic.loose; free_ended_sends()) rest();
  calls.running--, calls.owed -= sweeps_done;
  free_unused_handles();
  unlock(&traffic.lock);
}
