// Teams of threads: how one is launched, the tapes of its members, and the order of their turns.
//
// The user's runtime makes and schedules the threads. `current` is a thread-local variable of the
// derivative's, which says what member the thread is.
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "team.h"

// Launching

// The size is 0 outside all teams. The thread is in company if it is over 1 here or further out.
typedef struct { int wanted, index, size; bool in_company; } Thread;
_Thread_local Thread thread NAMED("team.thread");

DEFINE("team.want", INLINE void want(int size)) { thread.wanted = size; }

DEFINE("team.want_otherwise", INLINE void want_otherwise(int size)) {
  if (thread.wanted <= 0) thread.wanted = size;
}

// Of two teams inside each other only one has several members, so no update is shared unknown to it.
DEFINE("team.room", INLINE int room(void)) {
  return thread.in_company || thread.wanted <= 0 ? 1 : thread.wanted;
}

DEFINE("team.expect_no_nest", INLINE void expect_no_nest(int level, int most_levels)) {
  stop_if(thread.in_company && thread.wanted > 1 && level && level < most_levels,
          "gradalog: a differentiated function has a parallel region inside another, and nested "
          "parallelism is on; set OMP_MAX_ACTIVE_LEVELS=1\n");
}

// The emitter answers the calls in a loop that is redone.
DEFINE("team.must_repeat", INLINE int must_repeat(void)) { return 0; }
DEFINE("team.had_to_repeat", INLINE int had_to_repeat(void)) { return 0; }

DEFINE("team.index", INLINE int own_index(void)) { return thread.index; }

DEFINE("team.size", INLINE int own_size(void)) { return thread.size ?: 1; }

DEFINE("team.expect_own", INLINE void expect_own(int size)) {
  stop_if(size > 1 && !thread.size,
          "gradalog: a differentiated function shares work with a parallel region that is outside "
          "it; differentiate a function that holds the whole region\n");
}

typedef struct { void (*run)(void *); void *arguments; bool in_company; } Job;
typedef void Launcher(int size, void (*start)(void *, int index, int size), void *job);

static void start(void *given, int index, int size) {
  Job *job = given;
  Thread before = thread;
  thread = (Thread){0, index, size, size > 1 || job->in_company};
  job->run(job->arguments);
  thread = before;
}

DEFINE("team.launch", void launch(Launcher *launcher, void (*run)(void *), void *arguments)) {
  int size = room();
  thread.wanted = 0;
  launcher(size, start, &(Job){run, arguments, thread.in_company});
}

// Tapes

// Deferred calls are made oldest first, so the later marks are already gone.
static void rewind_helper(void *block, void *detail) {
  Tape *helper = block;
  Mark *mark = detail;
  if (helper->runs <= mark->runs) return;
  rewind_tape(helper, (Tape *)mark->fields);
  helper->runs = mark->runs;
}

// A team may have room for many more members than it gets, so their tapes are found as they come.
static void find_tapes(Team *team, int count) {
  for (; team->members->tape && team->tapes < count; team->tapes++) {
    Member *member = &team->members[team->tapes];
    Tape *last = member[-1].tape;
    if (!last->helper) (last->helper = create_tape())->leader = team->members->tape;
    member->tape = last->helper;
    memcpy(member->mark.fields, member->tape, sizeof member->mark.fields);
    if (team->may_rewind) member->mark.runs = member->tape->runs++;
  }
}

// One run of a team

enum { SIZE_BITS = 16 };

// `tape` is null if there is none. It `may_rewind` in reverse mode.
DEFINE("team.open", NOINLINE Team *open_team(Member **current, Tape *tape, bool may_rewind)) {
  int count = room();
  size_t bytes = sizeof(Team) + count * sizeof(Member);
  Team *team = aligned_alloc(_Alignof(Team), bytes);
  stop_if(!team || count >> SIZE_BITS, NO_ROOM_FOR_TEAM);
  memset(team, 0, bytes);
  team->room = count, team->outer = *current;
  team->members->tape = tape, team->tapes = 1, team->may_rewind = may_rewind;
  find_tapes(team, MIN(count, 2));  // A tape that has a helper takes its lock.
  return team;
}

// Gives what the reverse sweep must know to `reopen` it.
DEFINE("team.close", NOINLINE uint64_t close_team(Team *team)) {
  uint64_t record = team->turn << SIZE_BITS | team->size;
  Tape *leader = team->members->tape;
  for (Member *each = team->members + 1; team->may_rewind && each < team->members + team->tapes; each++)
    defer(each->tape, leader, rewind_helper, memcpy(take(leader, sizeof(Mark)), &each->mark, sizeof(Mark)));
  free(team);
  return record;
}

DEFINE("team.reopen", NOINLINE Team *reopen(Member **current, uint64_t record)) {
  int size = record & ((1 << SIZE_BITS) - 1);
  want(size);
  Team *team = open_team(current, NULL, false);
  team->turn = record >> SIZE_BITS, team->size = size, team->is_exact = true;
  return team;
}

// Gives the member's tape, which stands in for `shared`.
DEFINE("team.join", NOINLINE Tape *join(Team *team, Tape *shared, Member **current)) {
  stop_if(team->is_exact && team->size != thread.size,
          "gradalog: the reverse of a parallel region got another number of threads than its first "
          "run; switch OMP_DYNAMIC off, and run both halves outside other regions\n");
  Member *member = &team->members[thread.index];
  member->team = team, member->size = thread.size;
  if (!team->is_exact) {
    take_lock(&team->claims_are_locked);
    team->size = MAX(team->size, thread.index + 1);
    find_tapes(team, team->size);
    drop_lock(&team->claims_are_locked);
  }
  *current = in_company(&team->outer) ?: member;
  return member->tape;
}

DEFINE("team.leave", NOINLINE void leave(Team *team, Member **current)) {
  free(team->members[thread.index].pages);
  *current = team->outer;
}

// Tells one call of a derivative from all others, for the members to set their own variables up.
uint64_t calls NAMED("team.calls");

DEFINE("team.new_call", INLINE uint64_t new_call(void)) {
  return __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
}

// Turns. A ticket of 0 is none.

DEFINE("team.ticket", uint64_t ticket(Member **current)) {
  Member *member = in_company(current);
  return member ? __atomic_add_fetch(&member->team->turn, 1, __ATOMIC_ACQ_REL) : 0;
}

static bool is_due(Team *team, uint64_t ticket) {
  return __atomic_load_n(&team->turn, __ATOMIC_SEQ_CST) == ticket;
}

// Only one member can go on, so where there are more than processors the others must sleep.
DEFINE("team.await", void await(Member **current, uint64_t ticket)) {
  if (!ticket) return;
  Team *team = (*current)->team;
  for (unsigned tries = 0; tries < PAUSES; wait_a_little(&tries))
    if (is_due(team, ticket)) return;
  Berth *berth = &team->berths[ticket % BERTHS];
  while (!is_due(team, ticket)) {
    struct timespec limit = {time(NULL) + 2};
    int is_late = 0;
    pthread_mutex_lock(&berth->lock.mutex);
    __atomic_add_fetch(&berth->sleepers, 1, __ATOMIC_SEQ_CST);
    while (!is_late && !is_due(team, ticket))
      is_late = pthread_cond_timedwait(&berth->bell.condition, &berth->lock.mutex, &limit);
    __atomic_sub_fetch(&berth->sleepers, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&berth->lock.mutex);
    if (is_late) sched_yield();  // Under Python, a member learns there that another has failed.
  }
}

DEFINE("team.pass", void pass(Member **current, uint64_t ticket)) {
  if (!ticket) return;
  Team *team = (*current)->team;
  __atomic_store_n(&team->turn, ticket - 1, __ATOMIC_SEQ_CST);
  Berth *berth = &team->berths[(ticket - 1) % BERTHS];
  if (!__atomic_load_n(&berth->sleepers, __ATOMIC_SEQ_CST)) return;
  pthread_mutex_lock(&berth->lock.mutex);
  pthread_cond_broadcast(&berth->bell.condition);
  pthread_mutex_unlock(&berth->lock.mutex);
}

// For what one member does for all

// A barrier. Tells whether this is the first member.
DEFINE("team.gather", NOINLINE bool gather(Member **current)) {
  if (thread.size < 2) return true;
  Team *team = (*current)->team;
  unsigned before = __atomic_load_n(&team->gatherings, __ATOMIC_RELAXED), tries = 0;
  if (__atomic_add_fetch(&team->gathered, 1, __ATOMIC_ACQ_REL) == (unsigned)thread.size) {
    __atomic_store_n(&team->gathered, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&team->gatherings, before + 1, __ATOMIC_RELEASE);
  }
  while (__atomic_load_n(&team->gatherings, __ATOMIC_ACQUIRE) == before) wait_a_little(&tries);
  return !thread.index;
}

// The barrier that follows it. Gives all members the first one's message.
DEFINE("team.broadcast", NOINLINE uint64_t broadcast(Member **current, uint64_t message)) {
  if (thread.size < 2) return message;
  if (!thread.index) (*current)->team->message = message;
  gather(current);
  return (*current)->team->message;
}

// The lock under which a value and its derivative change together. Its holder may take it again.

DEFINE("team.lock", void lock(Member **current)) {
  Member *member = in_company(current);
  if (member && !member->lock_depth++) take_lock(&member->team->is_locked);
}

DEFINE("team.unlock", void unlock(Member **current)) {
  Member *member = in_company(current);
  if (member && !--member->lock_depth) drop_lock(&member->team->is_locked);
}
