// What stands in for the routines of Fortran's interface. A caller's integer may have 32 or 64
// bits, and its first half serves.
#define SUBSTITUTE(name, ...)                                                                      \
  DEFINE_SUBSTITUTE(TYPED(#name), void F(name##_substitute)(__VA_ARGS__, int *info))
#define RETURN(value) return set_integer(info, value)
#define Integer const int *
#define Option const char *
#define N(n) ((long)*(n))
#define LAID(form) (form)

#include "workspaces.h"
#include "substitutes.h"
