// What team.c shares with claims.c.
#include "runtime.h"

typedef struct Team Team;
typedef struct Claim Claim;

typedef struct {
  _Alignas(64) Team *team;
  Tape *tape;
  int size;             // of the team
  int lock_depth;
  Claim *claims;        // those of the loop that it is reversing
  size_t claim_count;
  char *start, *end;    // what it has to itself for a moment
  struct Pages *pages;
} Member;

struct Team {
  _Alignas(64) uint64_t turn;  // the last ticket that was taken, or the next that is to be passed
  _Alignas(64) bool is_locked, claims_are_locked;
  unsigned gathered, gatherings;
  uint64_t message;     // from the first member, at the last gathering
  int room;             // for so many members
  int size;
  bool is_exact;        // its size must be its room
  Member *outer;        // the one that this team runs inside, and stands for
  Member members[];
};

static inline Member *in_company(Member **current) {
  return *current && (*current)->size > 1 ? *current : NULL;
}

#define NO_ROOM_FOR_TEAM "gradalog: out of memory for a team of threads\n"
