// Input ends the derivative of each real that it reads, but may leave an item as it was. So the
// reals are moved aside first, and a NaN of our own shows which have not been read.

#define UNREAD 0x7ff5a3c1u // a NaN as a float, and repeated as a double

/** The reals of `count` elements: their number and the size of each. */
HELPER Index reals_in(Index count, int code) {
  return code < FIRST_REAL || code > LAST_COMPLEX ? 0 : code < FIRST_COMPLEX ? count : 2 * count;
}
HELPER Index real_size(int code, Index size) { return code < FIRST_COMPLEX ? size : size / 2; }

HELPER void hide_elements(char *at, char *aside, Index count, ELEMENTS) {
  for_each(method_hide(is), at, aside, count, SAME);
  Index reals = reals_in(count, code), each = real_size(code, size);
  SUPPORTED(!reals || each == 4 || each == 8, "the input of such reals in a namelist or a derived type");
  for (Index i = 0; i < reals; i++) {
#define HIDE(T, bits) ((T *)aside)[i] = ((T *)at)[i], ((T *)at)[i] = __builtin_bit_cast(T, bits)
    if (each == 4) HIDE(float, UNREAD);
    else HIDE(double, UNREAD * 0x100000001ull);
  }
}

HELPER void restore_elements(char *at, char *aside, Index count, ELEMENTS) {
  for_each(method_restore(is), at, aside, count, SAME);
  for (Index i = 0, reals = reals_in(count, code); i < reals; i++) {
#define RESTORE(T, Bits, bits) \
  { if (__builtin_bit_cast(Bits, ((T *)at)[i]) == bits) ((T *)at)[i] = ((T *)aside)[i]; }
    if (real_size(code, size) == 4) RESTORE(float, unsigned, UNREAD)
    else RESTORE(double, unsigned long long, UNREAD * 0x100000001ull)
  }
}
