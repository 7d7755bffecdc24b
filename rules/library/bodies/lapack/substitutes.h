// The functions that stand in for the library's. The interface says how it passes each argument:
//
//   SUBSTITUTE(name, ...)     the head of a function, and RETURN(info) its end
//   Integer, Option, N(n)     the types, and the value of either
//   LAID(form)                a form in the call's layout
//   WORK, ANSWER(best), ROOM  the parameters for a workspace, the reply to a query, and its size
//   WITH_WORK                 whether it has those parameters
//   REJECT_NAN(a, place)      the reply to a NaN in this argument
#define MATRIX(a) T *a, Integer ld##a
#define LETTER(option) (N(option) | 32)
#define GRID(m, n, a) F(matrix)(LAID(GENERAL), N(m), N(n), a, N(ld##a))
#define HALF(a) F(matrix)(LAID(triangle_of(N(part))), N(n), N(n), a, N(ld##a))

SUBSTITUTE(getrf, Integer m, Integer n, MATRIX(a), void *pivots) {
  REJECT_NAN(GRID(m, n, a), 4);
  RETURN(F(gesv)(GRID(m, n, a), pivots, NO_MATRIX));
}

SUBSTITUTE(getrs, Option turn, Integer n, Integer count, MATRIX(a), void *pivots, MATRIX(b)) {
  REJECT_NAN(GRID(n, n, a), 5);
  REJECT_NAN(GRID(n, count, b), 8);
  RETURN(F(getrs)(operation_of(N(turn)), GRID(n, n, a), pivots, GRID(n, count, b)));
}

SUBSTITUTE(gesv, Integer n, Integer count, MATRIX(a), void *pivots, MATRIX(b)) {
  REJECT_NAN(GRID(n, n, a), 4);
  REJECT_NAN(GRID(n, count, b), 7);
  RETURN(F(gesv)(GRID(n, n, a), pivots, GRID(n, count, b)));
}

SUBSTITUTE(getri, Integer n, MATRIX(a), void *pivots WORK) {
  REJECT_NAN(GRID(n, n, a), 3);
  ANSWER(F(getri_room)(N(n)));
  RETURN(F(getri)(GRID(n, n, a), pivots, ROOM));
}

SUBSTITUTE(potrf, Option part, Integer n, MATRIX(a)) {
  REJECT_NAN(HALF(a), 4);
  RETURN(F(posv)(HALF(a), NO_MATRIX));
}

SUBSTITUTE(potrs, Option part, Integer n, Integer count, MATRIX(a), MATRIX(b)) {
  REJECT_NAN(HALF(a), 5);
  REJECT_NAN(GRID(n, count, b), 7);
  RETURN(F(potrs)(HALF(a), GRID(n, count, b)));
}

SUBSTITUTE(posv, Option part, Integer n, Integer count, MATRIX(a), MATRIX(b)) {
  REJECT_NAN(HALF(a), 5);
  REJECT_NAN(GRID(n, count, b), 7);
  RETURN(F(posv)(HALF(a), GRID(n, count, b)));
}

SUBSTITUTE(potri, Option part, Integer n, MATRIX(a)) {
  REJECT_NAN(HALF(a), 4);
  RETURN(F(potri)(HALF(a)));
}

SUBSTITUTE(trtrs, Option part, Option turn, Option unit, Integer n, Integer count, MATRIX(a),
           MATRIX(b)) {
  Matrix triangle = F(toggled)(HALF(a), diagonal_of(N(unit)));
  REQUIRE(!(diagonal_of(N(unit)) & INVALID));
  REJECT_NAN(triangle, 7);
  REJECT_NAN(GRID(n, count, b), 9);
  RETURN(F(trtrs)(operation_of(N(turn)), triangle, GRID(n, count, b)));
}

SUBSTITUTE(gtsv, Integer n, Integer count, T *below, T *main, T *above, MATRIX(b)) {
  REJECT_NAN(GRID(n, count, b), 7);
  REJECT_NAN(F(vector)(N(n), main), 5);
  REJECT_NAN(F(vector)(N(n) - 1, below), 4);
  REJECT_NAN(F(vector)(N(n) - 1, above), 6);
  RETURN(F(gtsv)(below, main, above, GRID(n, count, b)));
}

SUBSTITUTE(geqrf, Integer m, Integer n, MATRIX(a), T *tau WORK) {
  REJECT_NAN(GRID(m, n, a), 4);
  ANSWER(F(geqrf_room)(N(m), N(n)));
  RETURN(F(geqrf)(GRID(m, n, a), tau, ROOM));
}

SUBSTITUTE(orgqr, Integer m, Integer n, Integer k, MATRIX(a), T *tau WORK) {
  REJECT_NAN(GRID(m, n, a), 5);
  REJECT_NAN(F(vector)(N(k), tau), 7);
  ANSWER(F(orgqr_room)(N(m), N(n), N(k)));
  RETURN(F(orgqr)(GRID(m, n, a), N(k), tau, ROOM));
}

SUBSTITUTE(gels, Option turn, Integer m, Integer n, Integer count, MATRIX(a), MATRIX(b) WORK) {
  Matrix sides = F(matrix)(LAID(GENERAL), MAX(N(m), N(n)), N(count), b, N(ldb));
  REJECT_NAN(GRID(m, n, a), 6);
  REJECT_NAN(sides, 8);
  ANSWER(F(gels_room)(LETTER(turn), N(m), N(n), N(count)));
  RETURN(F(gels)(operation_of(N(turn)), GRID(m, n, a), sides, ROOM));
}

SUBSTITUTE(syev, Option job, Option part, Integer n, MATRIX(a), T *w WORK) {
  REJECT_NAN(HALF(a), 5);
  ANSWER(F(eigen_room)(LETTER(job), 0, N(n)));
  RETURN(F(syev)(LETTER(job), 0, HALF(a), w, ROOM));
}

#if WITH_WORK
SUBSTITUTE(syevd, Option job, Option part, Integer n, MATRIX(a), T *w WORK, int *integers,
           Integer count) {
  long needed = F(syevd_integers)(LETTER(job), N(n)), given = N(count);
  long room = given == QUERY ? QUERY : N(lwork);
  REQUIRE(room == QUERY || given >= needed);
  *work = F(eigen_room)(LETTER(job), 1, N(n)), set_integer(integers, needed);
  RETURN(room == QUERY ? 0 : F(syev)(LETTER(job), 1, HALF(a), w, room));
}
#else
SUBSTITUTE(syevd, Option job, Option part, Integer n, MATRIX(a), T *w) {
  REJECT_NAN(HALF(a), 5);
  RETURN(F(syev)(LETTER(job), 1, HALF(a), w, ROOM));
}
#endif

SUBSTITUTE(gesvd, Option job, Option other_job, Integer m, Integer n, MATRIX(a), T *s, MATRIX(u),
           MATRIX(vt) WORK) {
  REJECT_NAN(GRID(m, n, a), 6);
  ANSWER(F(svd_room)(LETTER(job), LETTER(other_job), N(m), N(n)));
  RETURN(F(gesvd)(LETTER(job), LETTER(other_job), GRID(m, n, a), s, u, N(ldu), vt, N(ldvt), ROOM));
}

SUBSTITUTE(gesdd, Option job, Integer m, Integer n, MATRIX(a), T *s, MATRIX(u), MATRIX(vt) WORK
#if WITH_WORK
           , void *integers
#endif
) {
  REJECT_NAN(GRID(m, n, a), 5);
  ANSWER(F(svd_room)(LETTER(job), 0, N(m), N(n)));
  RETURN(F(gesvd)(LETTER(job), 0, GRID(m, n, a), s, u, N(ldu), vt, N(ldvt), ROOM));
}
