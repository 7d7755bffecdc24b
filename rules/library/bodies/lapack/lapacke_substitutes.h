// What stands in for the routines of LAPACKE, which are built on Fortran's. A caller's 32-bit
// integers are widened on the way here.
#ifndef LAID
#define RETURN(value) return value
#define Integer long
#define Option char
#define N(n) (n)
#define LAID(form) in_layout(layout, form)

int checks_for_nan(void) __asm__(SYMBOL("get_nancheck")) __attribute__((weak, nothrow));
#endif

// The forms that end in `_work`.
#define SUBSTITUTE(name, ...)                                                                      \
  DEFINE_SUBSTITUTE(TYPED(#name "_work"), long F(name##_work)(int layout, __VA_ARGS__))
#include "workspaces.h"
#include "substitutes.h"
#undef SUBSTITUTE
#undef WITH_WORK
#undef WORK
#undef ROOM
#undef ANSWER
#undef REJECT_NAN

// The others find their own workspace, and first look for NaNs unless that is switched off.
long F(rejects)(TAKES(a)) OURS(LAPACKE_FILE "." TYPED("rejects"));
long F(rejects)(TAKES(a)) {
  Matrix a = TAKEN(a);
  if (!F(is_legal)(a) || (checks_for_nan && !checks_for_nan())) return 0;
  long found = 0;
  FOR_STORED(a, i, j) found |= F(counts)(a, i, j) & __builtin_isnan(a.data[i + j * a.distance]);
  return found;
}

#define SUBSTITUTE(name, ...)                                                                      \
  DEFINE_SUBSTITUTE(TYPED(#name), long F(name##_substitute)(int layout, __VA_ARGS__))
#define WITH_WORK 0
#define WORK
#define ROOM ANY_ROOM
#define ANSWER(best)
#define REJECT_NAN(a, place) if (F(rejects)(SPREAD(a))) return -place
#include "substitutes.h"
#undef SUBSTITUTE
#undef WITH_WORK
#undef WORK
#undef ROOM
#undef ANSWER
#undef REJECT_NAN
