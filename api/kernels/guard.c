// What stands between a kernel and Python: a failure ends the call and not the process, and what
// the call held is given back. It is compiled as C++ for kernels that may throw.

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __cplusplus
#include <exception>
#include <new>
extern "C" {
#endif

#define HIDDEN __attribute__((visibility("hidden")))
#define ENDS HIDDEN __attribute__((noreturn))

enum { STOP = 1, MEMORY = 2, VALUE = 3, SHAPES = 4 }; // as `Fault` in interface.py
enum { GAVE_UP = -1 };                                // after another member's failure
enum { MOST_NOTES = 256, MOST_TAPES = 64, ALIGNMENT = 64 };
enum { SPARES = 8, LEAST_SPARE = 256 << 10, LARGEST_SPARE = 16 << 20 };

typedef struct block {
  struct block *next, **before;
  void *start;
  size_t size; // from `start`
  struct call *owner;
} block;

// It is followed by `size` bytes that stood at `place` when the call began.
typedef struct memento {
  struct memento *next;
  void *place;
  size_t size;
} memento;

// calls.py reads this.
typedef struct {
  int64_t count, notes[MOST_NOTES];
  char text[1024];
} report;

// What one member of a team does is a call too. Its leader launched the team.
typedef struct call {
  jmp_buf *way_out;
  struct call *leader;
  char is_locked; // against its members
  int fault, failed_member, tapes, held_teams;
  struct { void *tape; void (*close)(void *); } held[MOST_TAPES];
  block *blocks;
  memento *mementos;
  report said;
} call;

static __thread call outermost, *member;
#define current (*(member ? member : &outermost))
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

HIDDEN void gradalog_kernel(void *words);
HIDDEN extern const char gradalog_one_at_a_time, gradalog_starts_threads;

int PyGILState_Check(void);
void *PyEval_SaveThread(void), PyEval_RestoreThread(void *);

static void lock(call *own) {
  while (__atomic_test_and_set(&own->is_locked, __ATOMIC_ACQUIRE)) syscall(SYS_sched_yield);
}

static void unlock(call *own) { __atomic_clear(&own->is_locked, __ATOMIC_RELEASE); }

HIDDEN void gradalog_note(int64_t number) {
  if (current.said.count < MOST_NOTES) current.said.notes[current.said.count++] = number;
}

static void describe(int fault, const char *text, const char *detail) {
  current.fault = fault;
  snprintf(current.said.text, sizeof current.said.text, "%s%s", text, detail);
}

ENDS static void leave(void) {
  // in a thread that the function started, a region of OpenMP, or a constructor
  if (!current.way_out || current.held_teams) {
    fprintf(stderr, "%s\n", current.said.text);
    raise(SIGABRT);
    _exit(134);
  }
  // Tapes start on the stack, so they are closed while that is whole.
  while (current.tapes) {
    int last = --current.tapes;
    current.held[last].close(current.held[last].tape);
  }
  _longjmp(*current.way_out, 1);
}

ENDS void gradalog_fail(int64_t fault, const char *text) { describe(fault, text, ""), leave(); }

ENDS void gradalog_overrun(const char *deed, const char *array, int64_t length) {
  gradalog_note(length), describe(VALUE, deed, array), leave();
}

ENDS void gradalog_trap(void) {
  gradalog_fail(STOP, "the function reached a trap, as `__builtin_trap` makes one");
}

HIDDEN void gradalog_hold(void *tape, void (*close)(void *)) {
  if (current.tapes == MOST_TAPES) return;
  current.held[current.tapes].tape = tape;
  current.held[current.tapes++].close = close;
}

HIDDEN void gradalog_drop(void *tape) {
  for (int each = current.tapes; each-- > 0;)
    if (current.held[each].tape == tape) {
      current.held[each] = current.held[--current.tapes];
      return;
    }
}

// The last few large blocks that were given back. `free` would return their pages to the system,
// and the next call would spend up to a fifth of its time on faults. Threads share them by atomics.
static block *spares[SPARES];
static unsigned turns;

static int is_worth_keeping(size_t size) { return LEAST_SPARE <= size && size <= LARGEST_SPARE; }

static void put_spare(size_t slot, block *own) {
  block *old = __atomic_exchange_n(&spares[slot], own, __ATOMIC_ACQ_REL);
  if (old) free(old->start);
}

static void keep_spare(block *own) {
  size_t slot = 0;
  while (slot < SPARES && __atomic_load_n(&spares[slot], __ATOMIC_RELAXED)) slot++;
  put_spare(slot < SPARES ? slot : __atomic_fetch_add(&turns, 1, __ATOMIC_RELAXED) % SPARES, own);
}

static void *spare_or_new(size_t size) {
  for (size_t slot = 0; slot < SPARES && is_worth_keeping(size); slot++) {
    block *own = __atomic_exchange_n(&spares[slot], (block *)0, __ATOMIC_ACQ_REL);
    if (own && own->size == size) return own->start;
    if (own) put_spare(slot, own);
  }
  return malloc(size);
}

__attribute__((destructor)) static void free_spares(void) {
  for (size_t slot = 0; slot < SPARES; slot++) put_spare(slot, 0);
}

static void enlist(block *own, call *owner) {
  own->owner = owner, own->next = owner->blocks, own->before = &owner->blocks;
  if (own->next) own->next->before = &own->next;
  owner->blocks = own;
}

HIDDEN void *gradalog_take(size_t size) {
  size_t more = sizeof(block) + ALIGNMENT;
  char *start = size <= PTRDIFF_MAX - more ? (char *)spare_or_new(size + more) : 0;
  if (!start) gradalog_fail(MEMORY, "there is no memory for an array");
  block *own = (block *)((uintptr_t)(start + more) & -ALIGNMENT) - 1;
  own->start = start, own->size = size + more;
  enlist(own, &current);
  return own + 1;
}

HIDDEN void *gradalog_take_zeroed(size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
  return memset(gradalog_take(bytes), 0, bytes);
}

HIDDEN void gradalog_give(void *data) {
  if (!data) return;
  block *own = (block *)data - 1;
  int is_shared = own->owner != &current;
  if (is_shared) lock(own->owner);
  *own->before = own->next;
  if (own->next) own->next->before = own->before;
  if (is_shared) unlock(own->owner);
  if (is_worth_keeping(own->size)) keep_spare(own);
  else free(own->start);
}

// The bytes are put back if the call must be made again, with room for its results.
HIDDEN void gradalog_remember(void *place, size_t size) {
  memento *own = (memento *)gradalog_take(sizeof *own + size);
  own->next = current.mementos, own->place = place, own->size = size;
  memcpy(own + 1, place, size);
  current.mementos = own;
}

// Python calls this after a failure, once it has read the report and the exception's arguments.
void gradalog_clear(void) {
  while (current.blocks) gradalog_give(current.blocks + 1);
  current.said.count = 0;
}

report *gradalog_report(void) { return &current.said; }

typedef void task(void *arguments);

static void attempt(task *run, void *arguments) {
  jmp_buf way_out;
  current.way_out = &way_out, current.fault = 0;
  if (_setjmp(way_out)) return;
#ifdef __cplusplus
  try {
    run(arguments);
  } catch (const std::bad_alloc &) {
    describe(MEMORY, "the function threw std::bad_alloc", "");
  } catch (const std::exception &error) {
    describe(STOP, "the function threw a C++ exception: ", error.what());
  } catch (...) {
    describe(STOP, "the function threw a C++ exception", "");
  }
#else
  run(arguments);
#endif
}

int gradalog_enter(void *words) {
  // Jitted code may hold the GIL, which a member needs to print.
  void *python = gradalog_starts_threads && PyGILState_Check() ? PyEval_SaveThread() : 0;
  if (gradalog_one_at_a_time) pthread_mutex_lock(&turn);
  attempt(gradalog_kernel, words);
  call *own = &current;
  for (memento *each = own->mementos; each && own->fault == SHAPES; each = each->next)
    memcpy(each->place, each + 1, each->size);
  own->way_out = 0, own->tapes = 0, own->mementos = 0;
  if (gradalog_one_at_a_time) pthread_mutex_unlock(&turn);
  if (!own->fault && own->blocks) gradalog_clear();
  if (python) PyEval_RestoreThread(python);
  return own->fault;
}

// Teams

typedef struct {
  call *leader;
  task *run;
  void *arguments;
  int (*index)(void);
  void (*reset)(void);
} team;

// The leader gets its blocks, and the first member's failure, which one thread would have met first.
static void run_member(void *given) {
  team *job = (team *)given;
  call own, *before = member, *leader = job->leader;
  own.leader = leader, own.is_locked = 0, own.tapes = own.held_teams = 0;
  own.blocks = 0, own.said.count = 0;
  int index = job->index();
  member = &own;
  attempt(job->run, job->arguments);
  member = before;
  if (own.fault) job->reset();
  if (!own.fault && !own.blocks) return;
  lock(leader);
  for (block *each = own.blocks, *next; each; each = next) next = each->next, enlist(each, leader);
  if (own.fault > 0 && (!leader->fault || index < leader->failed_member)) {
    leader->said = own.said, leader->failed_member = index;
    __atomic_store_n(&leader->fault, own.fault, __ATOMIC_RELAXED);
  }
  unlock(leader);
}

HIDDEN void gradalog_launch(void *launcher, task *run, void *arguments,
                            void (*launch)(void *, task *, void *), int (*index)(void),
                            void (*reset)(void)) {
  team job = {&current, run, arguments, index, reset};
  launch(launcher, run_member, &job);
  if (current.fault) leave();
}

HIDDEN void gradalog_hold_members(int more) { current.held_teams += more; }

// These take the place of libc's for all code in this library, the runtimes of Rust and Fortran too.

// A member that waits comes here, and what it waits for may have failed.
HIDDEN int gradalog_yield(void) __asm__("sched_yield");
int gradalog_yield(void) {
  if (member && __atomic_load_n(&member->leader->fault, __ATOMIC_RELAXED))
    gradalog_fail(GAVE_UP, "");
  return syscall(SYS_sched_yield);
}

ENDS void gradalog_abort(void) __asm__("abort");
void gradalog_abort(void) {
  gradalog_fail(STOP, "the function aborted or panicked; any message on stderr says why");
}

ENDS void gradalog_exit(int) __asm__("exit");
void gradalog_exit(int status) {
  gradalog_note(status);
  gradalog_fail(STOP, "the function tried to end the process, with status {}");
}

ENDS void gradalog_assert(const char *, const char *, unsigned) __asm__("__assert_fail");
void gradalog_assert(const char *claim, const char *file, unsigned line) {
  char place[512];
  snprintf(place, sizeof place, "%s:%u: an assertion failed: ", file, line);
  describe(STOP, place, claim), leave();
}

#ifdef __cplusplus
}
#endif
