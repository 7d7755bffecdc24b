// The macros of substitutes.h for routines that take a workspace. Only its first element is used,
// for the best size.
#define WITH_WORK 1
#define WORK , T *work, Integer lwork
#define ROOM room
#define ANSWER(best)                                                                               \
  long room = N(lwork);                                                                            \
  *work = best;                                                                                    \
  if (room == QUERY) RETURN(0)
#define REJECT_NAN(a, place)
