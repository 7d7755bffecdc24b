// refuse: buffer_too_small\.c:7: `enzyme_allocated` is 1, but the tape's buffer needs 8 bytes
extern int enzyme_allocated, enzyme_tape;
void __enzyme_reverse(void *, ...);
static void square(double *x) { *x *= *x; }

void back(double *x, double *dx, void *buffer) {
  __enzyme_reverse(square, x, dx, enzyme_allocated, 1, enzyme_tape, buffer);
}
