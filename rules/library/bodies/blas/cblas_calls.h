// How CBLAS takes its arguments: by value, but for complex numbers. A library with 32-bit integers
// finds the same numbers in the first half of ours.
#undef SCALAR
#undef AS_SCALAR
#if IS_COMPLEX
#define SCALAR const T *
#define AS_SCALAR(x) &(T){x}
#else
#define SCALAR T
#define AS_SCALAR(x) (x)
#endif

#ifndef INTEGER
enum { NO_TRANSPOSE = 111, TRANSPOSE, CONJUGATE_TRANSPOSE, CONJUGATE };
enum { UPPER_TRIANGLE = 121, LOWER_TRIANGLE };
enum { OWN_DIAGONAL = 131, UNIT_DIAGONAL };
enum { LEFT_SIDE = 141, RIGHT_SIDE };

#define INTEGER long
#define OPTION int
#define LAYOUT int,
#define LENGTHS

#define AS_INTEGER(n) (n)
#define AS_OPERATION(c) ((c) == 'N' ? NO_TRANSPOSE : (c) == 'T' ? TRANSPOSE : CONJUGATE_TRANSPOSE)
#define AS_TRIANGLE(c) ((c) == 'U' ? UPPER_TRIANGLE : LOWER_TRIANGLE)
#define AS_DIAGONAL(c) ((c) == 'U' ? UNIT_DIAGONAL : OWN_DIAGONAL)
#define AS_SIDE(c) ((c) == 'L' ? LEFT_SIDE : RIGHT_SIDE)
#define IN_COLUMNS COLUMN_MAJOR,
#define OF_ONE_LETTER
#endif
