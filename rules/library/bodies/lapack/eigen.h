// The primitive for the eigenvalues W of a symmetric A. With the job 'v', A is
// replaced by the vectors. Otherwise it stays, and the bodies find the vectors themselves.

// By divide and conquer, or by the QR algorithm.
static long F(run_eigen)(long job, long divides, long triangle, Matrix a, T *w, T *work,
                         long room) {
  if (!divides)
    return CALL(syev, AS_OPTION(job), AS_OPTION(triangle), AS_INTEGER(a.rows), AS_MATRIX(a), w,
                AS_ARRAY(work, room));
  long count = 3 + 5 * MAX(a.rows, 0), *integers = allocate_buffer(count * sizeof(long));
  long info = CALL(syevd, AS_OPTION(job), AS_OPTION(triangle), AS_INTEGER(a.rows), AS_MATRIX(a), w,
                   AS_ARRAY(work, room), integers, AS_INTEGER(count));
  return free_buffer(integers), info;
}

long F(eigen_room)(long job, long divides, long n) {
  T best = 0;
  F(run_eigen)(job, divides, 'l', F(matrix)(GENERAL, n, n, &best, n), &best, &best, QUERY);
  return best;
}

static void F(mark_failure)(Matrix values) {
  FOR_EACH(values, i, j) AT(values, i, j) = __builtin_nan("");
}

long F(eigen_primitive)(TAKES(a), TAKES(w), long job, long divides, long room) {
  room = ROOM_OR(room, F(eigen_room)(job, divides, a_rows));
  Matrix a = TAKEN(a), v = F(copy_of)(a), work = F(fresh)(GENERAL, MAX(room, 1), 1);
  long triangle = F(part)(a, LOWER).form & a.form & TRIANGULAR ? 'l' : 'u';
  long info = F(run_eigen)(job, divides, triangle, v, w_data, work.data, room);
  if (job == 'v') F(assign)(a, v);
  if (info) F(mark_failure)(TAKEN(w));
  free_buffer(v.data), free_buffer(work.data);
  return info;
}
