// Reductions and products that are worked in the type WIDE. This is included once for each.

/** One part of a number of any type. */
HELPER WIDE OWN(part)(const char *at, int code, Index size, int which) {
  if (which && !is_complex(code)) return 0;
  if (part_code(code) == FLOAT) return ((const float *)at)[which];
  if (part_code(code) == DOUBLE) return ((const double *)at)[which];
  if (sizeof(WIDE) > 8 && part_code(code) == EXTENDED) return ((const long double *)at)[which];
  if (sizeof(WIDE) > 8 && part_code(code) == QUADRUPLE) return ((const WIDE *)at)[which];
  SUPPORTED(code < FIRST_REAL && size <= 8, "products with numbers of this type");
  return size == 1 ? *(signed char *)at : size == 2 ? *(short *)at : size == 4 ? *(int *)at : *(Index *)at;
}

HELPER void OWN(put)(char *to, int code, WIDE real, WIDE imaginary) {
  if (part_code(code) == FLOAT) *(float *)to = real;
  else *(WIDE *)to = real;
  if (code == FLOAT + TO_COMPLEX) ((float *)to)[1] = imaginary;
  else if (is_complex(code)) ((WIDE *)to)[1] = imaginary;
}

#define PART(d, code, i, which) OWN(part)(element(OF(d), rank_of(OF(d)), i), code, size_of(OF(d)), which)

// A power of two keeps the squares in range, and has no derivative.
HELPER WIDE OWN(norm)(int code, ARRAY(d), Index first, Lines lines) {
  WIDE largest = 0, sum = 0;
  for (Index j = 0; j < lines.length; j++) {
    WIDE x = PART(d, code, first + j * lines.step, 0);
    if (x > largest || -x > largest) largest = x < 0 ? -x : x;
  }
  WIDE scale = largest > 0x1p400 ? 0x1p-600 : largest < 0x1p-400 ? 0x1p600 : 1;
  for (Index j = 0; j < lines.length; j++) {
    WIDE scaled = scale * PART(d, code, first + j * lines.step, 0);
    sum += scaled * scaled;
  }
  if (sizeof(WIDE) == 8) return __builtin_sqrt(sum) / scale;
  return __builtin_sqrtl(sum) / scale;
}

HELPER void OWN(add)(WIDE *total, WIDE *error, WIDE x) {
  WIDE term = x - *error, sum = *total + term;
  *error = __builtin_isfinite(sum) ? (sum - *total) - term : 0;
  *total = sum;
}

/** As in the runtime, a sum is compensated, and an extreme passes over NaN. */
HELPER void OWN(reduce)(int how, char *to, int code, ARRAY(d), ARRAY(mask), Index first, Lines lines) {
  if (how == NORM2) return OWN(put)(to, code, OWN(norm)(code, OF(d), first, lines), 0);
  WIDE real = how == SUM ? 0 : how == PRODUCT ? 1 : how == MAXVAL ? -HUGE(code) : HUGE(code);
  WIDE imaginary = 0, errors[2] = {0, 0};
  bool empty = 1;
  for (Index j = 0, i = first; j < lines.length; j++, i += lines.step) {
    if (!is_chosen(OF(mask), i)) continue;
    WIDE x = PART(d, code, i, 0), y = PART(d, code, i, 1), old = real;
    if (how == SUM) OWN(add)(&real, errors, x), OWN(add)(&imaginary, errors + 1, y);
    else if (how == PRODUCT && !is_complex(code)) real *= x;
    else if (how == PRODUCT) real = old * x - imaginary * y, imaginary = old * y + imaginary * x;
    else if (empty || real != real || (how == MAXVAL ? x > real : x < real)) real = x;
    empty = 0;
  }
  OWN(put)(to, code, real, imaginary);
}

/** Of `length` elements of `x`, `step` apart, and as many consecutive ones of `y`. */
HELPER void OWN(dot)(char *to, int code, bool conjugates, Index length, ARRAY(x), Index x_first, Index step,
                     ARRAY(y), Index y_first) {
  WIDE real = 0, imaginary = 0;
  for (Index j = 0; j < length; j++) {
    Index left = x_first + j * step, right = y_first + j;
    WIDE a = PART(x, code_of(OF(x)), left, 0), c = PART(y, code_of(OF(y)), right, 0);
    WIDE b = PART(x, code_of(OF(x)), left, 1), d = PART(y, code_of(OF(y)), right, 1);
    if (conjugates) b = -b;
    if (is_complex(code)) real += a * c - b * d, imaginary += a * d + b * c;
    else real += a * c;
  }
  OWN(put)(to, code, real, imaginary);
}

#undef WIDE
#undef OWN
#undef HUGE
