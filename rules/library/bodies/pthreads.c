// What differentiated code does in place of creating and joining threads, and the team that they
// form. Each is a real thread, which starts when the program says so.
#include "launcher.h"
#include "prelude.h"

#define DEFINE(name, ...) __VA_ARGS__ OURS("pthreads." name); __VA_ARGS__

typedef unsigned long Handle;
typedef struct { _Alignas(16) char bytes[32]; } Semaphore;

int pthread_create(Handle *, const void *, void *(*)(void *), void *), pthread_join(Handle, void **);
int pthread_key_create(unsigned *, void (*)(void *)), pthread_key_delete(unsigned);
int pthread_setspecific(unsigned, const void *);
int sem_init(Semaphore *, int, unsigned), sem_wait(Semaphore *), sem_post(Semaphore *);
typedef struct { long seconds, nanoseconds; } Time;
int clock_gettime(int clock, Time *), sem_timedwait(Semaphore *, const Time *);
void stop_if(_Bool condition, const char *message) OURS("stop_if");

// A team with room for so many starts with one member, and grows. Its reverse has fewer.
enum { ROOM = 1024 };

DEFINE("choose_size", INLINE void choose_size(void)) { want(ROOM); }

// The team

typedef struct Crew Crew;

typedef struct {
  Crew *crew;
  Handle handle;
  Semaphore go, done;
  int site;       // the creation whose routine it is to run, or 0 to leave
  int is_new;     // it has not yet asked for its first job
  int is_busy;    // it has been created, and not joined
  int is_shared;  // it may stand for a later thread, so that a long loop needs few members
  int is_met;     // a join has seen its job end
} Member;

struct Crew {
  Start *start;
  void *job;
  int size, count;
  unsigned key;
  Semaphore lock;
  Member members[];
};

__attribute__((weak, visibility("hidden"))) _Thread_local Member *own OURS("own_member");

#define NO_THREAD "gradalog: a derivative could not start a thread\n"

static void take(Semaphore *semaphore) {
  while (sem_wait(semaphore)) {}  // A signal has come.
}

static void ended_early(void *member) {
  stop_if(1, "gradalog: a thread of a differentiated function was cancelled, or exited below its "
             "start routine; return from that routine\n");
}

static void *run_member(void *given) {
  Member *member = given;
  Crew *crew = member->crew;
  if (crew->size == ROOM) own = member;
  pthread_setspecific(crew->key, member);
  crew->start(crew->job, member - crew->members, crew->size);
  pthread_setspecific(crew->key, 0);
  return 0;
}

static Member *add_member(Crew *crew, const void *attributes) {
  Member *member = &crew->members[crew->count++];
  *member = (Member){.crew = crew, .is_new = 1};
  sem_init(&member->go, 0, 0), sem_init(&member->done, 0, 0);
  stop_if(pthread_create(&member->handle, attributes, run_member, member), NO_THREAD);
  return member;
}

DEFINE("launch", void launch(int size, Start *start, void *job)) {
  if (size == 1) return start(job, 0, 1);
  Crew *crew = malloc(sizeof(Crew) + size * sizeof(Member));
  stop_if(!crew, NO_THREAD);
  *crew = (Crew){start, job, size, 1}, crew->members[0] = (Member){crew};
  stop_if(pthread_key_create(&crew->key, ended_early), NO_THREAD);
  sem_init(&crew->lock, 0, 1);
  while (size != ROOM && crew->count < size) add_member(crew, 0);
  if (size == ROOM) own = crew->members;
  start(job, 0, size);
  own = 0;
  take(&crew->lock);
  for (Member *each = crew->members + 1; each != crew->members + crew->count; each++) {
    stop_if(each->is_busy,
            "gradalog: a thread outlives the part of a differentiated function that starts and "
            "joins threads; join each one there, and detach none\n");
    each->site = 0, sem_post(&each->go);
  }
  sem_post(&crew->lock);
  for (int i = 1; i < crew->count; i++)
    if (size != ROOM || crew->members[i].is_shared) pthread_join(crew->members[i].handle, 0);
  pthread_key_delete(crew->key);
  free(crew);
}

// A job is a site's number, or 0 for the span. A span inside a team is run by the member that meets
// it, and its threads are that team's.

DEFINE("first_job", int first_job(void)) {
  if (!own || !own->is_new) return 0;
  take(&own->go);
  own->is_new = 0;
  return own->site;
}

// Gives 0 if there is none.
DEFINE("next_job", int next_job(int finished)) {
  if (!finished) return 0;
  int stays = own->is_shared;
  own->is_met = 0;
  sem_post(&own->done);
  if (!stays) return 0;
  // Code that we cannot see may be joining the thread itself, so it does not stay unasked for long.
  Time limit;
  clock_gettime(0, &limit), limit.seconds++;
  if (!sem_timedwait(&own->go, &limit)) return own->site;
  take(&own->crew->lock);
  if (!(stays = own->is_met)) own->is_shared = 0;
  sem_post(&own->crew->lock);
  if (!stays) return 0;
  take(&own->go);
  return own->site;
}

DEFINE("refuse_job", void refuse_job(void)) {
  stop_if(1, "gradalog: a derivative that starts threads was called on a thread of another "
             "derivative; start threads in only one of them\n");
}

// Members are named by their slots.

static Crew *own_crew(void) {
  stop_if(!own, "gradalog: a differentiated function starts or joins a thread inside a parallel "
                "region, or outside the function that does both\n");
  return own->crew;
}

DEFINE("own_slot", int own_slot(void)) { return own - own->crew->members; }
DEFINE("handle", Handle handle_of(int slot)) { return own->crew->members[slot].handle; }

DEFINE("reserve", int reserve(int may_reuse, const void *attributes)) {
  Crew *crew = own_crew();
  take(&crew->lock);
  Member *member = crew->members + 1, *end = crew->members + crew->count;
  while (member != end && (member->is_busy || !member->is_shared)) member++;
  if (member == end || !may_reuse) {
    stop_if(crew->count == ROOM - 1,
            "gradalog: a differentiated function starts over 1022 threads before it has joined all; "
            "use fewer, or start and join each batch in a function of its own\n");
    member = add_member(crew, attributes);
  }
  member->is_busy = 1, member->is_shared = may_reuse;
  sem_post(&crew->lock);
  return member - crew->members;
}

DEFINE("start", void start(int slot, int site)) {
  Member *member = &own->crew->members[slot];
  member->site = site, sem_post(&member->go);
}

DEFINE("await", int await(Handle handle)) {
  Crew *crew = own_crew();
  take(&crew->lock);
  Member *member = crew->members + crew->count - 1;
  while (member != crew->members && !(member->is_busy && member->handle == handle)) member--;
  sem_post(&crew->lock);
  stop_if(member == crew->members || member == own,
          "gradalog: a differentiated function joins a thread that it has not started, or has "
          "joined before\n");
  take(&member->done);
  take(&crew->lock);
  int stays = member->is_shared;
  member->is_met = 1;
  sem_post(&crew->lock);
  if (!stays) pthread_join(handle, 0);
  return member - crew->members;
}

DEFINE("retire", void retire(int slot)) {
  take(&own->crew->lock);
  own->crew->members[slot].is_busy = 0;
  sem_post(&own->crew->lock);
}

// The substitutes. Routines, arguments and results pass through tables that the rules can see.
// Preparation makes one of jobs for each site, so that no routine seems to get another's argument.

typedef void *__attribute__((may_alias)) Pointer;
typedef Pointer Job[2];
enum { ROUTINE, ARGUMENT };
Job jobs_like[ROOM] OURS("pthreads.jobs");
Pointer results_like[ROOM] OURS("pthreads.results");

static INLINE void create(Job *jobs, int site, int may_reuse, Handle *handle, const void *attributes,
                          void *routine, void *argument) {
  int slot = reserve(may_reuse, attributes);
  jobs[slot][ROUTINE] = routine, jobs[slot][ARGUMENT] = argument;
  *handle = handle_of(slot);
  start(slot, site);
}

DEFINE("create_posix", INLINE int create_posix(Job *jobs, int site, int may_reuse, Handle *handle,
                                               void *attributes, void *routine, void *argument)) {
  create(jobs, site, may_reuse, handle, attributes, routine, argument);
  return 0;
}

DEFINE("run_posix", INLINE void run_posix(Job *jobs, Pointer *results, void *known)) {
  int slot = own_slot();
  void *(*routine)(void *) = known ? known : jobs[slot][ROUTINE];
  results[slot] = routine(jobs[slot][ARGUMENT]);
}

DEFINE("join_posix", INLINE int join_posix(Pointer *results, Handle handle, Pointer *result)) {
  int slot = await(handle);
  if (result) *result = results[slot];
  retire(slot);
  return 0;
}

DEFINE("create_c11", INLINE int create_c11(Job *jobs, int site, int may_reuse, Handle *handle,
                                           void *routine, void *argument)) {
  create(jobs, site, may_reuse, handle, 0, routine, argument);
  return 0;
}

DEFINE("run_c11", INLINE void run_c11(Job *jobs, long *results, void *known)) {
  int slot = own_slot(), (*routine)(void *) = known ? known : jobs[slot][ROUTINE];
  results[slot] = routine(jobs[slot][ARGUMENT]);
}

DEFINE("join_c11", INLINE int join_c11(long *results, Handle handle, int *result)) {
  int slot = await(handle);
  if (result) *result = results[slot];
  retire(slot);
  return 0;
}

// libstdc++ hands over a state, whose virtual functions delete it and run it.
typedef void Method(void *state);
enum { DELETE = 1, RUN };

DEFINE("create_cxx", INLINE void create_cxx(Job *jobs, int site, int may_reuse, Handle *handle,
                                            Pointer *owner, void *unused)) {
  void *state = *owner;
  *owner = 0;
  create(jobs, site, may_reuse, handle, 0, 0, state);
}

DEFINE("run_cxx", INLINE void run_cxx(Job *jobs, Pointer *results, void *known)) {
  Pointer *state = jobs[own_slot()][ARGUMENT], *methods = *state;
  ((Method *)methods[RUN])(state);
  ((Method *)methods[DELETE])(state);
}

DEFINE("join_cxx", INLINE void join_cxx(Pointer *results, Handle *handle)) {
  retire(await(*handle));
  *handle = 0;
}
