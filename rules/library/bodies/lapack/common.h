// What the bodies of LAPACK's primitives share, whatever the type of their elements.
#include "../blas/common.h"

#define LAPACK_PRIMITIVE(name) OURS(LAPACK_FILE "." TYPED(name))
#define BODY(name, role, ...)                                                                      \
  INLINE void F(name##_##role)(__VA_ARGS__) LAPACK_PRIMITIVE(#name "." #role);                     \
  void F(name##_##role)(__VA_ARGS__)

#define ILLEGAL_ARGUMENT "gradalog: a routine of LAPACK is given an illegal argument\n"

// As the size of a workspace: the caller asks for the best one, or leaves it to us.
#define QUERY (-1)
#define ANY_ROOM (1L << 62)
// In its place, for the SVD's adjoint: no code that follows uses the values.
#define VECTORS_ONLY (-2)

// Why some numbers that a routine leaves have no derivative. With BACKWARDS, they are adjoints.
enum {
  BACKWARDS = 1, UNFINISHED = 2, REPEATED = 4, NULL_SPACE = 6, IDLE_REFLECTOR = 8, NO_DIRECTION = 10
};
static const char *const NO_DERIVATIVE[] = {
    [UNFINISHED] = "gradalog: the result depends on factors that have no derivative, since the "
                   "matrix is singular or not positive definite; use none where LAPACK fails\n",
    [REPEATED] = "gradalog: the result depends on a vector of a repeated eigenvalue, or of a "
                 "repeated or zero singular value, which has no derivative; use only the values\n",
    [NULL_SPACE] = "gradalog: the result depends on singular vectors past min(m, n), which are "
                   "not unique and have no derivative; use only the first min(m, n)\n",
    [IDLE_REFLECTOR] = "gradalog: the result depends on a tau of `geqrf` that is 0, where it "
                       "jumps and has no derivative; form Q with `orgqr`\n",
    [NO_DIRECTION] = "gradalog: the result depends on a reflection or a rotation that Eigen makes "
                     "from zeros, which has no derivative; use a decomposition that pivots\n",
};

// Whether a reverse sweep may find adjoints in these bytes, from code that runs after this call.
bool gets_adjoints(const void *, long size) __asm__("gradalog.gets_adjoints")
    __attribute__((const, nothrow));
#define GETS_ADJOINTS(a) gets_adjoints((a).data, (a).columns * (a).distance * sizeof *(a).data)

// The rows that were swapped. Each is one or two words, as the library's integers are.
typedef struct { long words; int *data; } Pivots;

static INLINE Pivots pivots_at(long count, const void *data) {
  return (Pivots){MAX(count, 0) << is_wide(), (int *)data};
}

static INLINE void set_integer(int *place, long number) {
  place[0] = number;
  if (is_wide()) place[1] = number >> 32;
}

// The jobs of gesvd for U and for V', from its own two or from that of gesdd and 0.
static INLINE long left_job(long job, long other_job, long m, long n) {
  return !other_job && job == 'o' && m < n ? 's' : job;
}
static INLINE long right_job(long job, long other_job, long m, long n) {
  return other_job ? other_job : job == 'o' && m >= n ? 's' : job;
}
