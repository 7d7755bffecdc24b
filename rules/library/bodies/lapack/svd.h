// The primitive for A = U S V'. A stays as it is, unless U or V' is in its
// place. The jobs are the two of gesvd, or that of gesdd and 0.

static long F(run_svd)(long job, long other_job, Matrix a, T *s, Matrix u, Matrix vt, T *work,
                       long room) {
  if (other_job)
    return CALL(gesvd, AS_OPTION(job), AS_OPTION(other_job), AS_INTEGER(a.rows),
                AS_INTEGER(a.columns), AS_MATRIX(a), s, AS_MATRIX(u), AS_MATRIX(vt),
                AS_ARRAY(work, room));
  long *integers = allocate_buffer(8 * MAX(MIN(a.rows, a.columns), 1) * sizeof(long));
  long info = 0;
  F(gesdd_routine)(AS_OPTION(job), AS_INTEGER(a.rows), AS_INTEGER(a.columns), AS_MATRIX(a), s,
                   AS_MATRIX(u), AS_MATRIX(vt), AS_ARRAY(work, room), integers, &info, 1, 1);
  stop_if((int)info < 0 && (int)info != -4, ILLEGAL_ARGUMENT);  // That one reports a NaN in A.
  return free_buffer(integers), (int)info;
}

long F(svd_room)(long job, long other_job, long m, long n) {
  T best = 0;
  Matrix a = F(matrix)(GENERAL, m, n, &best, m), vt = F(matrix)(GENERAL, n, n, &best, n);
  F(run_svd)(job, other_job, a, &best, a, vt, &best, QUERY);
  return best;
}

long F(svd_primitive)(TAKES(a), TAKES(s), TAKES(u), TAKES(vt), long job, long other_job,
                      long room) {
  Matrix a = F(copy_of)(TAKEN(a)), u = TAKEN(u), vt = TAKEN(vt);
  room = ROOM_OR(room, F(svd_room)(job, other_job, a.rows, a.columns));
  Matrix left = F(zeros)(GENERAL, a.rows, F(width)(u)), work = F(fresh)(GENERAL, MAX(room, 1), 1);
  Matrix right = F(zeros)(GENERAL, F(height)(vt), a.columns);
  long info = F(run_svd)(job, other_job, a, s_data, left, right, work.data, room);
  F(assign)(u, left_job(job, other_job, a.rows, a.columns) == 'o' ? a : left);
  F(assign)(vt, right_job(job, other_job, a.rows, a.columns) == 'o' ? a : right);
  if (info) F(mark_failure)(TAKEN(s));
  free_buffer(a.data), free_buffer(left.data), free_buffer(right.data), free_buffer(work.data);
  return info;
}
