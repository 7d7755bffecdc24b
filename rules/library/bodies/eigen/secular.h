// The singular values of a diagonal matrix with a full first column, for BDCSVD. Eigen's own search
// may end by bisection, which has the slope of its bracket and not that of the root.

typedef struct { T *data; long size; } F(array);
typedef struct { long *data; char one_row; long size; } F(indices);

// 1 + the sum of z^2 / (d^2 - s^2), at s = shift + mu, and its slope times mu.
typedef struct { T value, slope; } F(secular_point);
static INLINE F(secular_point) F(secular)(const T *z, const T *d, const F(indices) *kept, T shift, T mu) {
  F(secular_point) at = {1, 0};
  for (long i = 0; i < kept->size; i++) {
    long j = kept->data[i];
    T gap = (d[j] - shift) - mu, sum = d[j] + shift + mu, term = z[j] / gap * (z[j] / sum);
    at.value += term, at.slope += term * (mu / gap - mu / sum);
  }
  return at;
}

// Each root is given as its distance `mu` from the nearer diagonal element, which keeps it exact.
KERNEL(void, secular_roots, long, long, long, long, long, void *, const F(array) *column,
       const F(array) *diagonal, const F(indices) *kept, F(array) *values, F(array) *shifts,
       F(array) *mus) {
  const T *z = column->data, *d = diagonal->data;
  long n = column->size, last = n - 1;
  while (last > 0 && z[last] == 0) last--;
  for (long k = 0; k < n; k++) {
    T shift = k ? d[k] : z[0], mu = 0;
    if (z[k] != 0 && last > 0) {
      // The root lies between this pole and the next, or within the column's norm of the last.
      T far = 0;
      shift = d[k];
      if (k == last) {
        for (long j = 0; j <= last; j++) far += ABS(z[j]);
      } else {
        long next = k + 1;
        while (z[next] == 0) next++;
        far = (d[next] - d[k]) / 2;
        if (F(secular)(z, d, kept, shift, far).value <= 0) shift = d[next], far = -far;
      }
      T near = 0;
      for (int found = 0; found < 30 && (mu = (near + far) / 2) / 2 != 0; found += near != 0)
        if ((F(secular)(z, d, kept, shift, mu).value > 0) == (far > 0)) far = mu;
        else near = mu;
      // Newton's first step gives the last bits. The others forget the slopes of the start.
      for (int step = 0; step < 3; step++) {
        F(secular_point) at = F(secular)(z, d, kept, shift, mu);
        mu -= mu * (at.value / at.slope);
      }
    }
    values->data[k] = shift + mu, shifts->data[k] = shift, mus->data[k] = mu;
  }
}
