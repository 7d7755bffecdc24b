// What differentiated code does in place of some calls of LLVM's OpenMP runtime, and how it starts
// a team there.
#include "launcher.h"
#include "prelude.h"

typedef struct { int reserved, flags, more[2]; const char *source; } Place;
static const Place nowhere = {.flags = 2, .source = ";unknown;unknown;0;0;;"};

int omp_get_thread_num(void), omp_get_num_threads(void), omp_get_max_threads(void);
int omp_get_active_level(void), omp_get_max_active_levels(void);
int __kmpc_single(const Place *, int);
void __kmpc_end_single(const Place *, int);
int __kmpc_global_thread_num(const Place *);
void __kmpc_push_num_threads(const Place *, int, int), __kmpc_barrier(const Place *, int);
void __kmpc_fork_call(const Place *, int, void *, ...);
void __kmpc_critical(const Place *, int, void *), __kmpc_end_critical(const Place *, int, void *);

// Teams

void want_otherwise(int size) OURS("team.want_otherwise");
void expect_own(int size) OURS("team.expect_own");
void expect_no_nest(int level, int most_levels) OURS("team.expect_no_nest");
int must_repeat(void) OURS("team.must_repeat"), had_to_repeat(void) OURS("team.had_to_repeat");

INLINE void choose_size(int many) OURS("openmp.choose_size");
void choose_size(int many) {
  if (!many) want(1);
  want_otherwise(omp_get_max_threads());
  expect_no_nest(omp_get_active_level(), omp_get_max_active_levels());
}

INLINE void gradalog_want_threads(const Place *place, int thread, int size) { want(size); }

INLINE void number_thread(int *global, int *local) OURS("openmp.number_thread");
void number_thread(int *global, int *local) {
  *global = __kmpc_global_thread_num(&nowhere), *local = 0;
}

static void run_member(int *global, int *local, Start *start, void *job) {
  start(job, omp_get_thread_num(), omp_get_num_threads());
}

void launch(int size, Start *start, void *job) OURS("openmp.launch");
void launch(int size, Start *start, void *job) {
  __kmpc_push_num_threads(&nowhere, __kmpc_global_thread_num(&nowhere), size);
  __kmpc_fork_call(&nowhere, 2, run_member, start, job);
}

INLINE void gradalog_barrier(const Place *place, int thread) {
  expect_own(omp_get_num_threads());
  __kmpc_barrier(place, thread);
}

// Worksharing. In a loop that is redone, each thread gets the same work in every run.

INLINE int gradalog___kmpc_single(const Place *place, int thread) {
  expect_own(omp_get_num_threads());
  return must_repeat() ? !omp_get_thread_num() : __kmpc_single(place, thread);
}

INLINE void gradalog___kmpc_end_single(const Place *place, int thread) {
  if (!had_to_repeat()) __kmpc_end_single(place, thread);
}

// An ordered schedule has the number of its plain one, plus 32.
enum { CHUNKED = 33, STATIC = 34, DYNAMIC = 35, ORDERED = 64, MODIFIERS = 3 << 29 };

static INLINE int static_kin(int schedule) {
  int kind = schedule & ~MODIFIERS, added = kind & ORDERED ? 32 : 0;
  return added + (kind - added == CHUNKED || kind - added == DYNAMIC ? CHUNKED : STATIC);
}

// The runtime writes to fresh variables, so that a loop's own bounds stay in registers.

#define BOUNDS(bits, Index)                                                                       \
  void __kmpc_for_static_init_##bits(void *, int, int, int *, Index *, Index *, Index *, Index,   \
                                     Index);                                                      \
  INLINE void gradalog___kmpc_for_static_init_##bits(void *place, int thread, int schedule,       \
                                                     int *last, Index *lower, Index *upper,       \
                                                     Index *stride, Index step, Index chunk) {    \
    int is_last = 0;                                                                              \
    Index from = *lower, to = *upper, apart = *stride;                                            \
    expect_own(omp_get_num_threads());                                                            \
    __kmpc_for_static_init_##bits(place, thread, schedule, &is_last, &from, &to, &apart, step,    \
                                  chunk);                                                         \
    *last = is_last, *lower = from, *upper = to, *stride = apart;                                 \
  }                                                                                               \
  void __kmpc_dispatch_init_##bits(void *, int, int, Index, Index, Index, Index);                 \
  INLINE void gradalog___kmpc_dispatch_init_##bits(void *place, int thread, int schedule,         \
                                                   Index from, Index to, Index step, Index chunk) {\
    expect_own(omp_get_num_threads());                                                            \
    schedule = must_repeat() ? static_kin(schedule) : schedule;                                   \
    __kmpc_dispatch_init_##bits(place, thread, schedule, from, to, step, chunk);                  \
  }                                                                                               \
  int __kmpc_dispatch_next_##bits(void *, int, int *, Index *, Index *, Index *);                 \
  INLINE int gradalog___kmpc_dispatch_next_##bits(void *place, int thread, int *last,             \
                                                  Index *lower, Index *upper, Index *stride) {    \
    int is_last = *last;                                                                          \
    Index from = *lower, to = *upper, apart = *stride;                                            \
    int more = __kmpc_dispatch_next_##bits(place, thread, &is_last, &from, &to, &apart);          \
    *last = is_last, *lower = from, *upper = to, *stride = apart;                                 \
    return more;                                                                                  \
  }

BOUNDS(4, int)
BOUNDS(4u, int)
BOUNDS(8, long long)
BOUNDS(8u, long long)

// Reductions. Each thread is told to combine its own part, in code that the rules can see.

void begin_combining(const Place *place, int thread, void *lock) OURS("openmp.begin_combining");
void begin_combining(const Place *place, int thread, void *lock) {
  expect_own(omp_get_num_threads());
  __kmpc_critical(place, thread, lock);
}

void end_combining(const Place *place, int thread, void *lock) OURS("openmp.end_combining");
void end_combining(const Place *place, int thread, void *lock) {
  __kmpc_end_critical(place, thread, lock);
}

INLINE int gradalog_reduce(const Place *place, int thread, int count, size_t size, void *parts,
                           void *combine, void *lock) {
  begin_combining(place, thread, lock);
  return 1;
}

INLINE void gradalog_end_reduce_nowait(const Place *place, int thread, void *lock) {
  end_combining(place, thread, lock);
}

INLINE void gradalog_end_reduce(const Place *place, int thread, void *lock) {
  end_combining(place, thread, lock);
  __kmpc_barrier(place, thread);
}

// A team shares the thread-local variables of this prefix with the thread that starts it.
static _Thread_local void *published OURS("thread.copyprivate");

INLINE void gradalog_copyprivate(const Place *place, int thread, size_t size, void *own,
                                 void (*copy)(void *to, void *from), int is_source) {
  if (is_source) published = own;
  gradalog_barrier(place, thread);
  if (!is_source) copy(own, published);
  gradalog_barrier(place, thread);
}

// Tasks run at once, on the thread that makes them, which meets every dependence.

typedef struct Task Task;
typedef int Routine(int thread, Task *task);
struct Task {
  void *shared;
  Routine *run;
  int part;
  // Ours, in the runtime's padding: an untied task hands itself in again at each of its breaks.
  unsigned char depth, has_destructors;
  unsigned short size;
  Routine *destroy;
};
enum { DESTRUCTORS = 8, LARGEST_COPIED = 0xffff };

INLINE Task *gradalog_allocate_task(const Place *place, int thread, int flags, size_t size,
                                    size_t shared, Routine *run) {
  Task *task = malloc(size);
  task->shared = malloc(shared), task->run = run, task->part = 0;
  task->depth = 0, task->has_destructors = flags & DESTRUCTORS;
  task->size = size < LARGEST_COPIED ? size : 0;
  return task;
}

static INLINE void finish(int thread, Task *task, int has_destructors) {
  if (has_destructors) task->destroy(thread, task);
}

INLINE void gradalog_complete_task(const Place *place, int thread, Task *task) {
  finish(thread, task, task->has_destructors);
  free(task->shared), free(task);
}

INLINE void gradalog_begin_task(const Place *place, int thread, Task *task) { task->depth = 1; }

INLINE int gradalog_run_task(const Place *place, int thread, Task *task) {
  int depth = task->depth, has_destructors = task->has_destructors;
  task->depth = 1;
  task->run(thread, task);
  if (depth) return 0;
  finish(thread, task, has_destructors);
  free(task->shared), free(task);
  return 0;
}

void stop_if(_Bool condition, const char *message) OURS("stop_if");

// One task takes all iterations. `duplicate` tells a copy that it has the last of them.
INLINE void gradalog_run_task_loop(const Place *place, int thread, Task *task, int is_deferred,
                                   void *lower, void *upper, long long step, int no_group,
                                   int schedule, size_t grain,
                                   void (*duplicate)(Task *to, Task *from, int is_last)) {
  if (!duplicate) return (void)gradalog_run_task(place, thread, task);
  size_t size = task->size;
  stop_if(!size, "gradalog: a taskloop has over 64 KiB of private variables; share them\n");
  Task *copy = __builtin_memcpy(malloc(size), task, size);
  duplicate(copy, task, 1);
  copy->depth = 1;
  copy->run(thread, copy);
  finish(thread, copy, task->has_destructors);
  free(copy);
  gradalog_complete_task(place, thread, task);
}

INLINE int gradalog_nothing(void) { return 0; }
INLINE void *gradalog_no_group(void) { return 0; }
INLINE void *gradalog_reduction_item(int thread, void *group, void *item) { return item; }
