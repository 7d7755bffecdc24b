// The routines of the user's library that the primitives call. A library with 32-bit integers finds
// the same numbers in the first half of ours.
#ifndef ROUTINE
#define ROUTINE(name, ...)                                                                         \
  void F(name##_routine)(__VA_ARGS__, long *info, size_t, size_t) __asm__(SYMBOL(TYPED(#name)))    \
      __attribute__((nothrow))
#define INTEGER const long *
#define OPTION const char *
#define ARRAY T *, INTEGER
#define AS_INTEGER(n) &(long){n}
#define AS_OPTION(letter) &(char){(letter) & ~32}
#define AS_ARRAY(data, size) (data), AS_INTEGER(size)
#define AS_MATRIX(a) AS_ARRAY((a).data, MAX((a).distance, 1))

// Gives `info`.
#define CALL(name, ...)                                                                            \
  ({                                                                                               \
    long reported = 0;                                                                             \
    F(name##_routine)(__VA_ARGS__, &reported, 1, 1);                                               \
    stop_if((int)reported < 0, ILLEGAL_ARGUMENT);                                                  \
    reported;                                                                                      \
  })

// For a query: a matrix of this height, which is not read, and the place for the answer.
#define UNREAD(rows) AS_ARRAY(&(T){0}, MAX(rows, 1))
#define ASKING(best) AS_ARRAY(&(best), QUERY)

// A float may have rounded the best size down.
#define ROOM_OR(room, best) ((room) == ANY_ROOM ? (best) * 1025 / 1024 : (room))
#endif

ROUTINE(getrf, INTEGER, INTEGER, ARRAY, int *);
ROUTINE(getri, INTEGER, ARRAY, long *, ARRAY);
ROUTINE(potrf, OPTION, INTEGER, ARRAY);
ROUTINE(geqrf, INTEGER, INTEGER, ARRAY, T *, ARRAY);
ROUTINE(orgqr, INTEGER, INTEGER, INTEGER, ARRAY, T *, ARRAY);
ROUTINE(gels, OPTION, INTEGER, INTEGER, INTEGER, ARRAY, ARRAY, ARRAY);
ROUTINE(syev, OPTION, OPTION, INTEGER, ARRAY, T *, ARRAY);
ROUTINE(syevd, OPTION, OPTION, INTEGER, ARRAY, T *, ARRAY, long *, INTEGER);
ROUTINE(gesvd, OPTION, OPTION, INTEGER, INTEGER, ARRAY, T *, ARRAY, ARRAY, ARRAY);
ROUTINE(gesdd, OPTION, INTEGER, INTEGER, ARRAY, T *, ARRAY, ARRAY, ARRAY, long *);

long F(getri_room)(long n) {
  T best = 0;
  CALL(getri, AS_INTEGER(n), UNREAD(n), &(long){0}, ASKING(best));
  return best;
}

long F(geqrf_room)(long m, long n) {
  T best = 0;
  CALL(geqrf, AS_INTEGER(m), AS_INTEGER(n), UNREAD(m), &best, ASKING(best));
  return best;
}

long F(orgqr_room)(long m, long n, long k) {
  T best = 0;
  CALL(orgqr, AS_INTEGER(m), AS_INTEGER(n), AS_INTEGER(k), UNREAD(m), &best, ASKING(best));
  return best;
}

long F(gels_room)(long turn, long m, long n, long count) {
  T best = 0;
  CALL(gels, AS_OPTION(turn), AS_INTEGER(m), AS_INTEGER(n), AS_INTEGER(count), UNREAD(m),
       UNREAD(MAX(m, n)), ASKING(best));
  return best;
}

// LAPACK takes matrices in columns, so it works on a copy of one that is transposed.
static Matrix F(in_columns)(Matrix a) { return a.form & TRANSPOSED ? F(copy_of)(a) : a; }

static void F(put_back)(Matrix a, Matrix in_columns) {
  if (a.form & TRANSPOSED) F(assign)(a, in_columns), free_buffer(in_columns.data);
}
