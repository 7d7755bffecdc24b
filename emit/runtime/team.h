// What team.c shares with claims.c.
#include <pthread.h>

#include "tape.h"

typedef struct Team Team;
typedef struct Claim Claim;
typedef struct { char fields[offsetof(Tape, tracked)]; uint32_t runs; } Mark;

typedef struct {
  _Alignas(64) Team *team;
  Tape *tape;
  int size;             // of the team
  int lock_depth;
  Claim *claims;        // those of the loop that it is reversing
  size_t claim_count;
  char *start, *end;    // what it has to itself for a moment
  struct Pages *pages;
  Mark mark;            // of its tape, as the team found it
} Member;

// Where members sleep until their turn. All zeros are a fresh one. The output may be for a processor
// whose types are larger than here.
typedef struct {
  union { pthread_mutex_t mutex; char bytes[64]; } lock;
  union { pthread_cond_t condition; char bytes[56]; } bell;
  unsigned sleepers;
} Berth;
enum { BERTHS = 16 };

struct Team {
  _Alignas(64) uint64_t turn;  // the last ticket that was taken, or the next that is to be passed
  _Alignas(64) bool is_locked, claims_are_locked;
  unsigned gathered, gatherings;
  uint64_t message;     // from the first member, at the last gathering
  int room;             // for so many members
  int size;
  int tapes;            // so many members have theirs
  bool may_rewind;
  bool is_exact;        // its size must be its room
  Member *outer;        // the one that this team runs inside, and stands for
  Berth berths[BERTHS];
  Member members[];
};

static inline Member *in_company(Member **current) {
  return *current && (*current)->size > 1 ? *current : NULL;
}

#define NO_ROOM_FOR_TEAM "gradalog: out of memory for a team of threads\n"
