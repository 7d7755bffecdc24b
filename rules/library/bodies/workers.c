// Teams on plain threads, which last for one run: the workers of `vmap` and `jacobian`.
#include "launcher.h"
#include "prelude.h"

typedef unsigned long Thread;

int pthread_create(Thread *, const void *, void *(*)(void *), void *), pthread_join(Thread, void **);
int sched_getaffinity(int, size_t, void *);
int team_index(void) OURS("team.index");
int team_size(void) OURS("team.size");

INLINE extent own_index(void) OURS("workers.index");
extent own_index(void) { return team_index(); }

INLINE extent member_count(void) OURS("workers.count");
extent member_count(void) { return team_size(); }

static extent usable_cores(void) {
  unsigned long mask[128] = {0};
  extent count = 0;
  sched_getaffinity(0, sizeof mask, mask);
  for (size_t i = 0; i < sizeof mask / sizeof *mask; i++) count += __builtin_popcountl(mask[i]);
  return count;
}

// A negative number of workers is one for each core.
void choose_size(extent workers, extent tasks) OURS("workers.choose_size");
void choose_size(extent workers, extent tasks) {
  workers = workers < 0 ? usable_cores() : workers;
  want(workers < tasks ? workers : tasks);
}

typedef struct { Start *start; void *job; int first, end, size; } Members;

// Hands half of the members to a new thread, which does the same. If the system has no thread to
// spare, they run here afterwards.
static void *run(void *given) {
  Members earlier = *(Members *)given, later = earlier;
  if (earlier.end - earlier.first == 1) {
    earlier.start(earlier.job, earlier.first, earlier.size);
    return 0;
  }
  earlier.end = later.first = (earlier.first + earlier.end) / 2;
  Thread thread;
  int failed = pthread_create(&thread, 0, run, &later);
  run(&earlier);
  if (failed) run(&later);
  else pthread_join(thread, 0);
  return 0;
}

void launch(int size, Start *start, void *job) OURS("workers.launch");
void launch(int size, Start *start, void *job) { run(&(Members){start, job, 0, size, size}); }
