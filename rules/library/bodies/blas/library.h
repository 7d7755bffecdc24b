// The routines of the user's library that the primitives call.
#ifndef ROUTINE
#define ROUTINE(name) __asm__(SYMBOL(name)) __attribute__((nothrow))
#define ARRAY T *, INTEGER
#define AS_ARRAY(data, distance) (data), AS_INTEGER(distance)
#endif

void F(axpy_routine)(INTEGER, SCALAR, ARRAY, ARRAY) ROUTINE(TYPED("axpy"));
void F(gemv_routine)(LAYOUT OPTION, INTEGER, INTEGER, SCALAR, ARRAY, ARRAY, SCALAR, ARRAY LENGTHS)
    ROUTINE(TYPED("gemv"));
void F(gemm_routine)(LAYOUT OPTION, OPTION, INTEGER, INTEGER, INTEGER, SCALAR, ARRAY, ARRAY, SCALAR,
                     ARRAY LENGTHS) ROUTINE(TYPED("gemm"));

#if !IS_COMPLEX
T F(dot_routine)(INTEGER, ARRAY, ARRAY) ROUTINE(TYPED("dot"));
T F(nrm2_routine)(INTEGER, ARRAY) ROUTINE(TYPED("nrm2"));
unsigned F(amax_routine)(INTEGER, ARRAY) ROUTINE("i" TYPED("amax"));
void F(ger_routine)(LAYOUT INTEGER, INTEGER, SCALAR, ARRAY, ARRAY, ARRAY) ROUTINE(TYPED("ger"));
void F(symv_routine)(LAYOUT OPTION, INTEGER, SCALAR, ARRAY, ARRAY, SCALAR, ARRAY LENGTHS)
    ROUTINE(TYPED("symv"));
void F(symm_routine)(LAYOUT OPTION, OPTION, INTEGER, INTEGER, SCALAR, ARRAY, ARRAY, SCALAR,
                     ARRAY LENGTHS) ROUTINE(TYPED("symm"));
void F(syrk_routine)(LAYOUT OPTION, OPTION, INTEGER, INTEGER, SCALAR, ARRAY, SCALAR, ARRAY LENGTHS)
    ROUTINE(TYPED("syrk"));
void F(trsv_routine)(LAYOUT OPTION, OPTION, OPTION, INTEGER, ARRAY, ARRAY LENGTHS)
    ROUTINE(TYPED("trsv"));
void F(trsm_routine)(LAYOUT OPTION, OPTION, OPTION, OPTION, INTEGER, INTEGER, SCALAR, ARRAY,
                     ARRAY LENGTHS) ROUTINE(TYPED("trsm"));
#endif

#if !IS_COMPLEX && !IS_SINGLE
// With 64 bits this length is negative, and else it is 1.
bool is_wide(void) {
  T one = 1;
  return F(dot_routine)(AS_INTEGER(1 - (1L << 32)), AS_ARRAY(&one, 1), AS_ARRAY(&one, 1)) == 0;
}
#endif
