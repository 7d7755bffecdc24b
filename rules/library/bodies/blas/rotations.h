// Plane rotations, as code that is differentiated like any other.

// Each pair (x, y) is multiplied by the matrix [h11 h12; h21 h22].
static INLINE void F(turn)(Matrix x, Matrix y, T h11, T h12, T h21, T h22) {
  FOR_STORED(x, i, j) {
    T *first = F(stored)(x, i, j), *second = F(stored)(y, i, j), a = *first, b = *second;
    *second = h21 * a + h22 * b, *first = h11 * a + h12 * b;
  }
}

// The flag in h[0] says which elements of the matrix are stored after it, and which are 1 or -1.
static INLINE void F(rotm)(Matrix x, Matrix y, const T *h) {
  if (h[0] == -2) return;
  bool has_diagonal = h[0] != 0, has_corners = h[0] <= 0;
  F(turn)(x, y, has_diagonal ? h[1] : 1, has_corners ? h[3] : 1, has_corners ? h[2] : -1,
          has_diagonal ? h[4] : 1);
}

static INLINE void F(rotg)(T *a, T *b, T *c, T *s) {
  bool is_flat = ABS(*a) > ABS(*b);
  T length = __builtin_hypot(*a, *b), r = (is_flat ? *a : *b) < 0 ? -length : length;
  T cosine = r == 0 ? 1 : *a / r, sine = r == 0 ? 0 : *b / r;
  *a = r, *c = cosine, *s = sine;
  *b = r == 0 ? 0 : is_flat ? sine : cosine != 0 ? 1 / cosine : 1;
}

// Brings a weight within 2^-24 and 2^24, and gives the factor that its row gets for that.
static INLINE T F(rescale)(T *weight) {
  T factor = 1;
  while (*weight != 0 && ABS(*weight) <= 0x1p-24) *weight *= 0x1p24, factor *= 0x1p-12;
  while (__builtin_isfinite(*weight) && ABS(*weight) >= 0x1p24)
    *weight *= 0x1p-24, factor *= 0x1p12;
  return factor;
}

static INLINE void F(rotmg)(T *d1, T *d2, T *x1, T y1, T *h) {
  T first = *d1 * *x1, second = *d2 * y1, flag = -1, h11 = 0, h12 = 0, h21 = 0, h22 = 0, u = 0;
  if (*d1 >= 0 && second == 0) return (void)(h[0] = -2);
  if (*d1 >= 0 && ABS(first * *x1) > ABS(second * y1))
    flag = 0, h11 = h22 = 1, h12 = second / first, h21 = -y1 / *x1, u = 1 - h12 * h21;
  else if (*d1 >= 0 && second * y1 >= 0)
    flag = 1, h12 = 1, h21 = -1, h11 = first / second, h22 = *x1 / y1, u = 1 + h11 * h22;
  if (!(u > 0)) {
    h[0] = -1, h[1] = h[2] = h[3] = h[4] = *d1 = *d2 = *x1 = 0;
    return;
  }
  if (flag == 1) SWAP(T, *d1, *d2);
  *d1 /= u, *d2 /= u;
  T upper = F(rescale)(d1), lower = F(rescale)(d2);
  *x1 = (flag == 1 ? y1 : *x1) * u * upper;
  h[0] = flag = upper != 1 || lower != 1 ? -1 : flag;
  if (flag != 0) h[1] = h11 * upper, h[4] = h22 * lower;
  if (flag != 1) h[2] = h21 * lower, h[3] = h12 * upper;
}
